"""Feed a log through the fold: all at once, stopping at given moments, or as it arrives."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
import polars as pl

from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import EVENT_KINDS, Bookmark, Tables, batches, in_seconds
from newsloop.features import snapshot
from newsloop.features.forgetting import trim
from newsloop.features.jit import Array
from newsloop.features.layout import DAY, PROFILE_TOKENS
from newsloop.features.state import (
    EVENT_COLUMNS,
    LABEL_COLUMNS,
    READER_NAME,
    EventColumns,
    FeatureState,
    Labels,
    reader_name,
)


class Replay:
    """A fold over validated tables: a fresh one, or else on from their bookmark."""

    def __init__(self, tables: Tables, limits: MemorySettings) -> None:
        self.state, self._done = FeatureState(), 0
        self._tables, self._limits = tables, limits
        if tables.bookmark:
            with suppress(*snapshot.UNREADABLE):
                self.state, _ = snapshot.read(tables.bookmark.path)
                self._done = tables.bookmark.rows
        self._ahead = tables.log.slice(self._done)
        for items in in_seconds(tables.items).iter_slices(50_000):
            self.state.describe(items.to_dicts())
        self.state.set_profiles(tables.users["user_id"].to_list(), _profiles(tables.users))

    def days(self, times: Array, *, to_end: bool = False) -> Iterator[slice]:
        """Queue the log a day, or less, at a time, and yield the part of sorted `times` in each.

        The caller advances the state to each of those times in turn.
        """
        done = 0
        for day, following in pairwise(chain(_read_ahead(self._days()), [None])):
            assert day is not None
            _begin_day(self.state, day, self._limits)
            next_event = math.inf if following is None else following["timestamp"][0]
            reached = int(np.searchsorted(times, next_event, side="right"))
            yield slice(done, reached)
            done = reached
            if done == len(times) and not to_end:
                return
            self.state.advance_through(day["timestamp"][-1])

    def _days(self) -> Iterator[EventColumns]:
        request = pl.when(READER_NAME.is_null()).then("request_id")
        for batch in batches(self._ahead):
            events = in_seconds(batch.select(*EVENT_COLUMNS, reader=READER_NAME, request=request))
            starts = np.flatnonzero(np.diff(events["timestamp"].to_numpy() // DAY, prepend=-1))
            for start, stop in pairwise([*starts, len(events)]):
                day = events[start:stop].to_dict()
                yield {**day, **{name: Labels.of(day[name]) for name in LABEL_COLUMNS}}

    def stops(self, times: Array, *, to_end: bool = False) -> Iterator[int]:
        """Yield the place of each of sorted `times`, with exactly the earlier events applied."""
        for day in self.days(times, to_end=to_end):
            for place in range(day.start, day.stop):
                self.state.advance(times[place])
                yield place

    def variant_events(self) -> Iterator[dict[str, Any]]:
        """Run through the log, stopping at each event on an article that has variants."""
        tested = self._tables.items.filter(pl.col("variants").list.len() > 0)
        on_tested = self._ahead.filter(pl.col("item_id").is_in(tested["item_id"].implode()))
        events = in_seconds(on_tested.collect(engine="streaming"))
        stops = self.stops(events["timestamp"].to_numpy(), to_end=True)
        for event, _ in zip(events.iter_rows(named=True), stops, strict=False):
            yield event
        for _ in stops:
            pass

    def leave(self, bookmark: Bookmark) -> None:
        """Fold as far as the bookmark, and save it. `finish` then goes on from there."""
        self._ahead = self._ahead.head(bookmark.rows - self._done)
        self._run_through()
        snapshot.save(bookmark.path, self.state, snapshot.Origin())
        self._done, self._ahead = bookmark.rows, self._tables.log.slice(bookmark.rows)

    def _run_through(self) -> None:
        for event in self.variant_events():
            self.state.learn_variant(event)

    def finish(self, posted: Sequence[str] = ()) -> FeatureState:
        """The state after the whole log, as a server starts from it.

        `posted` names the articles that came through the server.
        """
        self._run_through()
        self.state.describe([{"item_id": item} for item in posted], live=True)
        articles = self.state.store.articles[: len(self.state.articles.ids)]
        # Undated articles that nobody has met are in the catalogue, but are not news.
        dated = articles["published_at"] + articles["first_event"] > 0
        unmet = np.flatnonzero(~dated & ~articles["is_listed"])[1:]
        articles["published_at"][unmet] = (
            in_seconds(self._tables.log.head(1).collect())["timestamp"].min() or 1
        )
        self.state.announce(unmet)
        self.state.advance_through(self.state.clock)
        return self.state


def observe(
    state: FeatureState, events: Sequence[Mapping[str, Any]], limits: MemorySettings
) -> None:
    """Apply live events in order of arrival."""
    for _, run in groupby(events, lambda event: event["timestamp"] // DAY):
        day = list(run)
        columns = {name: [event.get(name) for event in day] for name in EVENT_COLUMNS}
        readers = [reader_name(event.get("user_id"), event.get("session_id")) for event in day]
        requests = [None if r else e.get("request_id") for r, e in zip(readers, day, strict=True)]
        _begin_day(state, {**columns, "reader": readers, "request": requests}, limits)
        described = state.catalogue.descriptions
        tested = [
            event for event in day if described.get(event.get("item_id", ""), {}).get("variants")
        ]
        for event in sorted(tested, key=lambda e: (e["timestamp"], EVENT_KINDS.index(e["event"]))):
            state.advance(event["timestamp"])
            state.learn_variant(event)
        state.advance_through(max(event["timestamp"] for event in day))


def _read_ahead(days: Iterator[EventColumns]) -> Iterator[EventColumns]:
    """Polars prepares the next day on another core while this one is folded."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, days, None)
        while day := coming.result():
            coming = pool.submit(next, days, None)
            yield day


def _begin_day(state: FeatureState, events: EventColumns, limits: MemorySettings) -> None:
    # Trimming by event time, not by batch, lets every process forget the same things.
    if state.clock and events["timestamp"][0] // DAY > state.clock // DAY:
        trim(state, limits)
    state.expect(events)


def _profiles(users: pl.DataFrame) -> dict[str, list[str]]:
    """The first profile columns whose values are shared, and so can describe a group."""
    shared = [c for c in users.drop("user_id") if c.n_unique() <= max(2, len(users) // 2)]
    return {column.name: column.to_list() for column in shared[:PROFILE_TOKENS]}
