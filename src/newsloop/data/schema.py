"""The three tables, as every later stage sees them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace

# Events that share a timestamp are folded in this order, so a click finds its impression.
EVENT_KINDS = ("impression", "click", "read", "like", "dislike", "search")
MAX_ID_LENGTH = 512
MAX_DWELL_SECONDS = 86_400
BATCH_ROWS = 500_000
_CONTEXT_SECONDS = 86_400  # the longest that a click can come after its impression
_TABLE_NAMES = ("events", "items", "users")

TIME = pl.Datetime("us", "UTC")
EVENTS = pl.Schema(
    {
        "timestamp": TIME,
        "event": pl.Enum(EVENT_KINDS),
        "user_id": pl.String(),
        "item_id": pl.String(),
        "variant_id": pl.String(),
        "event_id": pl.String(),
        "request_id": pl.String(),
        "session_id": pl.String(),
        "position": pl.Int32(),
        "propensity": pl.Float64(),
        "dwell_seconds": pl.Float64(),
        "query": pl.String(),
        "device": pl.String(),
        "region": pl.String(),
        "proposed_variant_id": pl.String(),
        "variant_propensity": pl.Float64(),
    }
)
ITEMS = pl.Schema(
    {
        "item_id": pl.String(),
        "published_at": TIME,
        "expires_at": TIME,
        "title": pl.String(),
        "topics": pl.List(pl.String()),
        "section": pl.String(),
        "author": pl.String(),
        "read_seconds": pl.Float64(),
        "embedding": pl.List(pl.Float32()),
        "variants": pl.List(pl.String()),
    }
)
UNIT_COLUMNS = ("user_id", "session_id", "request_id")  # the arguments of `unit_of`
# Any further columns of the users table are profile columns, held as text.
USERS = pl.Schema({"user_id": pl.String()})


def in_seconds(frame: pl.DataFrame) -> pl.DataFrame:
    """Times as seconds since 1970, which is how the fold and the event log hold them."""
    times = [name for name, kind in frame.schema.items() if kind == TIME]
    # NumPy divides as Python does. Polars multiplies by the reciprocal, which rounds otherwise.
    return frame.with_columns(
        pl.Series(name, frame[name].dt.epoch("us").to_numpy() / 1e6, nan_to_null=True)
        for name in times
    )


def before(seconds: float) -> pl.Expr:
    """Whether an event is earlier than a time in seconds."""
    return pl.col("timestamp") < pl.lit(round(seconds * 1e6), pl.Int64).cast(TIME)


def unit_of(user_id: str | None, session_id: str | None, request_id: str | None) -> str:
    """Whom an experiment or a variant sticks to."""
    return user_id or session_id or request_id or ""


def from_rows(rows: Sequence[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """A table from single records, whose times are in seconds."""
    times = [name for name, kind in schema.items() if kind == TIME]
    frame = pl.from_dicts(rows, {**schema, **dict.fromkeys(times, pl.Float64)})
    return frame.with_columns((pl.col(times) * 1e6).round().cast(pl.Int64).cast(TIME))


class Bookmark(NamedTuple):
    path: Path  # of the feature state after the log's first rows
    rows: int


@dataclass(frozen=True)
class Tables:
    """Valid rows: events in time order, and one row for each item and user."""

    source: pl.DataFrame | pl.LazyFrame  # of the events; a long log stays on disk
    items: pl.DataFrame
    users: pl.DataFrame
    most_events: float = math.inf
    since: float = 0  # nothing earlier will be asked about
    bookmark: Bookmark | None = None  # from no later than that

    @classmethod
    def of(cls, workspace: Workspace) -> "Tables":
        paths = [workspace.validated / f"{name}.parquet" for name in _TABLE_NAMES]
        if not paths[-1].exists():
            raise NewsloopError("There is no validated data yet. Run `newsloop run` first.")
        log, items, users = (pl.scan_parquet(path, glob=False) for path in paths)
        most = workspace.settings.memory.events
        source = log if row_count(log) > most else log.collect()
        return cls(source, items.collect(), users.collect(), most)

    @property
    def log(self) -> pl.LazyFrame:
        """Every event."""
        return self.source.lazy()

    @property
    def events(self) -> pl.DataFrame:
        """Those that bear on questions from `since` on. Of too many, a sample of readers."""
        log = self.log
        if self.since:
            log = log.slice(row_count(log.filter(before(self.since - _CONTEXT_SECONDS))))
        if (share := self.most_events / max(row_count(log), 1)) >= 1:
            return log.collect()
        unit = pl.coalesce(UNIT_COLUMNS)
        draw = pl.when(unit.is_null()).then(pl.col("timestamp").hash()).otherwise(unit.hash())
        return pl.concat(part.filter(draw / 2.0**64 < share) for part in batches(log))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _TABLE_NAMES:
            getattr(self, name).write_parquet(folder / f"{name}.parquet")


def row_count(rows: pl.LazyFrame) -> int:
    return int(rows.select(pl.len()).collect().item())


def item_ids(events: pl.LazyFrame) -> pl.Series:
    return events.select("item_id").drop_nulls().unique().collect(engine="streaming").to_series()


def batches(log: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, row_count(log), BATCH_ROWS):
        yield log.slice(start, BATCH_ROWS).collect()
