"""Time-budget agents on Netflix's simulated readers, beside sorting and the best possible."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import bootstrap

from newsloop.evaluation.intervals import Estimate
from newsloop.features.jit import Array, kernel
from newsloop.recommender.time_budget import SHORTLIST, SLOTS, Agent, plan

BUDGETS = (150, 300, 500)
_ITEMS, _NO_PLAY_LOGIT, _GRID = 200, 4, 1000
Report = dict[str, dict[str, Estimate]]


def compare_agents(agents: Mapping[str, Agent], budget: float, lists: int, seed: int) -> Report:
    """Each list has a catalogue and a reader of its own. Gains are paired against sorting."""
    random = np.random.default_rng([seed, int(budget)])
    logits = -np.sort(-random.normal(0, 2, (lists, _ITEMS))) - _NO_PLAY_LOGIT
    costs, budgets = (
        random.uniform(0, 100, logits.shape),
        random.lognormal(np.log(budget), 0.5, lists),
    )
    odds, shuffled = np.exp(logits), random.permuted(np.tile(np.arange(_ITEMS), (lists, 1)), axis=1)

    def in_order(order: Array) -> tuple[Array, Array]:
        seen = np.take_along_axis(costs, order, 1).cumsum(axis=1) < budgets[:, None]
        return (np.take_along_axis(odds, order, 1) * seen).sum(axis=1), seen.sum(axis=1)

    best = np.array([knapsack(*case) for case in zip(odds, costs, budgets, strict=True)]).T
    seen = {"sorted": in_order(np.tile(np.arange(SLOTS), (lists, 1)))}
    seen |= {"random": in_order(shuffled[:, :SLOTS]), "knapsack": (best[0], best[1])}
    outcomes = {name: (total / (1 + total), size) for name, (total, size) in seen.items()}
    for name, agent in agents.items():
        steps = list(plan(agent, logits[:, :SHORTLIST], costs[:, :SHORTLIST], budgets, SLOTS))
        outcomes[name] = np.sum([s.gain for s in steps], 0), np.sum([s.is_open for s in steps], 0)
    return {
        name: {
            "play_rate": _mean(plays, random),
            "size": _mean(size, random),
            "play_rate_gain": _mean(plays - outcomes["sorted"][0], random),
            "size_gain": _mean(size - outcomes["sorted"][1], random),
        }
        for name, (plays, size) in outcomes.items()
    }


def _mean(values: Array, random: np.random.Generator) -> Estimate:
    found = bootstrap((values,), np.mean, n_resamples=1000, method="percentile", rng=random)
    return Estimate(float(values.mean()), *map(float, found.confidence_interval))


@kernel
def knapsack(odds: Array, costs: Array, budget: float) -> tuple[float, float]:
    """The most odds that fit, and in how many slots. Costs round down, so it errs upward."""
    best = np.full((SLOTS + 1, _GRID + 1), -1.0)
    best[0] = 0
    for item in range(len(odds)):
        cost = int(costs[item] / budget * _GRID)
        for size in range(SLOTS, 0, -1):
            for room in range(cost, _GRID + 1):
                if best[size - 1, room - cost] >= 0:
                    best[size, room] = max(
                        best[size, room], best[size - 1, room - cost] + odds[item]
                    )
    return best[:, -1].max(), float(best[:, -1].argmax())
