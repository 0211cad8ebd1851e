"""Read the publisher's tables and the server's log into typed Parquet."""

from newsloop.data.ingestion import ingest
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    report = ingest(workspace)
    for note in report.notes:
        print(note)
    files = "1 source" if report.pieces == 1 else f"{report.pieces:,} sources"
    unchanged = f" ({report.reused:,} unchanged)" if report.reused else ""
    print(f"Ingested {report.events:,} events from {files}{unchanged}.")
