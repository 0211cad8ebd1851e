"""The whole flow on invented logs of 5 and 50 million events, and a warm start a day later."""

import tempfile
from pathlib import Path

from benchmarks.flows import run_flow
from benchmarks.ingest import write_log
from benchmarks.processes import in_own_process
from newsloop.config.data import DataSettings
from newsloop.scaffold import create_workspace

DAYS = 20


def main() -> None:
    for events in (5_000_000, 50_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            in_own_process(write_log, folder, DAYS + 1, events // DAYS)
            last_day = max((folder / "log").iterdir())
            held_back = last_day.rename(folder / last_day.name)
            data = DataSettings(events=str(folder / "log"))
            workspace = create_workspace(folder / "site", data, retraining={"warm_starts": 1})
            print(f"{events:,} events: {run_flow(workspace)}", flush=True)
            held_back.rename(last_day)
            print(f"One more day, warm: {run_flow(workspace)}", flush=True)
            print((workspace.artifacts / "lineage.json").read_text(), flush=True)


if __name__ == "__main__":
    main()
