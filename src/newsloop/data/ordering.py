"""Sort and deduplicate the events a window of time at a time, so that memory stays level."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from newsloop.data.rows import with_all
from newsloop.data.schema import EVENTS

INDEX = "index"  # a row's place among all ingested events
WINDOW_ROWS = 1_000_000
_WINDOWS_PER_PART = 10
_BLOCK_ROWS = 100_000
_SAMPLE_STEP = 1000
_IDS_AT_ONCE = 4_000_000
_IDENTIFIERS = ("user_id", "session_id", "request_id", "event_id")
_TIME = pl.col("timestamp").to_physical()


@dataclass(frozen=True)
class Part:
    """One ingested file, and enough about its times to plan the windows."""

    path: Path
    offset: int
    length: int
    columns: list[str]
    spans: list[tuple[int | None, int | None]]  # the first and last time in each block of rows
    sample: list[int]

    @classmethod
    def of(cls, path: Path, offset: int, rows: pl.DataFrame) -> "Part":
        times = rows.select(_TIME)
        blocks = times.group_by(pl.row_index() // _BLOCK_ROWS, maintain_order=True)
        spans = blocks.agg(first=_TIME.min(), last=_TIME.max()).select("first", "last").rows()
        columns = [name for name in EVENTS if name in rows and rows[name].count()]
        sample = times.to_series().drop_nulls().gather_every(_SAMPLE_STEP).to_list()
        return cls(path, offset, len(rows), columns, spans, sample)

    def scan(self, left_out: pl.Series, skip: int = 0, length: int | None = None) -> pl.LazyFrame:
        rows = pl.scan_parquet(self.path, glob=False).select(self.columns).slice(skip, length)
        rows = rows.with_row_index(INDEX, self.offset + skip)
        own = left_out.filter(left_out.is_between(self.offset, self.offset + self.length))
        return rows.filter(~pl.col(INDEX).is_in(own.implode())) if len(own) else rows

    def between(self, start: int, end: int, left_out: pl.Series) -> Iterator[pl.DataFrame]:
        """The rows from `start` up to `end`, read from the blocks that can hold any."""
        blocks = [
            number
            for number, (first, last) in enumerate(self.spans)
            if first is not None and last is not None and first < end and last >= start
        ]
        if blocks:
            skip, stop = blocks[0] * _BLOCK_ROWS, (blocks[-1] + 1) * _BLOCK_ROWS
            rows = self.scan(left_out, skip, stop - skip)
            yield rows.filter(_TIME.is_between(start, end, "left")).collect()


def write_in_order(parts: list[Part], bad: pl.Series, target: Path) -> int:
    """Write the events whose index is not in `bad`, once each. Return how many there are."""
    parts = [part for part in parts if {"timestamp", "event"} <= set(part.columns)]
    left_out = pl.concat([bad, *_repeated_ids(parts, bad)])
    offsets = pl.Series([part.offset for part in parts], dtype=bad.dtype)
    written = 0

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        nonlocal written
        for window in _windows(parts, left_out):
            rows = _without_repeats(window, offsets)
            written += len(rows)
            for batch in rows.iter_slices(WINDOW_ROWS // 4):
                yield with_all(batch, EVENTS).select(EVENTS.names())

    events = register_io_source(batches, schema=EVENTS)
    events.sink_parquet(target, compression="lz4", statistics=False)
    return written


def _repeated_ids(parts: list[Part], bad: pl.Series) -> Iterator[pl.Series]:
    """Rows whose event_id came earlier. A resent event may carry a later time."""
    parts = [part for part in parts if "event_id" in part.columns]
    shares = math.ceil(sum(part.length for part in parts) / _IDS_AT_ONCE)
    event_id = pl.col("event_id")
    for share in range(shares):
        in_share = event_id.is_not_null() & (event_id.hash() % shares == share)
        ids = pl.concat(
            p.scan(bad).select(INDEX, event_id).filter(in_share).collect() for p in parts
        )
        yield ids.filter(~event_id.is_first_distinct())[INDEX]


def _windows(parts: list[Part], left_out: pl.Series) -> Iterator[pl.DataFrame]:
    # A part that is out of order is read once for each window, so large parts widen them.
    size = max([WINDOW_ROWS, *(part.length // _WINDOWS_PER_PART for part in parts)])
    step = math.ceil(size / _SAMPLE_STEP)
    cuts = sorted(time for part in parts for time in part.sample)[step::step]
    for start, end in pairwise([-(2**63), *sorted(set(cuts)), 2**63 - 1]):
        frames = [rows for part in parts for rows in part.between(start, end, left_out)]
        if frames:
            rows = pl.concat(frames, how="diagonal")
            order = _TIME * 8 + pl.col("event").to_physical()  # one key sorts faster than two
            in_order = rows.select(order).to_series().is_sorted()
            yield rows if in_order else rows.sort(order, maintain_order=True)


def _without_repeats(rows: pl.DataFrame, offsets: pl.Series) -> pl.DataFrame:
    """Keep the first of identical rows in a window that is in time order."""
    tied = (_TIME.shift(1) == _TIME) | (_TIME.shift(-1) == _TIME)
    content = [name for name in rows.columns if name != INDEX]
    suspects = rows.filter(tied)
    suspects = suspects.filter(suspects.select(content).hash_rows().is_duplicated())
    if suspects.is_empty():
        return rows
    # With no id at all, equal rows in one file may be different people in the same second.
    ids = [pl.col(name).is_null() for name in _IDENTIFIERS if name in rows]
    nth_in_file = pl.int_range(pl.len()).over(*content, "part")
    repeats = (
        suspects.with_columns(part=offsets.search_sorted(suspects[INDEX], "right"))
        .with_columns(nth=pl.when(pl.all_horizontal(pl.lit(True), *ids)).then(nth_in_file))
        .filter(~pl.struct(*content, "nth").is_first_distinct())
    )
    return rows.filter(~pl.col(INDEX).is_in(repeats[INDEX].implode()))
