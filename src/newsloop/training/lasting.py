"""An autoencoder, alone or blended with linear models, as a pair of towers that can nominate."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix, vstack

from newsloop.config.policies import AutoencoderSettings
from newsloop.errors import NewsloopError
from newsloop.features.jit import Array
from newsloop.features.layout import HISTORY
from newsloop.features.towers import (
    ARTICLE_TOKENS,
    CLOCK_WIDTH,
    READER_TOKENS,
    ArticleInputs,
    ReaderInputs,
    Vocabulary,
)
from newsloop.training.autoencoder import train_autoencoder
from newsloop.training.backend import Tensor, tf
from newsloop.training.linear import ease_weights, low_pass_weights
from newsloop.training.retrieval import export_pair

_LEAST_READS, _LEAST_READERS, _RANK, _RUN, _TASTES = 3, 20, 600, 30, (30, 60)
# The linear models' scores are chances of a read, and the autoencoder's are logits.
_EASE_WEIGHT, _LOW_PASS_WEIGHT = 15, 3


def read_matrix(
    clicks: pl.DataFrame, settings: AutoencoderSettings, seed: int
) -> tuple[Any, list[str]]:
    """Readers in random order by the most read articles, and those articles' ids.

    A cell holds the read's place in its reader's history, from 1.
    """
    pairs = clicks.select("reader", "item_id").drop_nulls().unique(maintain_order=True)
    counts = pairs["item_id"].value_counts().sort("count", "item_id", descending=True)
    articles = counts["item_id"].head(settings.max_articles)
    pairs = pairs.filter(pl.col("item_id").is_in(articles.implode()))
    pairs = pairs.filter(pl.len().over("reader") >= _LEAST_READS)
    readers = pairs["reader"].unique(maintain_order=True).shuffle(seed).head(settings.max_readers)
    if len(readers) < _LEAST_READERS:
        raise NewsloopError(
            f"The autoencoder needs {_LEAST_READERS} readers with {_LEAST_READS} reads each. "
            "Add more days, or set autoencoder.enabled to false."
        )
    pairs = pairs.filter(pl.col("reader").is_in(readers.implode()))
    cells = [
        pairs[name].cast(pl.Enum(ids)).to_physical()
        for name, ids in (("reader", readers), ("item_id", articles))
    ]
    order = pairs.select(pl.int_range(1, pl.len() + 1).over("reader")).to_series()
    return csr_matrix(
        (order.cast(pl.Float32), cells), (len(readers), len(articles))
    ), articles.to_list()


def _with_runs(reads: Any) -> Any:
    """Each run of consecutive reads counts as a reader too, so nearness in time binds articles."""
    cells, parts = reads.tocoo(), [reads.sign()]
    for offset in (0, _RUN // 2):
        runs = np.column_stack([cells.row, (cells.data + offset) // _RUN])
        rows = np.unique(runs, axis=0, return_inverse=True)[1]
        parts.append(
            csr_matrix((np.ones(cells.nnz), (rows, cells.col)), (rows.max() + 1, reads.shape[1]))
        )
    return vstack(parts)


class LastingTowers:
    def __init__(self, reads: Any, settings: AutoencoderSettings, seed: int) -> None:
        variational = settings.model != "dae"
        self._model, self.losses = train_autoencoder(
            reads, settings.epochs, seed, variational=variational
        )
        left, right = np.zeros((2, reads.shape[1], 1), np.float32)
        if settings.model == "blend":
            weights = _EASE_WEIGHT * ease_weights(_with_runs(reads), 2 * settings.ease_penalty)
            # Only unread articles are scored, so the diagonal is free. This one lowers the rank.
            weights += np.diag(np.square(weights).sum(axis=0) ** 0.5)
            weights += _LOW_PASS_WEIGHT * low_pass_weights(reads.sign(), *_TASTES)
            left, lengths, rows = np.linalg.svd(weights)
            left, right = left[:, :_RANK] * lengths[:_RANK], rows[:_RANK].T
        scorer = self._model.scorer
        self._encoder, self._linear = self._model.encoder.kernel.numpy(), left
        self._articles = np.hstack([scorer.kernel.numpy().T, scorer.bias.numpy()[:, None], right])

    def scores(self, reads: Any) -> Array:
        reads = reads.sign()
        counts = np.asarray(reads.sum(axis=1), np.float32)
        vectors = self._reader(reads @ self._encoder, reads @ self._linear, counts)
        scores: Array = vectors.numpy() @ self._articles.T
        return scores

    def export(self, articles: list[str], folder: Path) -> float:
        tables = (self._encoder, self._linear, self._articles)
        encoder, linear, vectors = (np.pad(table, ((1, 0), (0, 0))) for table in tables)

        def reader(history: Tensor, *_: Tensor) -> Tensor:
            rows = tf.maximum(history, 0)
            counts = tf.reduce_sum(tf.cast(rows > 0, tf.float32), axis=1, keepdims=True)
            encoded, summed = (tf.reduce_sum(tf.gather(t, rows), axis=1) for t in (encoder, linear))
            return self._reader(encoded, summed, counts)

        numbers = np.random.default_rng(0).integers(-1, len(articles), (8, HISTORY), np.int32)
        readers = ReaderInputs(
            numbers, np.zeros((8, READER_TOKENS), np.int32), np.zeros((8, CLOCK_WIDTH), np.float32)
        )
        items = ArticleInputs(
            numbers[:, 0] + 1, np.zeros((8, ARTICLE_TOKENS), np.int32), np.zeros((8, 1), np.float32)
        )
        vocabulary = Vocabulary(articles=articles, topics=[], has_content=False)
        towers = (reader, lambda number, *_: tf.gather(vectors, number))
        return export_pair(vocabulary, towers, (readers, items), folder)

    def _reader(self, encoded: Tensor, linear: Tensor, counts: Tensor) -> Tensor:
        normalised = encoded / tf.sqrt(tf.maximum(counts, 1)) + self._model.encoder.bias
        return tf.concat([self._model.reader(normalised)[0], tf.ones_like(counts), linear], axis=1)
