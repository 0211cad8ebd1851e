"""Time and memory of `newsloop run`."""

import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from newsloop.rollout.runs import recent_runs
from newsloop.workspace import Workspace


class Flow(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of all its processes together
    stages: dict[str, float]

    def __str__(self) -> str:
        stages = ", ".join(f"{name} {seconds:.0f}" for name, seconds in self.stages.items())
        return f"{self.seconds:.0f} s, {self.gigabytes:.1f} GB ({stages})"


def run_flow(workspace: Workspace) -> Flow:
    began, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "newsloop", "run"]
    with psutil.Popen(command, cwd=workspace.root, stdout=sys.stderr) as flow:
        while flow.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [flow, *flow.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.5)
        if flow.wait():
            raise SystemExit("The flow failed.")
    stages = {stage.name: stage.seconds for stage in recent_runs(workspace, 1)[0].stages}
    return Flow(time.perf_counter() - began, peak / 1e9, stages)
