"""Further estimates for `newsloop ope`: for rows that are slots of lists, and for looking often."""

import numpy as np

from newsloop.evaluation import slates
from newsloop.evaluation.columns import Columns
from newsloop.evaluation.intervals import Estimate, clustered_mean
from newsloop.evaluation.off_policy import Predictions
from newsloop.evaluation.off_policy_report import Decisions
from newsloop.evaluation.sequential import anytime_lower_bound

MAX_SLOTS = 100


def list_estimates(table: Columns, log: Decisions, *, marginal: bool) -> dict[str, Estimate]:
    """Rewards per list. A model's predictions are of the reward from each slot onward."""
    lists, positions = table.clusters("request_id"), table.numbers("position")
    order = np.lexsort((positions, lists))
    slots = np.empty(len(order), int)
    slots[order] = np.arange(len(order)) - np.searchsorted(lists[order], lists[order])
    fix = f"Number each list's rows 1, 2, 3 and so on, up to {MAX_SLOTS}."
    table.require("position", (positions == slots + 1) & (slots < MAX_SLOTS), fix)

    def grid(values: np.ndarray, filler: float = 0) -> np.ndarray:
        cells = np.full((lists.max() + 1, slots.max() + 1), filler, values.dtype)
        cells[lists, slots] = values
        return cells

    ratios, rewards = grid(log.target_propensities / log.propensities, 1), grid(log.rewards)
    scores = {"list_logged": rewards.sum(axis=1)}
    if marginal:
        scores["item_position"] = slates.item_position_scores(ratios, rewards)
    else:
        table.require(
            "propensity", (np.log(ratios.clip(1)).sum(axis=1) < 200)[lists], "It is too small."
        )
        scores["whole_list_ips"] = slates.whole_list_scores(ratios, rewards)
        scores["cascade_ips"] = slates.cascade_scores(ratios, rewards)
        if model := log.predictions:
            onward = Predictions(grid(model.logged), grid(model.target))
            scores["cascade_dr"] = slates.cascade_scores(ratios, rewards, onward)
    readers = None if log.readers is None else grid(log.readers)[:, 0]
    return {name: clustered_mean(values, readers) for name, values in scores.items()}


def anytime_bound(table: Columns, log: Decisions) -> Estimate:
    """Each reader counts once, in order of first appearance."""
    table.require("reward", log.rewards >= 0, "--anytime needs rewards that are not negative.")
    values = log.rewards * log.target_propensities / log.propensities
    if log.readers is not None:
        _, first, codes = np.unique(log.readers, return_index=True, return_inverse=True)
        values = (np.bincount(codes, values) / np.bincount(codes))[np.argsort(first)]
    return Estimate(float(values.mean()), anytime_lower_bound(values), None)
