"""Bounds that hold however often, and whenever, they are looked at."""

import math

import numpy as np

from newsloop.evaluation.intervals import Estimate

_TIGHTEST_AT = 10_000  # observations


def anytime_interval(value: float, std_error: float, count: int, alpha: float = 0.05) -> Estimate:
    """The normal-mixture confidence sequence (Waudby-Smith et al. 2024), for large samples."""
    spread = count * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / _TIGHTEST_AT
    radius = std_error * math.sqrt((spread + 1) / spread * math.log((spread + 1) / alpha**2))
    return Estimate(value, value - radius, value + radius)


def anytime_lower_bound(values: np.ndarray, alpha: float = 0.05) -> float:
    """A bound on the mean of values that are not negative, for any sample size.

    It is the least mean that a bettor could not have got rich against (Waudby-Smith and
    Ramdas 2024).
    """
    steps = np.arange(1, len(values) + 1)
    means = (0.5 + values.cumsum()) / (steps + 1)
    variances = (0.25 + np.square(values - means).cumsum()) / (steps + 1)
    earlier = np.append(0.25, variances[:-1])
    bets = np.sqrt(2 * math.log(1 / alpha) / (earlier * steps * np.log1p(steps)))
    low, high = 0.0, float(values.max())
    for _ in range(24 if high else 0):
        mean = (low + high) / 2
        wealth = np.log1p(np.minimum(bets, 0.5 / mean) * (values - mean)).cumsum()
        low, high = (mean, high) if wealth.max() >= -math.log(alpha) else (low, mean)
    return low
