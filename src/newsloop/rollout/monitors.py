"""Watch the live data: its age, its click rate and its mix of topics."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Literal

import polars as pl
from pydantic import BaseModel

from newsloop.data.schema import ITEMS, from_rows
from newsloop.eventlog.journal import Journal, Kind
from newsloop.eventlog.segments import sealed_position
from newsloop.eventlog.traffic import recent_hours
from newsloop.rollout.notices import notify
from newsloop.workspace import Workspace, write_json

RECENT_HOURS, USUAL_HOURS, MIN_CLICKS = 6, 7 * 24, 300


class Gauge(BaseModel):
    name: Literal["data age in hours", "change in click rate", "shift in topic mix"]
    value: float
    limit: float

    @property
    def is_alert(self) -> bool:
        return abs(self.value) > self.limit

    def __str__(self) -> str:
        return f"The {self.name} is {self.value:.2f}; the limit is {self.limit:g}."


class Watch(BaseModel):
    format_version: Literal[1] = 1
    at: float = 0
    gauges: list[Gauge] = []
    new_events: int = 0  # since the last run
    new_drift: bool = False


def last_watch(workspace: Workspace) -> Watch:
    path = workspace.state / "watch.json"
    return Watch.model_validate_json(path.read_bytes()) if path.exists() else Watch()


def watch_data(workspace: Workspace) -> Watch:
    """Each alert is announced once, when it opens."""
    already = {gauge.name for gauge in last_watch(workspace).gauges if gauge.is_alert}
    with closing(Journal(workspace)) as journal:
        gauges = list(_gauges(workspace, journal))
        new_events = journal.head() - sealed_position(workspace)
    opened = [gauge for gauge in gauges if gauge.is_alert and gauge.name not in already]
    for gauge in opened:
        notify("alert", str(gauge))
    drift = any(gauge.name != "data age in hours" for gauge in opened)
    watch = Watch(at=time.time(), gauges=gauges, new_events=new_events, new_drift=drift)
    write_json(workspace.state / "watch.json", watch)
    return watch


def total_variation(one: Counter[str], other: Counter[str]) -> float:
    """The share of one mix that would have to move to match the other.

    >>> total_variation(Counter(a=3, b=1), Counter(a=1, c=1))
    0.5
    """
    return sum(abs(one[key] / one.total() - other[key] / other.total()) for key in one | other) / 2


def _gauges(workspace: Workspace, journal: Journal) -> Iterator[Gauge]:
    limits, newest = workspace.settings.triggers, journal.newest_event()
    if newest is None:
        return
    if workspace.settings.data.events is not None:  # simulated readers have a clock of their own
        age = (time.time() - newest) / 3600
        yield Gauge(name="data age in hours", value=age, limit=limits.max_data_age_hours)

    since, hours = newest - RECENT_HOURS * 3600, recent_hours(journal.engine, USUAL_HOURS)
    recent, usual = ([h for h in hours if (h.start > since) == late] for late in (True, False))
    shown, usually_shown = (sum(hour.impressions for hour in part) for part in (recent, usual))
    clicks, usual_clicks = (sum(hour.clicks for hour in part) for part in (recent, usual))
    expected = shown * usual_clicks / (usually_shown or 1)
    if min(expected, usual_clicks) >= MIN_CLICKS:
        change = clicks / expected - 1
        yield Gauge(name="change in click rate", value=change, limit=limits.max_click_rate_change)

    if (workspace.validated / "users.parquet").exists():
        clicked = [click["item_id"] for click in journal.events_since(since, "click")]
        now, trained = _topic_mixes(workspace, journal, clicked)
        if min(now.total(), trained.total()) >= MIN_CLICKS:
            common = {topic for topic, _ in (now + trained).most_common(12)}
            shift = total_variation(*(_folded(mix, common) for mix in (now, trained)))
            yield Gauge(name="shift in topic mix", value=shift, limit=limits.max_topic_shift)


def _topic_mixes(workspace: Workspace, journal: Journal, clicked: list[str]) -> list[Counter[str]]:
    """Of the given clicks, and of those in the last day that the pipeline has seen."""
    entries = journal.all_of(Kind.ITEM, after=sealed_position(workspace))
    posted = from_rows([entry.body for entry in entries], ITEMS)
    items = pl.concat([pl.read_parquet(workspace.validated / "items.parquet", glob=False), posted])
    label = pl.coalesce(pl.col("topics").list.first(), "section")
    topics = dict(items.select("item_id", label).drop_nulls().iter_rows())
    events = pl.scan_parquet(workspace.validated / "events.parquet", glob=False)
    last = events.select(pl.col("timestamp").last()).collect().item()
    last_day = events.filter(
        pl.col("timestamp") > pl.lit(last) - pl.duration(days=1), event="click"
    )
    sides: list[Iterable[str]] = [clicked, last_day.select("item_id").collect().to_series()]
    return [Counter(topics[item] for item in side if item in topics) for side in sides]


def _folded(mix: Counter[str], common: set[str]) -> Counter[str]:
    """Rare topics differ between any two samples, so they count as one."""
    kept = Counter({topic: mix[topic] for topic in common})
    return kept + Counter({"": mix.total() - kept.total()})
