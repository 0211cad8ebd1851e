"""Feature state: the store, the ids that name its rows, and events that are not yet due."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from newsloop.data.schema import EVENT_KINDS
from newsloop.features import layout, text
from newsloop.features.boards import raise_on
from newsloop.features.catalogue import Catalogue, Rows
from newsloop.features.contests import MAX_CONTESTS, Contest
from newsloop.features.fold import fold
from newsloop.features.jit import Array
from newsloop.features.pairs import is_full, reindexed
from newsloop.features.traits import Moment


class Labels(NamedTuple):
    """A long column of text, as its distinct labels in order and each cell's place among them."""

    distinct: list[str]
    places: Array  # -1 is empty

    @classmethod
    def of(cls, column: pl.Series) -> "Labels":
        labels = column.drop_nulls().unique(maintain_order=True).cast(pl.String)
        places = column.cast(pl.Enum(labels)).to_physical().cast(pl.Int32).fill_null(-1)
        return cls(labels.to_list(), places.to_numpy())


Column = Sequence[Any] | Labels
# These columns of the events table, with `timestamp` in seconds. `reader` names the reader, and
# `request` is the request id of an event that has none.
EventColumns = Mapping[str, Any]
EVENT_COLUMNS = ("timestamp", "event", "item_id", "dwell_seconds", "query", "device", "region")
LABEL_COLUMNS = ("event", "item_id", "reader", "device", "region", "request")  # may be `Labels`
READER_NAME = pl.coalesce("user_id", pl.lit("\0") + pl.col("session_id"))  # as `reader_name`
_KIND_NUMBERS = {name: number for number, name in enumerate(EVENT_KINDS)}


def reader_name(user_id: str | None, session_id: str | None) -> str | None:
    """An anonymous reader is followed for a session. No user id holds a NUL."""
    return user_id or (session_id and f"\0{session_id}")


class FeatureState:
    def __init__(self) -> None:
        self.store = layout.empty_store()
        self.readers = Rows()
        self.articles = Rows()
        self.catalogue = Catalogue()
        self.contests: dict[str, Contest] = {}  # of the articles that have variants
        self.waiting = np.zeros(0, layout.EVENT)
        # Rows whose description changed, in order. A new list means that all rows were renumbered.
        self.described: list[int] = []

    @property
    def clock(self) -> float:
        """The time of the newest event."""
        return float(self.store.site["clock"][0])

    def moment(
        self, time: float, reader: str | None, device: str | None, region: str | None
    ) -> Moment:
        row = self.readers.get(reader, 0)
        return Moment(time, row, text.token("device", device), text.token("region", region))

    def expect(self, events: EventColumns) -> None:
        """Queue events, which `advance` makes visible when their time has passed."""
        rows = np.zeros(len(events["timestamp"]), layout.EVENT)
        rows["time"] = events["timestamp"]
        rows["kind"] = _coded(events["event"], _KIND_NUMBERS.__getitem__)
        rows["article"] = _coded(events["item_id"], self.articles.__getitem__)
        rows["reader"] = self._enrol(events["reader"])
        rows["dwell"] = np.array(events["dwell_seconds"], float)
        for field, kind in (("device", "device"), ("region", "region"), ("token", "request")):
            rows[field] = _coded(events[kind], partial(text.token, kind))

        # A click's own reading time is known only once it has passed.
        dwells = rows[(rows["kind"] == layout.CLICK) & (rows["dwell"] >= 0)]
        dwells["kind"] = layout.DWELL
        dwells["time"] += dwells["dwell"]
        searched = [
            (row, word)
            for row in np.flatnonzero(rows["kind"] == layout.SEARCH).tolist()
            for word in text.word_tokens(events["query"][row])[: layout.SEARCH_WORDS]
        ]
        words = rows[[row for row, _ in searched]]
        words["token"] = [word for _, word in searched]
        self._queue(rows, dwells, words)

    def advance(self, time: float) -> None:
        """Apply every queued event from before `time`."""
        while len(self.waiting) and self.waiting[0]["time"] < time:
            self.waiting = self.waiting[fold(self.store, self.waiting, time) :]
            self.make_room()

    def advance_through(self, time: float) -> None:
        self.advance(math.nextafter(time, math.inf))

    def contest(self, item_id: str) -> Contest | None:
        """None unless the article has variants."""
        if not (variants := self.catalogue.descriptions.get(item_id, {}).get("variants")):
            return None
        contest = self.contests.get(item_id) or Contest()
        contest.offer(variants)
        return contest

    def context_tokens(
        self, reader: str | None, device: str | None, region: str | None
    ) -> list[int]:
        """Device, region, and the topic or else section that the reader has lately read most."""
        tags = self.store.articles["tags"][
            self.store.readers["history"][self.readers.get(reader, 0)]
        ]
        read = Counter(
            filter(None, np.where(tags[:, 0], tags[:, 0], tags[:, layout.SECTION]).tolist())
        )
        favourite = max(read, key=read.__getitem__, default=0)
        return [text.token("device", device), text.token("region", region), favourite]

    def learn_variant(self, event: Mapping[str, Any]) -> None:
        """Call with the state at the event's time, so that the context is what it was then."""
        item_id, reader = (
            event["item_id"],
            reader_name(event.get("user_id"), event.get("session_id")),
        )
        unit = reader or event.get("request_id")
        if unit and (contest := self.contest(item_id)):
            contest.learn(
                unit,
                event,
                lambda: self.context_tokens(reader, event.get("device"), event.get("region")),
            )
            self.contests.pop(item_id, None)
            self.contests[item_id] = contest
            if len(self.contests) > MAX_CONTESTS:
                del self.contests[next(iter(self.contests))]

    def make_room(self) -> None:
        if is_full(self.store):
            self.store = reindexed(self.store)

    def describe(self, items: Sequence[Mapping[str, Any]], *, live: bool = False) -> None:
        """Upsert rows of the items table, with times in seconds.

        An article with no `published_at` exists from its first event, or at once if `live`.
        """
        rows = [self.articles[item["item_id"]] for item in items]
        self._grow_articles()
        dated = []
        for row, item in zip(rows, items, strict=True):
            article = self.store.articles[row]
            if item.get("published_at"):
                article["published_at"] = item["published_at"]
                dated.append(row)
            elif live and not any(article[f] for f in ("published_at", "first_event", "is_listed")):
                article["is_listed"] = True
                raise_on(self.store.newest, row, self.clock + 1)
            for field in ("expires_at", "read_seconds"):
                article[field] = item.get(field) or article[field]
            self._describe_content(row, item)
        self.described.extend(rows)
        self.announce(np.array(dated, np.int32))

    def announce(self, rows: Array) -> None:
        """Queue these articles to join the newest at their time of publication."""
        publications = np.zeros(len(rows), layout.EVENT)
        publications["kind"] = layout.PUBLISH
        publications["article"] = rows
        publications["time"] = self.store.articles["published_at"][rows]
        self._queue(publications)

    def set_profiles(self, user_ids: Sequence[str], columns: Mapping[str, Sequence[str]]) -> None:
        rows = self._enrol(user_ids)
        for place, (name, labels) in enumerate(columns.items()):
            tokens = [text.token(f"profile {name}", label) for label in labels]
            self.store.readers["profile"][rows, place] = tokens

    def _describe_content(self, row: int, item: Mapping[str, Any]) -> None:
        store, article = self.store, self.store.articles[row]
        description = self.catalogue.update(item["item_id"], item)
        topics = [topic for topic in description.get("topics", ()) if topic]
        tags = list(dict.fromkeys(text.token("topic", topic) for topic in topics))
        article["tags"] = [
            *_padded(tags, layout.TOPICS),
            text.token("section", description.get("section")),
            text.token("author", description.get("author")),
        ]
        labels = [description.get("title", ""), *topics, description.get("section", "")]
        words = text.word_tokens(" ".join(labels))
        store.words[row] = _padded(words, layout.WORDS)
        if item.get("embedding"):
            store.content[row] = text.project(item["embedding"])
            article["has_embedding"] = True
        elif not article["has_embedding"]:
            # A topic says more about an article than any one word of its title.
            store.content[row] = text.sketch(words + 2 * tags)
        article["has_content"] = store.content[row].any()

    def _enrol(self, names: Column) -> list[int] | Array:
        known = len(self.readers.ids)
        rows = _coded(names, self.readers.__getitem__)
        if new := self.readers.ids[known:]:
            readers = layout.with_rows(self.store.readers, len(self.readers.ids))
            readers["hash"][known : known + len(new)] = list(map(text.id_hash, new))
            self.store = self.store._replace(readers=readers)
        return rows

    def _grow_articles(self) -> None:
        count = len(self.articles.ids)
        if count > len(self.store.articles):
            tables = layout.ARTICLE_TABLES
            grown = {name: layout.with_rows(getattr(self.store, name), count) for name in tables}
            self.store = self.store._replace(**grown)

    def _queue(self, *batches: Array) -> None:
        self._grow_articles()
        raw = [batch.view(f"V{layout.EVENT.itemsize}") for batch in (self.waiting, *batches)]
        # NumPy copies plain bytes many times faster than it copies records.
        joined = np.concatenate(raw)
        rows = joined.view(layout.EVENT)
        self.waiting = joined[np.lexsort((rows["kind"], rows["time"]))].view(layout.EVENT)


def _coded(column: Column, code: Callable[[Any], Any]) -> list[int] | Array:
    if not isinstance(column, Labels):
        return list(map(code, column))
    codes: Array = np.array([*map(code, column.distinct), 0], np.int32)
    return codes.take(column.places)


def _padded(tokens: list[int], length: int) -> list[int]:
    return (tokens + [0] * length)[:length]
