"""Fit the simulator to a real log by matching four of its traits, and test it on later days."""

import math
from dataclasses import replace

import polars as pl
from pydantic import BaseModel

from newsloop.config.simulator import SimulatorSettings
from newsloop.data.schema import Tables, before, in_seconds
from newsloop.errors import NewsloopError
from newsloop.features.layout import DAY, HOUR, VISIT_GAP
from newsloop.features.questions import Questions
from newsloop.simulator.front_page import first_log

_ROUNDS, _MOST_READERS, _MOST_DAYS, _LEAST_CLICKS = 14, 2000, 7, 200
Traits = dict[str, float]


class Fit(BaseModel):
    settings: SimulatorSettings
    fitted_days: Traits
    held_out_days: Traits
    simulated: Traits  # on a seed that the fit did not use


def fit_simulator(tables: Tables, start: SimulatorSettings) -> Fit:
    """Two spans of equal length: the last is held out, and the one before it is fitted."""
    times = in_seconds(tables.log.select("timestamp").collect())["timestamp"]
    end = times[int(0.999 * len(times))]  # real logs trail off
    days = min(int((end - times[0]) / DAY / 2), _MOST_DAYS)
    events = replace(tables, since=end - 2 * days * DAY).events
    earlier, later = (_span(events, end - back * days * DAY, days) for back in (2, 1))
    if min(len(part.filter(event="click")) for part in (earlier, later)) < _LEAST_CLICKS:
        raise NewsloopError(
            f"Fitting needs two days, with {_LEAST_CLICKS} clicks by known readers in each half."
        )
    born = _births(tables)
    has_pages = all("impression" in part["event"] for part in (earlier, later))
    wanted = traits(earlier, born, has_pages=has_pages)
    new_articles = born.filter(pl.col("born").is_between(end - 2 * days * DAY, end - days * DAY))
    settings = start.model_copy(
        update={
            "readers": max(earlier["user_id"].n_unique(), 1),
            "days": days,
            "articles_per_day": min(max(round(len(new_articles) / days), 10), 1000),
        }
    )
    tries = []
    for round_number in range(_ROUNDS):
        found = _simulated(settings, 0, has_pages=has_pages)
        gaps = {name: math.log(wanted[name] / found[name]) for name in wanted}
        tries.append((sum(gap**2 for gap in gaps.values()), settings))
        print(
            f"Round {round_number + 1} of {_ROUNDS}: squared error {tries[-1][0]:.3f}", flush=True
        )
        settings = _nudged(settings, *(max(min(gap, 0.7), -0.7) for gap in gaps.values()))
    best = min(tries, key=lambda attempt: attempt[0])[1]
    return Fit(
        settings=best,
        fitted_days=wanted,
        held_out_days=traits(later, born, has_pages=has_pages),
        simulated=_simulated(best, 1, has_pages=has_pages),
    )


def traits(events: pl.DataFrame, born: pl.DataFrame, *, has_pages: bool) -> Traits:
    """Without impressions, clicks in a visit stand in for the click rate."""
    clicks = in_seconds(events.filter(event="click")).join(
        born, on="item_id", maintain_order="left"
    )
    gaps = clicks.select(pl.col("timestamp").diff().over("user_id")).to_series()
    returns = gaps.filter(gaps > VISIT_GAP)
    counts = clicks["item_id"].value_counts()["count"].sort(descending=True).to_numpy()
    rate = len(clicks) / max(len(returns) + gaps.null_count(), 1)
    if has_pages:
        rate = Questions(events).pages.select(pl.col("clicked").explode().mean()).item()
    age = clicks.select((pl.col("timestamp") - pl.col("born")).median()).item()
    found = {
        "click_rate" if has_pages else "clicks_per_visit": rate,
        "median_age_at_click_hours": (age or 0) / HOUR,
        "top_tenth_share": counts[: math.ceil(len(counts) / 10)].sum() / max(counts.sum(), 1),
        "median_return_hours": (returns.to_frame().median().item() or DAY) / HOUR,
    }
    return {name: max(float(value), 1e-4) for name, value in found.items()}


def _nudged(
    settings: SimulatorSettings, rate: float, age: float, skew: float, away: float
) -> SimulatorSettings:
    """Each gap, as a log ratio, moves the one setting that governs it most."""
    changes = {
        "click_logit": min(settings.click_logit + 1.5 * rate, 6),
        "lifetime_hours": min(settings.lifetime_hours * math.exp(age), 10_000),
        "appeal_spread": min(max(settings.appeal_spread + 1.5 * skew, 0), 6),
        "visits_per_day": min(settings.visits_per_day * math.exp(-away), 12),
    }
    return settings.model_copy(update={name: round(value, 4) for name, value in changes.items()})


def _simulated(settings: SimulatorSettings, seed: int, *, has_pages: bool) -> Traits:
    _, tables = first_log(settings, seed)
    return traits(tables.events, _births(tables), has_pages=has_pages)


def _births(tables: Tables) -> pl.DataFrame:
    first = (
        tables.log.group_by("item_id").agg(pl.col("timestamp").min()).collect(engine="streaming")
    )
    dated = first.join(tables.items.select("item_id", "published_at"), on="item_id", how="left")
    return in_seconds(dated.select("item_id", born=pl.min_horizontal("timestamp", "published_at")))


def _span(events: pl.DataFrame, start: float, days: int) -> pl.DataFrame:
    """A sample of readers, because skew depends on the size of the audience."""
    events = events.filter(~before(start), before(start + days * DAY))
    readers = events["user_id"].drop_nulls().unique().sort().shuffle(0).head(_MOST_READERS)
    return events.filter(pl.col("user_id").is_in(readers.implode()))
