"""What a click is worth now, and what follows from it."""

import math

import numpy as np
import polars as pl

from newsloop.features.jit import Array
from newsloop.features.layout import DAY, VISIT_GAP

# DRN's constants (Zheng et al. 2018), which assume one return a day.
FIRST_ACTIVENESS, DECAY_A_SECOND, RETURN_BONUS = 0.5, 1.2e-5, 0.32


def reading_times(clicked: Array, dwell: Array, opinion: Array) -> Array:
    """Each click's worth in mean reads. Unknown is the mean; a like doubles and a dislike voids."""
    timed = (clicked > 0) & ~np.isnan(dwell)
    worth = clicked.copy()
    if timed.any():
        # A tab left open is not reading.
        seconds = np.minimum(dwell[timed], np.quantile(dwell[timed], 0.95))
        worth[timed] = seconds / seconds.mean() if seconds.any() else 1
    rewarded: Array = worth * (1 + opinion)
    return rewarded


def discounted_returns(
    readers: Array, times: Array, rewards: Array, discount: float, horizon: float
) -> Array:
    """For rows in time order: the reward, plus the same reader's later ones within `horizon`.

    A negative reader is anonymous.

    >>> discounted_returns(np.array([1, 2, 1, 1]), np.arange(4), np.ones(4), 0.5, 2).tolist()
    [1.5, 1.0, 1.5, 1.0]
    """
    order = np.argsort(readers, kind="stable")
    readers, times, rewards = readers[order], times[order], rewards[order]
    returns = rewards.astype(float)
    for ahead in range(1, min(len(order), 50)):
        is_own = (readers[ahead:] == readers[:-ahead]) & (readers[ahead:] >= 0)
        counts = is_own & (times[ahead:] - times[:-ahead] <= horizon)
        returns[:-ahead] += discount**ahead * rewards[ahead:] * counts
    return returns[np.argsort(order)]


def activeness(activity: pl.DataFrame, asked: pl.DataFrame) -> Array:
    """Each asked reader's activeness at the asked `time`, and a day later.

    Both tables have `reader` and `time`, in time order.
    """
    is_return = pl.col("time").diff().over("reader").fill_null(math.inf) > VISIT_GAP
    visits = activity.join(asked, on="reader", how="semi", maintain_order="left").filter(is_return)
    last: dict[str, tuple[float, float]] = {}
    levels = []
    for reader, time in visits.iter_rows():
        level = FIRST_ACTIVENESS
        if reader in last:
            then, before = last[reader]
            level = min(before * math.exp(-DECAY_A_SECOND * (time - then)) + RETURN_BONUS, 1)
        last[reader] = time, level
        levels.append(level)
    visits = visits.with_columns(level=pl.Series(levels, dtype=pl.Float64), then="time")
    decayed = pl.col("level") * (-DECAY_A_SECOND * (pl.col("time") - pl.col("then"))).exp()
    moments = (asked.select("reader", pl.col("time") + later) for later in (0, DAY))
    joined = (m.join_asof(visits, on="time", by="reader", check_sortedness=False) for m in moments)
    return np.hstack([table.select(decayed.fill_null(0)).to_numpy() for table in joined])
