"""Inputs of the two towers, and the vocabulary that a release reads them with."""

import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from newsloop.config.pipeline import FeatureSettings
from newsloop.features import layout, similarity, text, traits
from newsloop.features.fold import fold
from newsloop.features.jit import Array, kernel, long_kernel
from newsloop.features.layout import Store
from newsloop.features.pairs import find, pair_key
from newsloop.features.state import FeatureState

TOKEN_BUCKETS = 1 << 14
READER_TOKENS = layout.SEARCH_WORDS + layout.PROFILE_TOKENS + 2
ARTICLE_TOKENS = layout.TAGS + layout.WORDS
CLOCK_WIDTH = 4
MOMENT = np.dtype([("time", "f8"), ("reader", "i8"), ("device", "i8"), ("region", "i8")])


class Vocabulary(BaseModel):
    """Articles and topics that have a place of their own. The rest are unknown."""

    articles: list[str]
    topics: list[str]
    has_content: bool

    @classmethod
    def learn(cls, clicks: pl.DataFrame, items: pl.DataFrame, settings: FeatureSettings) -> Self:
        """Articles come in the order that they earned a place, so a prefix knows no future."""
        nth_click = pl.int_range(1, pl.len() + 1).over("item_id")
        articles = clicks.filter(nth_click == settings.min_article_clicks)["item_id"]
        clicked = items.join(clicks, on="item_id", how="semi")
        topics = (
            clicked.select(pl.col("topics").explode().str.strip_chars().str.to_lowercase())
            .drop_nulls()
            .group_by("topics")
            .len()
            .filter(pl.col("len") >= settings.min_topic_articles)
            .sort("len", "topics", descending=[True, False])["topics"]
        )
        described = clicked.select("title", "topics", "section", "embedding")
        return cls(
            articles=articles.to_list(),
            topics=topics.head(settings.max_topics).to_list(),
            has_content=any(column.count() for column in described),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def numbers(self, ids: Iterable[str]) -> Array:
        return np.array([self._number_of.get(item, 0) for item in ids], np.int32)

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {item: number for number, item in enumerate(self.articles, 1)}

    @property
    def content_width(self) -> int:
        return layout.CONTENT_WIDTH if self.has_content else 0

    @property
    def reader_width(self) -> int:
        return CLOCK_WIDTH + len(self.topics) * len(layout.INTEREST_WINDOWS) + self.content_width


class ReaderInputs(NamedTuple):
    history: Array  # vocabulary numbers of the last reads; 0 is unknown and -1 is padding
    tokens: Array  # searches, profile, device and region; -1 is padding
    vector: Array  # hour and weekday, topic interest in each window, mean content read


class ArticleInputs(NamedTuple):
    number: Array
    tokens: Array  # topics, section, author and title words; -1 is padding
    content: Array


class TowerInputs:
    """Reads one state with one vocabulary."""

    def __init__(self, state: FeatureState, vocabulary: Vocabulary) -> None:
        self._state, self._vocabulary = state, vocabulary
        self._topics = np.array([text.token("topic", t) for t in vocabulary.topics], np.int64)
        self._ids: list[str] = []
        self._numbers = np.zeros(0, np.int32)

    def numbers(self) -> Array:
        """The vocabulary number of each row of the store."""
        ids = self._state.articles.ids
        if ids is not self._ids:
            self._ids, self._numbers = ids, np.zeros(0, np.int32)
        if new := ids[len(self._numbers) :]:
            self._numbers = np.concatenate([self._numbers, self._vocabulary.numbers(new)])
        return self._numbers

    def articles(self, rows: Array) -> ArticleInputs:
        store = self._state.store
        tags = store.articles["tags"][rows]
        topics = tags[:, : layout.TOPICS]
        topics[~np.isin(topics, self._topics)] = 0
        tokens = np.hstack([tags, store.words[rows]])
        return ArticleInputs(
            self.numbers()[rows],
            np.where(tokens, tokens % TOKEN_BUCKETS, -1).astype(np.int32),
            # A spare column keeps the input from being empty, which ONNX cannot express.
            store.content[rows, : self._vocabulary.content_width or 1],
        )

    def blank(self, count: int) -> ReaderInputs:
        return ReaderInputs(
            np.empty((count, layout.HISTORY), np.int32),
            np.empty((count, READER_TOKENS), np.int32),
            np.empty((count, self._vocabulary.reader_width), np.float32),
        )

    def reader(self, moment: traits.Moment) -> ReaderInputs:
        inputs = self.blank(1)
        _read(self._state.store, moment, self.numbers(), self._topics, inputs, 0)
        return inputs

    def readers(self, moments: Array, into: ReaderInputs, start: int) -> None:
        """Advance through queued events, reading each of `moments` into rows from `start`."""
        state = self._state
        while len(moments):
            state.make_room()
            arguments = (self.numbers(), self._topics, into, start)
            applied, answered = _read_each(state.store, state.waiting, moments, *arguments)
            state.waiting, moments = state.waiting[applied:], moments[answered:]
            start += answered


@kernel
def _bucket(token: int) -> int:
    return token % TOKEN_BUCKETS if token else -1


@kernel
def _read(
    store: Store, moment: traits.Moment, numbers: Array, topics: Array, into: ReaderInputs, row: int
) -> None:
    site, reader = store.site[0], store.readers[moment.reader]
    history, tokens, vector = into.history[row], into.tokens[row], into.vector[row]
    for place in range(layout.HISTORY):
        history[place] = numbers[reader.history[place]] if place < reader.total_clicks else -1
    tokens[0], tokens[1] = _bucket(moment.device), _bucket(moment.region)
    for place in range(layout.PROFILE_TOKENS):
        tokens[2 + place] = _bucket(reader.profile[place])
    for place in range(layout.SEARCH_WORDS):
        tokens[2 + layout.PROFILE_TOKENS + place] = _bucket(reader.searches[place])

    time = traits.feature_time(site.clock, moment.time)
    for place, period in enumerate((layout.DAY, 7 * layout.DAY)):
        vector[2 * place] = math.sin(2 * math.pi * time / period)
        vector[2 * place + 1] = math.cos(2 * math.pi * time / period)
    decay = traits.decay_at(site, time)
    at = CLOCK_WIDTH
    for topic in topics:
        key = pair_key(layout.READER_TAG, moment.reader, topic)
        interest = find(store.pairs, store.slots, key)
        for place in range(len(layout.INTEREST_WINDOWS)):
            vector[at] = traits.interest_share(reader, interest, place, decay)
            at += 1
    if at < len(vector):
        content = similarity.mean_content(store, reader)
        for place in range(len(content)):
            vector[at + place] = content[place]


@long_kernel
def _read_each(
    store: Store,
    events: Array,
    moments: Array,
    numbers: Array,
    topics: Array,
    into: ReaderInputs,
    start: int,
) -> tuple[int, int]:
    applied = 0
    for place, asked in enumerate(moments):
        applied += fold(store, events[applied:], asked.time)
        if applied < len(events) and events[applied].time < asked.time:
            return applied, place
        moment = traits.Moment(asked.time, asked.reader, asked.device, asked.region)
        _read(store, moment, numbers, topics, into, start + place)
    return applied, len(moments)
