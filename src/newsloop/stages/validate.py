"""Check the ingested rows against expectations/, and write the tables that later stages read."""

from newsloop.data.validation import validate
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    counts = validate(workspace)
    print(
        f"Kept {counts['valid_events']:,} events of {counts['users']:,} readers and "
        f"{counts['items']:,} articles; {counts['duplicates']:,} were repeats."
    )
    if counts["set_aside"]:
        print(f"Set aside {counts['set_aside']:,} bad rows: see reports/data_docs/index.html.")
