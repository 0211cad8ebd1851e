"""Train the ranker on lists, and export it."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from newsloop.config.pipeline import RankerSettings
from newsloop.features.jit import Array
from newsloop.releases import files
from newsloop.training.backend import Tensor, export, fit, keras, seed_everything, tf
from newsloop.training.list_examples import ListExamples
from newsloop.training.ranker import Ranker

_LEAST_BATCHES = 50


def train_ranker(
    examples: ListExamples, settings: RankerSettings, seed: int
) -> tuple[Ranker, list[float]]:
    seed_everything(seed)
    rate = examples.clicked.sum() / (examples.weights.sum() + 1)
    ranker = Ranker(settings.hidden, math.log(rate / (1 - rate)))
    size = min(settings.batch_size, max(len(examples.lengths) // _LEAST_BATCHES, 4))
    batches = _batches(examples, size, seed)
    schedule = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, len(batches) * settings.epochs
    )
    ranker.compile(optimizer=keras.optimizers.legacy.Adam(schedule), steps_per_execution=32)
    return ranker, fit("ranker", ranker, batches, settings.epochs)


def export_ranker(ranker: Ranker, examples: ListExamples, folder: Path) -> float:
    sample = {"features": examples.features[-256:].astype(np.float32)}
    return export(lambda features: ranker(features), sample, folder / files.RANKER)


def reading_times(clicked: Array, dwell: Array, opinion: Array) -> Array:
    """Each click's worth in mean reads. Unknown is the mean; a like doubles and a dislike voids."""
    timed = (clicked > 0) & ~np.isnan(dwell)
    worth = clicked.copy()
    if timed.any():
        # A tab left open is not reading.
        seconds = np.minimum(dwell[timed], np.quantile(dwell[timed], 0.95))
        worth[timed] = seconds / seconds.mean() if seconds.any() else 1
    rewarded: Array = worth * (1 + opinion)
    return rewarded


def _batches(examples: ListExamples, size: int, seed: int) -> Any:
    ends = np.cumsum(examples.lengths)
    columns = {
        "features": examples.features,
        "clicked": examples.clicked,
        "weights": examples.weights,
        "position": examples.position,
        "reading_time": reading_times(examples.clicked, examples.dwell, examples.opinion),
    }
    tables = {name: tf.constant(column) for name, column in columns.items()}

    def batch(starts: Tensor, stops: Tensor) -> dict[str, Tensor]:
        rows = tf.ragged.range(starts, stops)
        taken = {name: tf.gather(table, rows.values) for name, table in tables.items()}
        taken["features"] = tf.cast(taken["features"], tf.float32)
        return {**taken, "lists": rows.value_rowids()}

    lists = tf.data.Dataset.from_tensor_slices((ends - examples.lengths, ends))
    return lists.shuffle(len(ends), seed).batch(size).map(batch).prefetch(4)
