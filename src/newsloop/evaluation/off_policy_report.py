"""Every off-policy estimate for a table of logged decisions, and whether to believe them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from newsloop.errors import NewsloopError
from newsloop.evaluation import off_policy
from newsloop.evaluation.columns import Columns
from newsloop.evaluation.intervals import Estimate, cluster_totals, clustered_mean, effective_size
from newsloop.evaluation.off_policy import Predictions

MIN_EFFECTIVE_ROWS = 100
MIN_EFFECTIVE_READERS = 30
MIN_EFFECTIVE_REWARDS = 10
# The mean weight may miss 1 by about three standard errors, but within these limits.
MEAN_WEIGHT_TOLERANCE = (0.01, 0.25)
SMALLEST_PROPENSITY = 1e-30  # keeps squared weights finite

Verdict = Literal["better", "worse", "inconclusive"]


@dataclass(frozen=True)
class Decisions:
    rewards: np.ndarray
    propensities: np.ndarray
    target_propensities: np.ndarray
    predictions: Predictions | None = None
    readers: np.ndarray | None = None


@dataclass(frozen=True)
class Overlap:
    mean_weight: Estimate  # 1, if the log can show all that the target policy does
    max_weight: float
    matched_share: float  # of rows, whose action the target policy might take too


@dataclass(frozen=True, kw_only=True)
class OffPolicyReport:
    rows: int
    readers: int | None
    logged: Estimate
    ips: Estimate
    snips: Estimate | None
    replay: Estimate | None
    dm: Estimate | None
    dr: Estimate | None
    switch_dr: Estimate | None
    shrinkage_dr: Estimate | None
    switch_threshold: float | None
    shrinkage: float | None
    effective_sample_size: float
    overlap: Overlap
    difference: Estimate | None  # target minus logged, by DR if there is a model, else SNIPS
    verdict: Verdict | None
    reasons: list[str]  # why there is no verdict


def decisions_in(table: Columns) -> Decisions:
    unlogged = (
        "The probability with which the logging policy took its action cannot be recovered "
        "afterwards. Evaluate a period in which it was logged."
    )
    if "propensity" not in table:
        raise NewsloopError(f"There is no column 'propensity'. {unlogged} {table.describe()}")
    table.require("propensity", ~table.blank("propensity"), unlogged)
    propensities = table.numbers("propensity")
    table.require(
        "propensity",
        (propensities >= SMALLEST_PROPENSITY) & (propensities <= 1),
        "Give a probability above 0 and at most 1.",
    )
    targets = table.numbers("target_propensity")
    table.require(
        "target_propensity", (targets >= 0) & (targets <= 1), "Give a probability from 0 to 1."
    )
    model = ("predicted_reward", "target_predicted_reward")
    has_model = any(name in table for name in model)
    return Decisions(
        table.numbers("reward"),
        propensities,
        targets,
        Predictions(*map(table.numbers, model)) if has_model else None,
        table.clusters("user_id") if "user_id" in table else None,
    )


def evaluate_policy(
    log: Decisions, *, switch_threshold: float | None = None, shrinkage: float | None = None
) -> OffPolicyReport:
    """Estimate the target policy's mean reward. Thresholds not given are chosen from the log."""
    _check_thresholds(log, switch_threshold, shrinkage)
    rewards, readers, model = log.rewards, log.readers, log.predictions
    weights = log.target_propensities / log.propensities
    weights[weights < SMALLEST_PROPENSITY] = 0  # their squares would underflow
    scores = off_policy.snips_scores(weights, rewards) if weights.any() else None
    snips = None if scores is None else clustered_mean(scores, readers)

    dm = dr = switch_dr = shrinkage_dr = None
    if model is not None:
        scores = off_policy.doubly_robust_scores(weights, rewards, model)
        dm, dr = clustered_mean(model.target, readers), clustered_mean(scores, readers)
        data = (weights, rewards, model, readers)
        switch_threshold = switch_threshold or off_policy.choose_threshold(
            off_policy.switch_weights, off_policy.switch_candidates(weights), *data
        )
        shrinkage = shrinkage or off_policy.choose_threshold(
            off_policy.shrink_weights, off_policy.shrinkage_candidates(weights), *data
        )
        switch_dr, shrinkage_dr = (
            _allow_for_bias(
                clustered_mean(off_policy.doubly_robust_scores(tempered, rewards, model), readers),
                unbiased=dr,
            )
            for tempered in (
                off_policy.switch_weights(weights, switch_threshold),
                off_policy.shrink_weights(weights, shrinkage),
            )
        )

    overlap, reasons = examine_support(log, weights)
    is_replayable = np.ptp(log.propensities) == 0 and np.isin(log.target_propensities, (0, 1)).all()
    difference = None if scores is None else clustered_mean(scores - rewards, readers)
    return OffPolicyReport(
        rows=rewards.size,
        readers=None if readers is None else cluster_totals(weights, readers).size,
        logged=clustered_mean(rewards, readers),
        ips=clustered_mean(off_policy.ips_scores(weights, rewards), readers),
        snips=snips,
        # On a uniform log, the mean reward of the rows that a fixed policy matches is SNIPS.
        replay=snips if is_replayable else None,
        dm=dm,
        dr=dr,
        switch_dr=switch_dr,
        shrinkage_dr=shrinkage_dr,
        switch_threshold=switch_threshold,
        shrinkage=shrinkage,
        effective_sample_size=effective_size(weights),
        overlap=overlap,
        difference=difference,
        verdict=None if reasons or difference is None else _verdict(difference, rewards),
        reasons=reasons,
    )


def examine_support(log: Decisions, weights: np.ndarray) -> tuple[Overlap, list[str]]:
    """How well the log covers the target policy, and any reasons to give no verdict."""
    mean = clustered_mean(weights, log.readers)
    overlap = Overlap(mean, float(weights.max()), float(np.mean(weights > 0)))
    return overlap, _support_problems(log, overlap) or _size_problems(log, weights)


def _check_thresholds(
    log: Decisions, switch_threshold: float | None, shrinkage: float | None
) -> None:
    for option, value in (("--switch-threshold", switch_threshold), ("--shrinkage", shrinkage)):
        if value is not None and not 0 < value < np.inf:
            raise NewsloopError(f"{option} must be a finite number above 0, not {value}.")
        if value is not None and log.predictions is None:
            raise NewsloopError(
                f"{option} needs the columns predicted_reward and target_predicted_reward."
            )


def _allow_for_bias(biased: Estimate, unbiased: Estimate) -> Estimate:
    """Stretch an interval over the unbiased one: its own is narrow around the wrong centre."""
    if biased.low is None or biased.high is None or unbiased.low is None or unbiased.high is None:
        return biased
    return Estimate(biased.value, min(biased.low, unbiased.low), max(biased.high, unbiased.high))


def _support_problems(log: Decisions, overlap: Overlap) -> list[str]:
    if not overlap.matched_share:
        return ["The target policy takes none of the logged actions."]
    if log.propensities.min() == 1:
        return ["The logging policy never explored: every propensity is 1."]
    mean = overlap.mean_weight
    margin = np.inf if mean.high is None else mean.high - mean.value
    if abs(mean.value - 1) <= np.clip(1.5 * margin, *MEAN_WEIGHT_TOLERANCE):
        return []
    cause = (
        "the target policy takes actions that the log never or hardly ever shows"
        if mean.value < 1
        else "a few rows outweigh the rest"
    )
    return [
        f"The mean weight is {mean.value:.3g} and should be 1: {cause}, or the propensities "
        "are wrong, or the rows were filtered."
    ]


def _size_problems(log: Decisions, weights: np.ndarray) -> list[str]:
    rows = effective_size(weights)
    unusual = log.rewards != np.median(log.rewards)
    # A target that earns no clicks is still informative where the logged rate promised many.
    rewards = max(effective_size(weights[unusual]), rows * float(unusual.mean()))
    sizes = [
        ("sample size", rows, MIN_EFFECTIVE_ROWS),
        ("number of clicks (rewards other than the median)", rewards, MIN_EFFECTIVE_REWARDS),
    ]
    if log.readers is not None:
        readers = effective_size(cluster_totals(weights, log.readers))
        sizes.append(("number of readers", readers, MIN_EFFECTIVE_READERS))
    return [
        f"The effective {name} is {size:.1f}; a verdict needs {needed}."
        for name, size, needed in sizes
        if size < needed
    ]


def _verdict(difference: Estimate, rewards: np.ndarray) -> Verdict:
    rounding = 1e-12 * np.abs(rewards).max()  # all that separates two identical policies
    if not difference.excludes_zero(by=rounding):
        return "inconclusive"
    return "better" if difference.value > 0 else "worse"
