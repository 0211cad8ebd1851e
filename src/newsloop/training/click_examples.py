"""Next-click examples for the towers, read from the fold just before each click."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from newsloop.config import Settings
from newsloop.data.schema import Tables
from newsloop.errors import NewsloopError
from newsloop.features.jit import Array
from newsloop.features.questions import Questions, Split, sample, share_of_limits
from newsloop.features.replay import Replay
from newsloop.features.towers import MOMENT, ArticleInputs, ReaderInputs, TowerInputs, Vocabulary
from newsloop.releases import files
from newsloop.releases.parents import Parent

LEAST_CLICKS = 20


@dataclass(frozen=True)
class ClickExamples:
    vocabulary: Vocabulary
    early_articles: int  # how many of the vocabulary's articles the warm-up knew
    times: Array
    readers: ReaderInputs
    labels: Array  # places in `articles`
    articles: ArticleInputs

    @classmethod
    def build(cls, tables: Tables, split: Split, settings: Settings, parent: Parent | None) -> Self:
        clicks = Questions(tables.events, until=split.holdout_start).clicks
        if len(clicks) < LEAST_CLICKS:
            raise NewsloopError(
                f"The log has {len(clicks)} clicks before its held-out part, and training needs "
                f"at least {LEAST_CLICKS}. Add more days, or check that clicks are logged. "
                "Until then `newsloop serve` answers with what is trending."
            )
        vocabulary = Vocabulary.learn(clicks, tables.items, settings.features)
        if parent:
            known = Vocabulary.read(parent.folder / files.VOCABULARY)
            known.articles = list(dict.fromkeys(known.articles + vocabulary.articles))
            new = capped(
                clicks.filter(pl.col("time") >= tables.since), settings, share_of_limits(tables)
            )
            return cls.of(new, tables, known, settings)
        early = clicks.filter(pl.col("time") < split.warmup_end)
        early_articles = len(Vocabulary.learn(early, tables.items, settings.features).articles)
        return cls.of(capped(clicks, settings), tables, vocabulary, settings, early_articles)

    @classmethod
    def of(
        cls,
        clicks: pl.DataFrame,
        tables: Tables,
        vocabulary: Vocabulary,
        settings: Settings,
        early_articles: int = 0,
    ) -> Self:
        replay = Replay(tables, settings.memory)
        state, times = replay.state, clicks["time"].to_numpy()
        inputs = TowerInputs(state, vocabulary)
        readers = inputs.blank(len(clicks))
        for day in replay.days(times):
            asked = clicks[day].select("time", "reader", "device", "region").iter_rows()
            moments = np.array([state.moment(*question) for question in asked], MOMENT)
            inputs.readers(moments, readers, day.start)

        ids = clicks["item_id"].unique(maintain_order=True)
        labels = clicks["item_id"].cast(pl.Enum(ids)).to_physical().to_numpy().astype(np.int32)
        articles = inputs.articles(np.array([state.articles.get(item, 0) for item in ids]))
        articles.number[:] = vocabulary.numbers(ids)
        return cls(vocabulary, early_articles, times, readers, labels, articles)

    def save(self, folder: Path) -> None:
        (folder / files.VOCABULARY).write_text(self.vocabulary.model_dump_json())
        columns = (self.early_articles, self.times, self.labels, *self.readers, *self.articles)
        np.savez(folder / "clicks.npz", *columns)

    @classmethod
    def load(cls, folder: Path) -> Self:
        vocabulary = Vocabulary.read(folder / files.VOCABULARY)
        with np.load(folder / "clicks.npz") as saved:
            early, times, labels, *inputs = saved.values()
        readers, articles = ReaderInputs(*inputs[:3]), ArticleInputs(*inputs[3:])
        return cls(vocabulary, int(early), times, readers, labels, articles)


def capped(clicks: pl.DataFrame, settings: Settings, share: float = 1) -> pl.DataFrame:
    """A few busy readers must not outweigh the rest."""
    draw = pl.int_range(pl.len()).shuffle(settings.seed).rank("ordinal").over("reader")
    kept = clicks.filter(pl.col("reader").is_null() | (draw <= settings.features.clicks_per_reader))
    return sample(kept, math.ceil(share * settings.features.max_clicks), settings.seed)
