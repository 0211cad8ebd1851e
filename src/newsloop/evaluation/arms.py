"""Compare an experiment's arms by what each reader did within a window of their first list."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from newsloop.data.schema import UNIT_COLUMNS
from newsloop.evaluation.intervals import Estimate
from newsloop.evaluation.sequential import anytime_interval
from newsloop.eventlog.traffic import LONGEST_READ

MIN_READERS = 50  # in each arm, for an interval
# No one reader, or bot, counts for more than this in an hour of the window, or five times a day.
_MOST = {"clicks": 20, "reading_time": 3600}
_UNEVEN_ALPHA = 0.001


class Comparison(BaseModel):
    readers: tuple[int, int]  # control and treated, whose windows have closed
    means: tuple[float, float]
    lift: Estimate | None  # of the treated arm, as a share of the control's mean


def rewards_of(events: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """One row for each reader and article, however many events reported on it."""
    texts = (*UNIT_COLUMNS, "item_id", "event")
    schema = {
        **dict.fromkeys(texts, pl.String),
        "timestamp": pl.Float64,
        "dwell_seconds": pl.Float64,
    }
    return (
        pl.from_dicts(events, schema)
        .group_by("item_id", unit=pl.coalesce(UNIT_COLUMNS))
        .agg(
            at=pl.col("timestamp").min(),
            clicks=(pl.col("event") == "click").any().cast(pl.Float64),
            reading_time=pl.col("dwell_seconds").max().fill_null(0).clip(upper_bound=LONGEST_READ),
        )
    )


def compare_arms(
    exposures: pl.DataFrame, rewards: pl.DataFrame, metric: str, hours: float, now: float
) -> Comparison:
    """Only closed windows count: a reader's figure must not change between looks."""
    closes = pl.col("time") + hours * 3600
    closed = exposures.filter(closes <= now)
    totals = (
        closed.join(rewards, on="unit")
        .filter(pl.col("at").is_between(pl.col("time"), closes))
        .group_by("unit")
        .agg(pl.col(metric).sum().clip(upper_bound=_MOST[metric] * max(1, hours * 5 / 24)))
    )
    readers = closed.join(totals, on="unit", how="left")
    values, is_treated = readers[metric].fill_null(0).to_numpy(), readers["treated"].to_numpy()
    control, treated = values[~is_treated], values[is_treated]
    means = float(control.sum() / (len(control) or 1)), float(treated.sum() / (len(treated) or 1))
    lift = None
    if len(control) and len(treated) and values.any():
        base = means[0] or float(values.mean())
        lift = Estimate((means[1] - means[0]) / base, None, None)
        if min(len(control), len(treated)) >= MIN_READERS:
            # A small arm that has had no large value yet must not look certain.
            variance = sum(max(arm.var(), values.var()) / len(arm) for arm in (control, treated))
            lift = anytime_interval(lift.value, math.sqrt(variance) / base, len(values))
    return Comparison(readers=(len(control), len(treated)), means=means, lift=lift)


def is_uneven(treated: np.ndarray, share: float) -> bool:
    """Whether the split strays further from `share` than chance can explain."""
    if not (count := len(treated)):
        return False
    error = math.sqrt(share * (1 - share) / count)
    return anytime_interval(treated.mean() - share, error, count, _UNEVEN_ALPHA).excludes_zero()
