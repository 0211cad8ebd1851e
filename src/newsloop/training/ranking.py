"""Train the ranker on lists, and export it."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from newsloop.config.pipeline import RankerSettings
from newsloop.features.jit import Array
from newsloop.features.quantiles import Quantiles
from newsloop.releases import files
from newsloop.training.backend import (
    STRATEGY,
    Tensor,
    export,
    fit,
    keras,
    load_weights,
    save_weights,
    seed_everything,
    tf,
)
from newsloop.training.list_examples import ListExamples
from newsloop.training.ranker import Layout, Ranker
from newsloop.training.rewards import reading_times

_LEAST_BATCHES, _WARM_EPOCHS, _WARM_PACE = 50, 2, 0.2


def train_ranker(
    examples: ListExamples,
    quantiles: Quantiles,
    settings: RankerSettings,
    seed: int,
    parent: Path | None = None,
) -> tuple[Ranker, list[float]]:
    """With the folder of a `parent`, that ranker is tuned briefly and gently."""
    seed_everything(seed)
    rate = examples.clicked.sum() / (examples.weights.sum() + 1)
    column = list(quantiles.curves).index("was_given") if "was_given" in quantiles.curves else None
    learns_exposure = column is not None and bool(examples.for_exposure.any())
    layout = Layout(bool(examples.given.any()), column, learns_exposure)
    if parent:
        layout = Layout(*json.loads((parent / files.RANKER_LAYOUT).read_bytes()))
        gentler = {"epochs": _WARM_EPOCHS, "learning_rate": settings.learning_rate * _WARM_PACE}
        settings = settings.model_copy(update=gentler)
    size = min(settings.batch_size, max(len(examples.lengths) // _LEAST_BATCHES, 4))
    lists = tf.data.Dataset.range(len(examples.lengths)).shuffle(len(examples.lengths), seed)
    batches = lists.batch(size).map(list_gatherer(examples)).prefetch(4)
    epochs = min(settings.epochs, max(settings.max_steps // len(batches), 1))
    schedule = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, len(batches) * epochs // STRATEGY.num_replicas_in_sync
    )
    with STRATEGY.scope():
        ranker = Ranker(settings, math.log(rate / (1 - rate)), layout)
        ranker.compile(optimizer=keras.optimizers.legacy.Adam(schedule), steps_per_execution=32)
        if parent:
            ranker(examples.features[:1].astype(np.float32))
            load_weights(ranker, parent / files.RANKER_WEIGHTS)
    return ranker, fit("ranker", ranker, batches, epochs)


def export_ranker(ranker: Ranker, examples: ListExamples, folder: Path) -> float:
    save_weights(ranker, folder / files.RANKER_WEIGHTS)
    (folder / files.RANKER_LAYOUT).write_text(json.dumps(ranker.layout))
    sample = {"features": examples.features[-256:].astype(np.float32)}
    return export(lambda features: ranker(features), sample, folder / files.RANKER)


def list_gatherer(examples: ListExamples, **more: Array) -> Callable[[Tensor], dict[str, Tensor]]:
    """A function from the numbers of lists to their rows."""
    columns = {
        name: getattr(examples, name) for name in ("features", "clicked", "weights", "position")
    }
    columns["reading_time"] = reading_times(examples.clicked, examples.dwell, examples.opinion)
    tables = {name: tf.constant(column) for name, column in (columns | more).items()}
    bounds = tf.constant(np.cumsum([0, *examples.lengths]))

    def gather(lists: Tensor) -> dict[str, Tensor]:
        rows = tf.ragged.range(tf.gather(bounds, lists), tf.gather(bounds, lists + 1))
        taken = {name: tf.gather(table, rows.values) for name, table in tables.items()}
        taken["features"] = tf.cast(taken["features"], tf.float32)
        return {**taken, "lists": rows.value_rowids()}

    return gather
