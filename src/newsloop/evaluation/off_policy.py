"""Off-policy estimators: what another policy would have earned on logged decisions.

Each returns one score per row, whose mean is the estimate and whose spread gives its interval.
A weight is the target policy's probability of the logged action over the logging policy's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from newsloop.evaluation.intervals import cluster_totals

THRESHOLDS_TRIED = 16


@dataclass(frozen=True)
class Predictions:
    """A reward model's prediction for the logged action, and its mean under the target policy."""

    logged: np.ndarray
    target: np.ndarray


def ips_scores(weights: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Inverse propensity scoring (Horvitz and Thompson 1952)."""
    scores: np.ndarray = weights * rewards
    return scores


def snips_scores(weights: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Self-normalised IPS (Swaminathan and Joachims 2015). Some weight must be positive.

    The ratio is linearised, so that the interval accounts for its random denominator.
    """
    value = np.clip(np.average(rewards, weights=weights), rewards.min(), rewards.max())
    scores: np.ndarray = value + weights / weights.mean() * (rewards - value)
    return scores


def doubly_robust_scores(
    weights: np.ndarray, rewards: np.ndarray, predictions: Predictions
) -> np.ndarray:
    """The model's estimate, corrected by its weighted errors (Dudik, Langford and Li 2011)."""
    scores: np.ndarray = predictions.target + weights * (rewards - predictions.logged)
    return scores


def switch_weights(weights: np.ndarray, threshold: float) -> np.ndarray:
    """Leave rows above the threshold to the reward model (Wang, Agarwal and Dudik 2017).

    >>> switch_weights(np.array([0.5, 2.0, 4.0]), 2).tolist()
    [0.5, 2.0, 0.0]
    """
    return np.where(weights <= threshold, weights, 0.0)


def shrink_weights(weights: np.ndarray, shrinkage: float) -> np.ndarray:
    """Optimistic shrinkage (Su, Dimakopoulou, Krishnamurthy and Dudik 2020).

    >>> shrink_weights(np.array([2.0, 4.0]), 4).tolist()
    [1.0, 0.8]
    """
    shrunk: np.ndarray = weights / (1 + np.square(weights) / shrinkage)
    return shrunk


def switch_candidates(weights: np.ndarray) -> np.ndarray:
    """Thresholds from the smallest positive weight to the largest, which gives plain DR."""
    positive = weights[weights > 0]
    if not positive.size:
        return np.ones(1)
    return np.geomspace(positive.min(), positive.max(), THRESHOLDS_TRIED)


def shrinkage_candidates(weights: np.ndarray) -> np.ndarray:
    """A shrinkage of w * w halves the weight w. The last candidate is within 0.1% of plain DR."""
    halving = np.square(switch_candidates(weights))
    return np.append(halving, halving[-1] * np.array([10, 100, 1000]))


def choose_threshold(
    temper: Callable[[np.ndarray, float], np.ndarray],
    candidates: np.ndarray,
    weights: np.ndarray,
    rewards: np.ndarray,
    predictions: Predictions,
    clusters: np.ndarray | None,
) -> float:
    """The candidate with the least estimated squared bias plus variance (Su et al. 2020).

    The bias is estimated as the distance from plain DR, which has none.
    """
    unbiased = doubly_robust_scores(weights, rewards, predictions).mean()

    def squared_error(threshold: float) -> float:
        scores = doubly_robust_scores(temper(weights, threshold), rewards, predictions)
        value = scores.mean()
        variance = np.square(cluster_totals(scores - value, clusters)).sum() / scores.size**2
        return float((value - unbiased) ** 2 + variance)

    return min(map(float, candidates), key=squared_error)
