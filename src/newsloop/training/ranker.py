"""The ranker (Covington, Adams and Sargin 2016): a click head and a reading-time head."""

from typing import NamedTuple

from newsloop.config.pipeline import RankerSettings
from newsloop.training.backend import Tensor, keras, tf, tfrs

_DROPOUT, _ALONE_SHARE = 0.1, 0.15
SLOTS = 50


def click_loss(logits: Tensor, clicked: Tensor, weights: Tensor) -> Tensor:
    return tf.reduce_sum(weights * tf.nn.sigmoid_cross_entropy_with_logits(clicked, logits))


def reading_time_loss(logits: Tensor, reading_time: Tensor, weights: Tensor) -> Tensor:
    """Logistic loss with each click weighed by its reading time.

    Every row is also a negative, so exp(logit) tends to the reading time per impression.
    """
    positive, negative = tf.nn.softplus(-logits), tf.nn.softplus(logits)
    return tf.reduce_sum(weights * (reading_time * positive + negative))


def list_loss(logits: Tensor, clicked: Tensor, weights: Tensor, lists: Tensor) -> Tensor:
    """Softmax loss of the clicks within their own lists."""
    odds = weights * tf.exp(tf.clip_by_value(logits, -30, 30))
    totals = tf.math.unsorted_segment_sum(odds, lists, lists[-1] + 1)
    return tf.reduce_sum(clicked * (tf.math.log(tf.gather(totals, lists)) - logits))


class SlotBias(keras.layers.Layer):  # type: ignore[misc]
    """What a slot adds to any article's logit (Zhao et al. 2019). Only training uses it."""

    def __init__(self) -> None:
        super().__init__()
        self.offsets = self.add_weight("offsets", (SLOTS + 1,), initializer="zeros")

    def call(self, position: Tensor) -> Tensor:
        known = tf.cast(position > 0, tf.float32)
        # Scaled up, so that it is learned before the network explains it away.
        offsets = tf.gather(10 * self.offsets, tf.cast(tf.minimum(position, SLOTS), tf.int32))
        mean = tf.math.divide_no_nan(tf.reduce_sum(known * offsets), tf.reduce_sum(known))
        return known * (offsets - mean)


class Neighbours(keras.layers.Layer):  # type: ignore[misc]
    """Sets each article of a page against an attention-weighted mean of the page."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = keras.layers.Dense(1)
        self.contrast = keras.layers.Dense(width, use_bias=False)

    def call(self, values: Tensor, lists: Tensor | None, training: bool = False) -> Tensor:
        """With no `lists`, the rows are one page."""
        weights = tf.exp(tf.clip_by_value(self.attention(values), -10, 10))
        if lists is None:
            page = tf.reduce_sum(weights * values, axis=0) / tf.reduce_sum(weights)
        else:
            sums = (tf.math.segment_sum(each, lists) for each in (weights * values, weights))
            page = tf.gather(tf.divide(*sums), lists)
        contrast = self.contrast(tf.concat([values - page, values * page], axis=1))
        if training and lists is not None:
            # Nominated lists go without it, so the network must manage that way too.
            kept = tf.random.uniform([lists[-1] + 1, 1]) > _ALONE_SHARE
            contrast *= tf.gather(tf.cast(kept, tf.float32), lists)
        return contrast


class Centring(keras.layers.Dense):  # type: ignore[misc]
    """A dense layer on 2x - 1. Changing the weights costs less than changing every row."""

    def call(self, values: Tensor) -> Tensor:
        return tf.matmul(values, 2 * self.kernel) + (self.bias - tf.reduce_sum(self.kernel, axis=0))


class Layout(NamedTuple):
    has_pages: bool = False
    given_column: int | None = None  # tells pages from nominated lists, if there are both
    learns_exposure: bool = False


class Ranker(tfrs.Model):  # type: ignore[misc]
    """Pages show what readers choose among the articles that a site found worth showing.

    About other articles they say nothing, and the best guesses there are the wildest. So a third
    head can learn from nominated lists how likely the site was to show an article at all, and
    `caution` of that is added when the whole catalogue is ranked.
    """

    def __init__(self, settings: RankerSettings, click_logit: float, layout: Layout) -> None:
        super().__init__()
        self._caution, self.layout = settings.caution, layout
        self.hidden = [Centring(settings.hidden[0]), *map(keras.layers.Dense, settings.hidden[1:])]
        is_joint = layout.has_pages and settings.joint and len(settings.hidden) > 1
        self.neighbours = Neighbours(settings.hidden[1]) if is_joint else None
        self.dropout = keras.layers.Dropout(_DROPOUT)
        start = keras.initializers.Constant([click_logit, 0, 0])
        self.heads = keras.layers.Dense(3, kernel_initializer="zeros", bias_initializer=start)
        self.slot_bias = SlotBias()
        self.mean_loss = keras.metrics.Mean("mean_loss")

    def call(self, features: Tensor, lists: Tensor | None = None, training: bool = False) -> Tensor:
        """The logit of a click, and the log of expected reading time in mean reads."""
        given = 1.0
        if (column := self.layout.given_column) is not None:
            given = tf.cast(features[:, column : column + 1] > 0.5, tf.float32)
        if self.layout.learns_exposure:
            features = tf.maximum(features, tf.one_hot(column, features.shape[1]))
        values = tf.concat([features, features * features, tf.sqrt(features)], axis=1)
        for depth, layer in enumerate(self.hidden):
            summed = layer(values)
            if self.neighbours and depth == 1:
                summed += given * self.neighbours(values, lists, training=training)
            values = self.dropout(tf.nn.relu(summed), training=training)
        click, length, exposure = tf.split(self.heads(values), 3, axis=1)
        if self.layout.learns_exposure:
            exposure *= 1 if training else self._caution
            click = given * click + (1 - given) * (tf.stop_gradient(click) + exposure)
        # Reading time is noisy, so its head learns only what the chance of a click leaves open.
        return tf.concat([click, tf.stop_gradient(-tf.nn.softplus(-click)) + length], axis=1)

    def compute_loss(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        heads = self(batch["features"], batch["lists"], training=training)
        click, time = tf.unstack(heads + self.slot_bias(batch["position"])[:, None], 2, axis=1)
        clicked, weights, lists = batch["clicked"], batch["weights"], batch["lists"]
        loss = list_loss(click, clicked, weights, lists) + 0.25 * (
            click_loss(click, clicked, weights)
            + reading_time_loss(time, batch["reading_time"], weights)
        )
        loss /= tf.cast(lists[-1] + 1, tf.float32)
        self.mean_loss.update_state(loss)
        return loss
