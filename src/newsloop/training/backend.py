"""The only import of TensorFlow, set up for TFRS, and export to ONNX."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from newsloop.errors import NewsloopError
from newsloop.features.jit import Array
from newsloop.features.layout import with_rows
from newsloop.releases.models import Network
from newsloop.training.canonical import canonical

os.environ["TF_USE_LEGACY_KERAS"] = "1"  # TFRS needs Keras 2
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """TensorFlow's C++ writes notices before it reads its log level."""
    sys.stderr.flush()
    saved = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


with _quiet():
    import tensorflow as tf
    import tensorflow_recommenders as tfrs
    import tf_keras as keras

    # A cluster must be joined before TensorFlow does anything else. One GPU needs no strategy.
    if "TF_CONFIG" in os.environ:
        STRATEGY = tf.distribute.MultiWorkerMirroredStrategy()
    elif len(tf.config.list_physical_devices("GPU")) > 1:
        STRATEGY = tf.distribute.MirroredStrategy()
    else:
        STRATEGY = tf.distribute.get_strategy()
tf.get_logger().setLevel(logging.ERROR)

__all__ = ["keras", "tf", "tfrs"]
Tensor: TypeAlias = Any


def seed_everything(seed: int) -> None:
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    tf.config.experimental.enable_op_determinism()


def use_one_thread() -> None:
    """For steps so small that threads cost more than they save. Once begun, it cannot change."""
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)


def fit(name: str, model: Any, batches: Any, epochs: int, *callbacks: Any) -> list[float]:
    """Train, printing the loss as it goes, and return the losses."""

    def report(epoch: int, logs: dict[str, float]) -> None:
        if not np.isfinite(logs["mean_loss"]):
            raise NewsloopError(f"Training the {name} diverged. Lower its learning_rate.")
        if (epochs - 1 - epoch) % (epochs // 10 + 1) == 0:
            print(
                f"{name}: epoch {epoch + 1} of {epochs}, loss {logs['mean_loss']:.4f}", flush=True
            )

    progress = keras.callbacks.LambdaCallback(on_epoch_end=report)
    steps = None
    if (replicas := model.distribute_strategy.num_replicas_in_sync) > 1:
        # A batch is whole lists, or clicks with their candidates, so replicas take whole batches.
        steps, whole = max(len(batches) // replicas, 1), batches.repeat()
        batches = STRATEGY.distribute_datasets_from_function(
            lambda own: whole.shard(own.num_input_pipelines, own.input_pipeline_id)
        )
    history = model.fit(
        batches, epochs=epochs, steps_per_epoch=steps, verbose=0, callbacks=[progress, *callbacks]
    )
    return [float(loss) for loss in history.history["mean_loss"]]


def save_weights(model: Any, path: Path) -> None:
    np.savez(path, *(weight.numpy() for weight in model.trainable_weights))


def load_weights(model: Any, path: Path) -> None:
    """Into a model that has been called. A table that has grown since gets rows of zeros."""
    with np.load(path) as saved:
        for weight, values in zip(model.trainable_weights, saved.values(), strict=True):
            weight.assign(with_rows(values, weight.shape[0])[: weight.shape[0]])


def export(function: Callable[..., Tensor], sample: Mapping[str, Array], path: Path) -> float:
    """Write `function` of the sample's arrays as ONNX, and return how far the two differ."""
    import tf2onnx

    signature = [
        tf.TensorSpec((None, *array.shape[1:]), array.dtype, name) for name, array in sample.items()
    ]
    with _quiet():
        model, _ = tf2onnx.convert.from_function(tf.function(function), signature, opset=17)
    path.write_bytes(canonical(model))
    expected = function(*map(tf.constant, sample.values())).numpy()
    return float((np.abs(Network(path)(sample) - expected) / (1 + np.abs(expected))).max())
