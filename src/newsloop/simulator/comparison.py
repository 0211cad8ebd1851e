"""Run policies side by side: each seed gives all of them the same articles, readers and luck."""

import copy
from collections.abc import Mapping, Sequence

from newsloop.config import Settings
from newsloop.features.replay import Replay
from newsloop.releases.models import Release
from newsloop.simulator.front_page import first_log
from newsloop.simulator.outcomes import measure
from newsloop.simulator.sites import LocalSite
from newsloop.simulator.world import TICKS_A_DAY

Outcomes = dict[str, float]


def run_seeds(
    settings: Settings, policies: Mapping[str, Release | None], days: int, seeds: Sequence[int]
) -> dict[str, list[Outcomes]]:
    """A policy of None is trending. All go on from the first log."""
    past, tables = first_log(settings.simulator, settings.seed)
    state = Replay(tables, settings.memory).finish()
    results: dict[str, list[Outcomes]] = {name: [] for name in policies}
    for seed in seeds:
        for name, release in policies.items():
            world = past.future(days, settings.seed + 1 + seed)
            site = LocalSite(copy.deepcopy(state), release, settings, seed)
            results[name].append(measure(world, world.run(site, days * TICKS_A_DAY)))
        print(f"Seed {seed + 1} is done.", flush=True)
    return results
