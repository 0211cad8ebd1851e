"""Mult-VAE and Mult-DAE (Liang et al. 2018)."""

from typing import Any

import numpy as np

from newsloop.features.jit import Array
from newsloop.training.backend import Tensor, fit, keras, seed_everything, tf, tfrs

_HIDDEN, _LATENT, _MOST_KL_WEIGHT, _DAE_PENALTY = 600, 200, 0.2, 0.01 / 500


def multinomial_loss(logits: Tensor, reads: Tensor) -> Tensor:
    return -tf.reduce_mean(tf.reduce_sum(reads * tf.nn.log_softmax(logits), axis=1))


class Autoencoder(tfrs.Model):  # type: ignore[misc]
    def __init__(self, articles: int, steps: int, *, variational: bool) -> None:
        super().__init__()
        self._variational, self._steps = variational, steps
        self.encoder = keras.layers.Dense(_HIDDEN if variational else _LATENT)
        if variational:
            self.posterior = keras.layers.Dense(2 * _LATENT)
            self.decoder = keras.layers.Dense(_HIDDEN, "tanh")
        self.scorer = keras.layers.Dense(articles)
        self.mean_loss = keras.metrics.Mean("mean_loss")

    def reader(self, encoded: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """From the encoder's output to the last hidden layer, and the KL term."""
        hidden = tf.tanh(encoded)
        if not self._variational:
            return hidden, 0.0
        mean, log_variance = tf.split(self.posterior(hidden), 2, axis=1)
        kl = 0.5 * tf.reduce_sum(tf.exp(log_variance) + mean**2 - 1 - log_variance, axis=1)
        if training:
            mean += tf.exp(log_variance / 2) * tf.random.normal(tf.shape(mean))
        return self.decoder(mean), tf.reduce_mean(kl)

    def compute_loss(self, reads: Tensor, training: bool = False) -> Tensor:
        noisy = tf.nn.dropout(tf.math.l2_normalize(reads, axis=1), 0.5)
        hidden, kl = self.reader(self.encoder(noisy), training=training)
        loss = multinomial_loss(self.scorer(hidden), reads)
        if self._variational:
            # The paper's 40,000 steps of annealing would outlast training on a small log.
            done = tf.cast(self.optimizer.iterations, tf.float32) / min(self._steps / 2, 40_000)
            loss += _MOST_KL_WEIGHT * tf.minimum(done, 1) * kl
        else:
            loss += _DAE_PENALTY * sum(
                tf.reduce_sum(d.kernel**2) for d in (self.encoder, self.scorer)
            )
        self.mean_loss.update_state(loss)
        return loss


def train_autoencoder(
    reads: Any, epochs: int, seed: int, *, variational: bool
) -> tuple[Autoencoder, list[float]]:
    """`reads` is a sparse matrix of readers by articles."""
    seed_everything(seed)
    count, articles = reads.shape
    size = int(np.clip(count // 10, 8, 500))
    rows = tf.RaggedTensor.from_row_splits(
        reads.indices.astype(np.int32), reads.indptr.astype(np.int64)
    )

    def dense(readers: Array) -> Tensor:
        own = tf.gather(rows, readers)
        cells = tf.stack([tf.cast(own.value_rowids(), tf.int32), own.values], axis=1)
        ones = tf.ones_like(own.values, tf.float32)
        return tf.ensure_shape(
            tf.scatter_nd(cells, ones, [tf.size(readers), articles]), [None, articles]
        )

    batches = tf.data.Dataset.range(count).shuffle(count, seed).batch(size).map(dense)
    model = Autoencoder(articles, len(batches) * epochs, variational=variational)
    model.compile(optimizer=keras.optimizers.legacy.Adam(0.001), steps_per_execution=16)
    return model, fit("Mult-VAE" if variational else "Mult-DAE", model, batches, epochs)
