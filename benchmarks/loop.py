"""Ten simulated days of the loop, beside its own frozen first release and trending.

The loop is the real service, pipeline, gate and canary, with one run a day.
"""

import argparse
import copy
import sys
from contextlib import closing, redirect_stdout

import numpy as np

from benchmarks.workspaces import workspace_through
from newsloop.evaluation.intervals import clustered_mean
from newsloop.features.replay import Replay
from newsloop.recommender.messages import Answer, Request
from newsloop.releases.models import load_release
from newsloop.releases.registry import Registry
from newsloop.rollout.experiments import check_experiments
from newsloop.rollout.release import act_on_verdict, register_candidates
from newsloop.serving.service import Service
from newsloop.simulator.front_page import first_log
from newsloop.simulator.outcomes import measure
from newsloop.simulator.sites import LocalSite
from newsloop.simulator.world import TICKS_A_DAY, Row
from tests.support import train

DAYS, LOOKS_A_DAY = 10, 4
# A site this small would wait a week for certainty, so it settles a canary after two days.
ROLLOUT = {"window_hours": 12, "long_term_window_hours": 12, "max_days": 2}


class ServiceSite:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.publish, self.report = service.intake.add_items, service.intake.add_events

    def recommend(self, request: Row) -> Answer:
        return self._service.recommend(Request.model_validate(request)).answer()


def run(seed: int) -> dict[str, list[float]]:
    """Reading seconds for each reader, day by day."""
    curves = {"trending": [], "frozen": [], "loop": []}
    with workspace_through(None, rollout=ROLLOUT) as workspace, redirect_stdout(sys.stderr):
        register_candidates(workspace)
        act_on_verdict(workspace)
        settings, registry = workspace.settings, Registry(workspace)
        past, tables = first_log(settings.simulator, settings.seed)
        state, first = Replay(tables, settings.memory).finish(), registry.pointer().live
        for name, release in (("trending", None), ("frozen", load_release(registry, first))):
            world, site = (
                past.future(DAYS, seed),
                LocalSite(copy.deepcopy(state), release, settings, seed),
            )
            curves[name] = [
                measure(world, world.run(site, TICKS_A_DAY))["reading_seconds"] for _ in range(DAYS)
            ]
        world = past.future(DAYS, seed)
        for day in range(DAYS):
            seconds = 0
            with closing(Service(workspace)) as service:
                for _ in range(LOOKS_A_DAY):
                    seconds += measure(
                        world, world.run(ServiceSite(service), TICKS_A_DAY // LOOKS_A_DAY)
                    )["reading_seconds"]
                    check_experiments(workspace)
            curves["loop"].append(seconds)
            # While a canary runs, a new candidate could only wait.
            if day < DAYS - 1 and not registry.pointer().trial:
                train(workspace)
        policies = {manifest.id: manifest.gate["policy"] for manifest in registry.manifests()}
        moves = [f"{move.action} {policies[move.release]}" for move in registry.pointer().moves]
    print(f"Seed {seed}: {', '.join(moves)}", flush=True)
    return curves


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    runs = [run(seed + 1) for seed in range(parser.parse_args().seeds)]
    curves = {name: np.array([each[name] for each in runs]) for name in runs[0]}
    print("Simulated reading seconds for each reader, by day")
    for name, days in curves.items():
        print(f"{name:9}", *(f"{seconds:4.0f}" for seconds in days.mean(axis=0)))
    for name in ("frozen", "trending"):
        print(
            f"Lift over {name}:",
            clustered_mean(curves["loop"].sum(axis=1) / curves[name].sum(axis=1) - 1),
        )


if __name__ == "__main__":
    main()
