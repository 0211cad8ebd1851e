"""Train the DQN by replaying logged lists in random order, and export its advantage."""

from pathlib import Path

import numpy as np
import polars as pl

from newsloop.config.policies import DqnSettings
from newsloop.features import ranking
from newsloop.features.quantiles import Quantiles
from newsloop.releases import files
from newsloop.releases.models import Network
from newsloop.training.backend import Tensor, export, fit, keras, seed_everything, tf
from newsloop.training.dqn import DoubleDqn
from newsloop.training.list_examples import ListExamples
from newsloop.training.ranking import list_gatherer
from newsloop.training.record import TrainingRecord

_BATCH, _SYNC_EVERY = 128, 32


def train_dqn(
    examples: ListExamples,
    quantiles: Quantiles,
    ranker: Network,
    settings: DqnSettings,
    seed: int,
    folder: Path,
) -> TrainingRecord:
    seed_everything(seed)
    chunks = np.split(examples.features, np.cumsum(examples.lengths)[:-1])
    heads = np.concatenate([ranker({"features": rows.astype(np.float32)}) for rows in chunks])
    gather, numbers = list_gatherer(examples, heads=heads), np.flatnonzero(~examples.for_exposure)
    # A reader who has no later list stays as they were.
    own = pl.DataFrame({"reader": examples.readers[numbers], "number": numbers})
    later = pl.when(pl.col("reader") >= 0).then(pl.col("number").shift(-1).over("reader"))
    following = own.select(later.fill_null(pl.col("number"))).to_series().to_numpy()
    activeness = (settings.activeness_weight * examples.activeness[numbers]).astype(np.float32)

    def batch(now: Tensor, then: Tensor, active: Tensor) -> dict[str, Tensor]:
        return {"now": gather(now), "next": gather(then), "activeness": active}

    transitions = tf.data.Dataset.from_tensor_slices((numbers, following, activeness))
    batches = transitions.shuffle(len(numbers), seed).batch(_BATCH).map(batch).prefetch(4)
    of_state = {*ranking.CONTEXT, *ranking.READER}
    columns = [place for place, name in enumerate(quantiles.curves) if name in of_state]
    dqn = DoubleDqn(columns or [0], settings.hidden, settings.discount)
    dqn.best(gather(tf.zeros(1, tf.int64)))
    rate = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, len(batches) * settings.epochs
    )
    dqn.compile(optimizer=keras.optimizers.legacy.Adam(rate), steps_per_execution=_SYNC_EVERY)
    sync = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_: dqn.target.set_weights(dqn.online.get_weights())
    )
    losses = fit("DQN", dqn, batches, settings.epochs, sync)
    sample = {"features": examples.features[-256:].astype(np.float32), "heads": heads[-256:]}
    error = export(
        lambda *inputs: dqn.online.log_advantage(*inputs), sample, folder / files.ADVANTAGE
    )
    return TrainingRecord(losses=losses, export_error=error)
