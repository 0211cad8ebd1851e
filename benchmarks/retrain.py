"""Globo with one more day: a warm start beside a run from scratch. Then each quick command."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.flows import run_flow
from benchmarks.workspaces import DATA, require_data
from newsloop.config.data import DataSettings
from newsloop.scaffold import create_workspace
from newsloop.workspace import Workspace

COMMANDS = ("--help", "status", "releases", "rollout check", "recommend 0", "run")


def add_hours(folder: Path, hours: range) -> None:
    for path in sorted((DATA / "globo/clicks").iterdir())[hours.start : hours.stop]:
        shutil.copyfile(path, folder / path.name)


def report(name: str, workspace: Workspace) -> None:
    run = run_flow(workspace)
    metrics = json.loads((workspace.reports / "metrics.json").read_bytes())
    figures = metrics["supervised"]["catalogue"]
    print(
        f"{name}: HR@10 {figures['hit_rate']:.3f}, nDCG@10 {figures['ndcg']:.3f}; {run}", flush=True
    )


def main() -> None:
    require_data()
    with tempfile.TemporaryDirectory() as name:
        (log := Path(name, "log/clicks")).mkdir(parents=True)
        data = DataSettings(events=str(log.parent), format="globo")
        warm = create_workspace(Path(name, "warm"), data, retraining={"warm_starts": 1})
        add_hours(log, range(144))
        report("six days", warm)
        add_hours(log, range(144, 168))
        report("seven days, warm", warm)
        report("seven days, afresh", create_workspace(Path(name, "afresh"), data))
        for command in COMMANDS:
            began, arguments = (
                time.perf_counter(),
                [sys.executable, "-m", "newsloop", *command.split()],
            )
            subprocess.run(arguments, cwd=warm.root, capture_output=True, check=True)
            print(f"newsloop {command}: {time.perf_counter() - began:.2f} s", flush=True)


if __name__ == "__main__":
    main()
