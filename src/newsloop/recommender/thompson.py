"""Thompson sampling: with context, and under non-compliance (Stirn and Jebara 2018).

`counts` is indexed by proposed arm, arm carried out (the last is unknown) and reward, after any
leading axes.
"""

import math

import numpy as np
from scipy.special import digamma

from newsloop.features.jit import Array, vector_kernel

_GRID, _LATENT_ROUNDS = 16, 10
# Varied readers explore by themselves, so draws as wide as the posterior waste exposures.
_DRAW_WIDTH = 0.5


def sampled_worth(sampler: str, counts: Array, random: np.random.Generator) -> Array:
    """One draw of what proposing each arm is worth."""
    arms = np.arange(counts.shape[-3])
    if sampler == "ts":
        return _beta(counts.sum(axis=-2), random)
    if sampler == "ts_check":
        return _beta(counts[..., arms, arms, :] + counts[..., -1, :], random)
    known = counts[..., :-1, :].copy()
    if sampler == "ts_lat":
        known = _with_hidden_shared_out(known, counts[..., -1:, :])
    else:
        known[..., arms, arms, :] += counts[..., -1, :]
    compliance = random.gamma(1 + known.sum(axis=-1))
    means = _beta(known.sum(axis=-3), random)
    worth: Array = (compliance * means[..., None, :]).sum(axis=-1) / compliance.sum(axis=-1)
    return worth


def _beta(outcomes: Array, random: np.random.Generator) -> Array:
    return np.asarray(random.beta(1 + outcomes[..., 1], 1 + outcomes[..., 0]))


def _with_hidden_shared_out(known: Array, hidden: Array) -> Array:
    """Variational soft counts. They start from compliance, or no arm could be told from another."""
    soft = known + hidden * np.eye(known.shape[-2])[:, :, None]
    for _ in range(_LATENT_ROUNDS if hidden.any() else 0):
        carried, outcomes = (
            1 + soft.sum(axis=-1, keepdims=True),
            1 + soft.sum(axis=-3, keepdims=True),
        )
        shares = np.exp(
            digamma(carried) + digamma(outcomes) - digamma(outcomes.sum(-1, keepdims=True))
        )
        soft = known + hidden * shares / shares.sum(axis=-2, keepdims=True)
    return np.asarray(soft)


@vector_kernel
def predictions(covariances: Array, takes: Array, context: Array) -> tuple[Array, Array]:
    """Each arm's take rate in this context, and the spread to draw it with."""
    arms, width = takes.shape
    means, variances = np.zeros(arms), np.zeros(arms)
    for arm in range(arms):
        for row in range(width):
            leaning = 0.0
            for column in range(width):
                leaning += covariances[arm, row, column] * context[column]
            means[arm] += leaning * takes[arm, row]
            variances[arm] += leaning * context[row]
    # Outcomes are 0 or 1, so their noise follows from the rate.
    rate = min(max(means.max(), 0.02), 0.5)
    return means, _DRAW_WIDTH * np.sqrt(variances * rate * (1 - rate))


@vector_kernel
def chances_of_best(means: Array, errors: Array) -> Array:
    """The chance that each arm's normal draw is the highest, on a grid of the highest value."""
    low, high = (means - 3 * errors).max(), (means + 3 * errors).max()
    chances, below, before = np.zeros(len(means)), np.empty(len(means)), np.zeros(len(means))
    for step in range(1, _GRID + 1):
        level, all_below = low + (high - low) * step / _GRID, 1.0
        for arm in range(len(means)):
            below[arm] = 0.5 * math.erfc((means[arm] - level) / (math.sqrt(2) * errors[arm]))
        if step == 1:
            for arm in range(len(means)):
                before[arm] = 0.5 * math.erfc((means[arm] - low) / (math.sqrt(2) * errors[arm]))
        for arm in range(len(means)):
            all_below *= (below[arm] + before[arm]) / 2
        for arm in range(len(means)):
            chances[arm] += all_below * (below[arm] - before[arm]) / (below[arm] + before[arm])
            before[arm] = below[arm]
    chances /= chances.sum()
    return chances
