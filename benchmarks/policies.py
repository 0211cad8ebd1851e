"""Every policy on the same simulated readers: trained once, then 14 days on paired seeds."""

import argparse
import copy
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from benchmarks.workspaces import workspace_through
from newsloop.config import Settings
from newsloop.evaluation.simulated import paired
from newsloop.features.replay import Replay
from newsloop.features.state import FeatureState
from newsloop.recommender.messages import Answer, Request, new_request_id
from newsloop.releases import files
from newsloop.releases.models import Network, Release
from newsloop.rollout.minor_updates import next_duel, rival_won
from newsloop.simulator.comparison import run_seeds
from newsloop.simulator.front_page import first_log
from newsloop.simulator.outcomes import MEASURES, measure
from newsloop.simulator.sites import LocalSite
from newsloop.simulator.world import TICKS_A_DAY, Row
from newsloop.stages import run_stage
from tests.support import configure

DAYS, DUELING = 14, "DQN, with exploration"
_REINFORCE = {"enabled": True, "alone": True, "correct": True, "top_k": 16, "discount": 0.8}
_DQN = {"discount": 0.4, "activeness_weight": 0.05, "explore": False}
VARIANTS = {
    "REINFORCE, no correction": ("reinforce", _REINFORCE | {"correct": False, "top_k": 1}),
    "REINFORCE, corrected": ("reinforce", _REINFORCE | {"top_k": 1}),
    "REINFORCE, top-K": ("reinforce", _REINFORCE),
    "REINFORCE, top-K, discount 0": ("reinforce", _REINFORCE | {"discount": 0}),
    "DQN, discount 0": ("dqn", _DQN | {"discount": 0, "activeness_weight": 0}),
    "DQN, with future reward": ("dqn", _DQN | {"activeness_weight": 0}),
    "DQN, with activeness": ("dqn", _DQN),
    DUELING: ("dqn", _DQN | {"explore": True}),
}


class DuelingSite(LocalSite):
    """Makes a minor update whenever a duel has enough clicks, at most every 30 minutes."""

    def __init__(self, state: FeatureState, folder: Path, settings: Settings, seed: int) -> None:
        self._folder, self._release, self._due = folder, Release(folder), 0.0
        self._offered, self._clicked = {}, []
        super().__init__(state, self._release, settings, seed)

    def recommend(self, request: Row) -> Answer:
        decision = self.recommender.recommend(Request.model_validate(request))
        decision.request_id = new_request_id()
        for item, credit in zip(decision.items, decision.credits, strict=True):
            self._offered[decision.request_id, item["item_id"]] = credit
        return decision.answer()

    def report(self, events: list[Row]) -> None:
        super().report(events)
        clicks = ((e["request_id"], e["item_id"]) for e in events if e["event"] == "click")
        self._clicked += [self._offered[click] for click in clicks if click in self._offered]
        if events[-1]["timestamp"] >= self._due and (won := rival_won(self._clicked)) is not None:
            next_duel(self._folder, self.recommender.random, won=won)
            self._release.advantage = Network(self._folder / files.ADVANTAGE)
            self._release.perturbed = Network(self._folder / files.PERTURBED)
            self._offered, self._clicked, self._due = {}, [], events[-1]["timestamp"] + 1800


def dueling(settings: Settings, folder: Path, seeds: range) -> list[dict[str, float]]:
    past, tables = first_log(settings.simulator, settings.seed)
    state, results = Replay(tables, settings.memory).finish(), []
    for seed in seeds:
        own = shutil.copytree(folder, folder.with_name(f"duel {seed}"))
        world, site = (
            past.future(DAYS, settings.seed + 1 + seed),
            DuelingSite(copy.deepcopy(state), own, settings, seed),
        )
        results.append(measure(world, world.run(site, DAYS * TICKS_A_DAY)))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    with (
        workspace_through(None, simulator={"readers": 800, "days": 14}) as workspace,
        redirect_stdout(sys.stderr),
    ):
        candidates = workspace.artifacts / "candidates"
        policies = {"supervised": Release(candidates / "supervised"), "trending": None}
        for name, (stage, settings) in VARIANTS.items():
            workspace = configure(workspace.root, **{stage: settings})
            run_stage(stage, workspace)
            run_stage("package", workspace)
            policies[name] = Release(candidates / stage)
        del policies[DUELING]
        results = run_seeds(workspace.settings, policies, DAYS, seeds)
        results[DUELING] = dueling(workspace.settings, candidates / "dqn", seeds)
    print(f"Simulated. Means, and lifts over supervised with 95% intervals; {len(seeds)} seeds.")
    print("| Policy |", " | ".join(MEASURES), "|")
    for name, row in paired(results).items():
        cells = (
            f"{r.mean:.4g} ({r.lift.value:+.1%} ± {np.subtract(r.lift.high, r.lift.value):.1%})"
            for r in row.values()
        )
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
