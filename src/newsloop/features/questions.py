"""The requests that a log implies, each with what the reader then did."""

from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import BaseModel

from newsloop.config.pipeline import SplitSettings
from newsloop.data.schema import Tables, in_seconds
from newsloop.features.layout import DAY, MATCH_WINDOW, MOST_REREADS, VISIT_GAP
from newsloop.features.state import READER_NAME

_ASKER = ("user_id", "session_id", "device", "region")
_MOMENT = 0.001


class Split(BaseModel):
    """The towers warm up first, the ranker learns next, and nothing learns from the last part."""

    start: float
    warmup_end: float
    holdout_start: float
    end: float | None = None  # if the latest events are left out

    @classmethod
    def by_count(cls, log: pl.LazyFrame, settings: SplitSettings) -> Self:
        times = in_seconds(log.select("timestamp").collect())["timestamp"]
        times = times[: max(round(len(times) * (1 - settings.unused_share)), 1)]
        held_share = min(settings.holdout_share, settings.max_holdout_events / len(times))
        shares = (0, settings.warmup_share, 1 - held_share)
        start, warm, held = (times[int(share * len(times))] for share in shares)
        return cls(
            start=start,
            warmup_end=warm,
            holdout_start=held,
            end=times[-1] if settings.unused_share else None,
        )

    def save(self, folder: Path) -> None:
        (folder / "split.json").write_text(self.model_dump_json(indent=2))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "split.json").read_bytes())


class Questions:
    """Pages and clicks in time order, each with the `time` of its request.

    Events from `until` on are unknown, so no label looks past it.
    """

    def __init__(self, events: pl.DataFrame, until: float = float("inf")) -> None:
        events = (
            in_seconds(events)
            .filter(pl.col("timestamp") < until)
            .with_columns(reader=READER_NAME)
            .with_columns(owner=pl.coalesce("reader", "request_id", pl.lit("")))
            .with_row_index("row")
        )
        self._impressions = events.filter(event="impression")
        self._clicks = _with_impressions(_with_outcomes(events), self._impressions)
        self.clicks = _next_clicks(self._clicks)

    @cached_property
    def pages(self) -> pl.DataFrame:
        return _pages(self._impressions, self._clicks)

    @staticmethod
    def together(pages: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
        """Both in time order, a click as a list of one. `given` marks the pages."""
        as_lists = clicks.with_columns(
            pl.concat_list("dwell_seconds"),
            pl.concat_list("opinion"),
            items=pl.concat_list("item_id"),
            clicked=pl.lit([True]),
            position=pl.lit([0]),
            propensity=pl.lit([None], pl.List(pl.Float64)),
        ).select(*pages.columns, "was_shown")
        kinds = [pages.with_columns(was_shown=True, given=True), as_lists.with_columns(given=False)]
        return pl.concat(kinds, how="vertical_relaxed").sort("time", maintain_order=True)


def _latest(later: pl.DataFrame, earlier: pl.DataFrame, by: str, within: float) -> pl.Series:
    """For each later event, the row of the last earlier one on its item with the same `by`."""
    return later.select("timestamp", by, "item_id").join_asof(
        earlier.select("timestamp", by, "item_id", "row").drop_nulls(by),
        on="timestamp",
        by=[by, "item_id"],
        tolerance=within,
        check_sortedness=False,
    )["row"]


def _without_bots(clicks: pl.DataFrame) -> pl.DataFrame:
    """Less the rereads that the fold ignores."""
    pairs = clicks.drop_nulls("reader").select("row", pair=pl.struct("reader", "item_id").hash())
    rereads = pairs.filter(pl.col("pair").is_duplicated())
    excess = rereads.filter(pl.int_range(pl.len()).over("pair") >= MOST_REREADS)
    return clicks.filter(~pl.col("row").is_in(excess["row"].implode()))


def _with_outcomes(events: pl.DataFrame) -> pl.DataFrame:
    """Clicks, with the reading time and opinion that later events reported for them."""
    clicks = _without_bots(events.filter(event="click"))
    reports = events.filter(pl.col("event").is_in(["read", "like", "dislike"]))
    opinion = (pl.col("event") == "like").cast(pl.Int8) - (pl.col("event") == "dislike")
    outcomes = (
        reports.with_columns(row=_latest(reports, clicks, "owner", 2 * DAY))
        .group_by("row")
        .agg(reported=pl.col("dwell_seconds").max(), opinion=opinion.sum().sign())
    )
    return clicks.join(outcomes, on="row", how="left", maintain_order="left").with_columns(
        pl.max_horizontal("dwell_seconds", "reported"), pl.col("opinion").fill_null(0)
    )


def _with_impressions(clicks: pl.DataFrame, impressions: pl.DataFrame) -> pl.DataFrame:
    by_request = _latest(clicks, impressions, "request_id", DAY)
    by_reader = _latest(clicks, impressions, "owner", MATCH_WINDOW)
    shown = impressions.select(
        impression="row", shown_at="timestamp", shown_by="request_id", chance="propensity"
    )
    clicks = clicks.with_columns(impression=by_request.fill_null(by_reader))
    return clicks.join(shown, on="impression", how="left", maintain_order="left")


def _pages(impressions: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    """Each page with its distinct `items`, and for each its placing and outcomes."""
    taken = clicks.group_by(row="impression").agg(
        pl.col("dwell_seconds", "opinion").max(), clicked=pl.lit(True)
    )
    unnamed_at = pl.when(pl.col("request_id").is_null()).then("timestamp")
    page = ("owner", "request_id", "unnamed_at")
    return (
        impressions.drop("dwell_seconds")
        .join(taken, on="row", how="left", maintain_order="left")
        .with_columns(pl.col("clicked").fill_null(False), unnamed_at=unnamed_at)
        .group_by(*page, "item_id", maintain_order=True)
        .agg(
            pl.col("timestamp", "reader", "position", "propensity", *_ASKER).first(),
            pl.col("clicked", "dwell_seconds", "opinion").max(),
        )
        .group_by(page, maintain_order=True)
        .agg(
            pl.col("reader", *_ASKER).first(),
            "clicked",
            "dwell_seconds",
            pl.col("opinion", "position").fill_null(0),
            "propensity",
            time=pl.col("timestamp").first(),
            items="item_id",
        )
        .drop("owner", "unnamed_at")
    )


def _next_clicks(clicks: pl.DataFrame) -> pl.DataFrame:
    """A list is asked for as its page opens, or else as the visit's last article does."""
    # One sort is several times quicker than a window for each reader.
    readers = clicks.select("row", "timestamp", pl.col("reader").hash()).sort("reader", "row")
    same = pl.col("reader") == pl.col("reader").shift()
    earlier = readers.select("row", before=pl.when(same).then(pl.col("timestamp").shift()))
    clicks, before = clicks.with_columns(earlier.sort("row")["before"]), pl.col("before")
    gap = pl.col("timestamp") - before
    continues = pl.col("reader").is_not_null() & (gap > _MOMENT) & (gap < VISIT_GAP)
    return clicks.select(
        "reader",
        *_ASKER,
        "item_id",
        "dwell_seconds",
        "opinion",
        time=pl.coalesce("shown_at", pl.when(continues).then(before + _MOMENT), "timestamp"),
        request_id=pl.coalesce("shown_by", "request_id"),
        propensity=pl.coalesce("chance", "propensity"),
        was_shown=pl.col("impression").is_not_null(),
    ).sort("time", maintain_order=True)


def share_of_limits(tables: Tables) -> float:
    """A warm start only adjusts a model, which takes fewer examples."""
    return 0.25 if tables.since else 1


def sample(questions: pl.DataFrame, limit: int, seed: int) -> pl.DataFrame:
    """At most `limit` questions, still in time order."""
    return questions.filter(pl.int_range(pl.len()).shuffle(seed) < limit)
