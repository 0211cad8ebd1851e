"""95% confidence intervals for means of rows that are not independent."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. The bounds are None where the data cannot give any."""

    value: float
    low: float | None
    high: float | None

    def excludes_zero(self, by: float = 0.0) -> bool:
        return self.low is not None and self.high is not None and max(self.low, -self.high) > by


def clustered_mean(values: np.ndarray, clusters: np.ndarray | None = None) -> Estimate:
    """The mean of the rows, with a cluster-robust interval (Liang and Zeger 1986).

    `clusters` holds one integer code per row, such as the reader's. Without it, each row is
    its own cluster, which gives Student's interval.

    >>> clustered_mean(np.array([1.0, 3.0]), np.array([7, 7]))
    Estimate(value=2.0, low=None, high=None)
    """
    values = np.asarray(values, dtype=np.float64)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"Expected one value per row and some rows, got shape {values.shape}.")
    # Clipping undoes rounding, so that equal values give an interval of zero width.
    mean = float(np.clip(values.mean(), values.min(), values.max()))
    totals = cluster_totals(values - mean, clusters)
    count = totals.size
    if count < 2:
        return Estimate(mean, None, None)
    std_error = np.sqrt(np.square(totals).sum() * count / (count - 1)) / values.size
    return t_interval(mean, float(std_error), count - 1)


def cluster_totals(values: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    """The sum of the values in each cluster that has rows."""
    if clusters is None:
        return values
    if clusters.shape != values.shape:
        raise ValueError(f"Got clusters of shape {clusters.shape} for values of {values.shape}.")
    if clusters.min() < 0 or clusters.max() >= clusters.size:  # sparse codes would waste memory
        clusters = np.unique(clusters, return_inverse=True)[1]
    clusters = clusters.astype(np.intp, copy=False)
    return np.bincount(clusters, weights=values)[np.bincount(clusters) > 0]


def t_interval(value: float, std_error: float, degrees_of_freedom: float) -> Estimate:
    margin = float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2)) * std_error
    return Estimate(value, value - margin, value + margin)


def effective_size(weights: np.ndarray) -> float:
    """How many equally weighted rows would be as informative (Kish 1965).

    >>> effective_size(np.array([3.0, 3.0, 0.0]))
    2.0
    """
    squares = np.square(weights).sum()
    return float(weights.sum() ** 2 / squares) if squares else 0.0
