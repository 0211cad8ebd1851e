"""Off-policy estimators for lists. Arrays have a row for each list and a column for each slot.

Short lists are padded with a ratio of 1 and with no reward. Each returns one score per list.
"""

import numpy as np

from newsloop.evaluation.off_policy import Predictions


def whole_list_scores(ratios: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """IPS on the whole list. A ratio is that of one slot's chances, given the slots above."""
    scores: np.ndarray = ratios.prod(axis=1) * rewards.sum(axis=1)
    return scores


def item_position_scores(marginal_ratios: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Assumes that slots do not affect each other (Li et al. 2018)."""
    scores: np.ndarray = (marginal_ratios * rewards).sum(axis=1)
    return scores


def cascade_scores(
    ratios: np.ndarray, rewards: np.ndarray, predictions: Predictions | None = None
) -> np.ndarray:
    """Cascade doubly robust (Kiyohara et al. 2022): lower slots must not affect higher ones.

    Predictions are of the reward from each slot onward. With none, this is cascade IPS.
    """
    weights = ratios.cumprod(axis=1)
    terms = weights * rewards
    if predictions:
        above = np.hstack([np.ones((len(weights), 1)), weights[:, :-1]])
        terms += above * predictions.target - weights * predictions.logged
    scores: np.ndarray = terms.sum(axis=1)
    return scores


def reward_weighted(ratios: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """One weight for each list: the cascade's, averaged by where the log's rewards fall."""
    earned = np.abs(rewards).sum(axis=0)
    weights: np.ndarray = np.average(ratios.cumprod(axis=1), 1, earned if earned.any() else None)
    return weights
