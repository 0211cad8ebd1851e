"""The whole default flow on invented logs of 5 and 50 million events: time, and peak memory."""

import tempfile
from pathlib import Path

from benchmarks.flows import run_flow
from benchmarks.ingest import write_log
from benchmarks.processes import in_own_process
from newsloop.config.data import DataSettings
from newsloop.scaffold import create_workspace

DAYS = 10


def main() -> None:
    for events in (5_000_000, 50_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_own_process(write_log, folder, DAYS, events // DAYS)
            workspace = create_workspace(folder / "site", DataSettings(events=str(folder / "log")))
            print(f"{events:,} events: {run_flow(workspace)}", flush=True)


if __name__ == "__main__":
    main()
