"""Two-tower retrieval (Covington, Adams and Sargin 2016)."""

from collections.abc import Callable

from newsloop.config.pipeline import RetrievalSettings
from newsloop.features.towers import TOKEN_BUCKETS, Vocabulary
from newsloop.training.backend import Tensor, keras, tf, tfrs

# Hiding an article's id now and then makes its content carry it, as it must for a new one.
_ID_DROPOUT = 0.25


class Bag(keras.layers.Layer):  # type: ignore[misc]
    """The mean embedding of each row of ids. Padding is -1, and an empty row gives zeros."""

    def __init__(self, size: int, width: int, *, zero_is_unknown: bool = False) -> None:
        super().__init__()
        # From zero, an id that training never met is the same as an unknown one.
        self.table = self.add_weight("table", (size, width), initializer="zeros")
        self._first = int(zero_is_unknown)

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        count = tf.reduce_sum(tf.cast(ids >= 0, tf.float32), axis=1, keepdims=True)
        known = ids >= self._first
        if training:
            # Rows are mostly padding, which a sparse sum skips. ONNX has no such operator.
            places = tf.where(known)
            # Replicas can only add up gradients of one shape, so they take the whole table.
            table, rows = self.table, tf.gather_nd(ids, places)
            if not tf.distribute.has_strategy():
                used, rows = tf.unique(rows)
                table = tf.gather(table, used)
            total = tf.sparse.segment_sum(table, rows, places[:, 0], num_segments=tf.shape(ids)[0])
        else:
            vectors = tf.gather(self.table, tf.maximum(ids, 0))
            total = tf.reduce_sum(vectors * tf.cast(known, tf.float32)[..., None], axis=1)
        return total / tf.maximum(count, 1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Summed over rows. TensorFlow's own takes three times as long when it is deterministic."""
    cells = tf.stack([tf.range(tf.size(labels)), labels], axis=1)

    def with_gradient(logits: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        chances = tf.nn.softmax(logits)
        loss = -tf.reduce_sum(tf.math.log(tf.gather_nd(chances, cells) + 1e-30))
        ones = tf.ones_like(labels, tf.float32)
        return loss, lambda scale: scale * tf.tensor_scatter_nd_sub(chances, cells, ones)

    return tf.custom_gradient(with_gradient)(logits)


class SampledSoftmax(keras.layers.Layer, tfrs.tasks.Task):  # type: ignore[misc]
    """Softmax loss over a batch's distinct candidates, corrected for how they were sampled."""

    def call(self, logits: Tensor, labels: Tensor, sampling_probability: Tensor) -> Tensor:
        logits = tfrs.layers.loss.SamplingProbablityCorrection()(logits, sampling_probability)
        return cross_entropy(logits, labels)


class TwoTowers(tfrs.Model):  # type: ignore[misc]
    def __init__(self, vocabulary: Vocabulary, settings: RetrievalSettings) -> None:
        super().__init__()
        articles, width = len(vocabulary.articles) + 1, settings.width
        self._has_content = vocabulary.has_content
        self.reads = Bag(articles, width, zero_is_unknown=True)
        self.reader_tokens = Bag(TOKEN_BUCKETS, width)
        self.hidden = [keras.layers.Dense(size, "relu") for size in settings.hidden]
        self.reader_output = keras.layers.Dense(width)
        self.identity = Bag(articles, width, zero_is_unknown=True)
        if self._has_content:
            self.article_tokens = Bag(TOKEN_BUCKETS, width)
            self.content = keras.layers.Dense(width, use_bias=False)
        self.task = SampledSoftmax()
        self.mean_loss = keras.metrics.Mean("mean_loss")

    def reader(
        self,
        history: Tensor,
        tokens: Tensor,
        vector: Tensor,
        example_age: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        """With no `example_age`, the reader as of the end of training."""
        age = tf.zeros_like(vector[:, :1]) if example_age is None else example_age
        read = self.reads(history, training=training)
        parts = [read, self.reader_tokens(tokens, training=training), vector, age, tf.sqrt(age)]
        layer_input = tf.concat(parts, axis=1)
        for layer in self.hidden:
            layer_input = layer(layer_input)
        return self.reader_output(layer_input) + read

    def article(
        self, number: Tensor, tokens: Tensor, content: Tensor, training: bool = False
    ) -> Tensor:
        if not self._has_content:
            return self.identity(number[:, None], training=training)
        if training:
            number *= tf.cast(tf.random.uniform(tf.shape(number)) > _ID_DROPOUT, tf.int32)
        identity = self.identity(number[:, None], training=training)
        return identity + self.article_tokens(tokens, training=training) + self.content(content)

    def compute_loss(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        readers = self.reader(**batch["readers"], training=training)
        articles = self.article(**batch["articles"], training=training)
        logits = tf.matmul(readers, articles, transpose_b=True)
        loss = self.task(logits, batch["labels"], batch["sampling_probability"])
        self.mean_loss.update_state(loss / tf.cast(tf.shape(logits)[0], tf.float32))
        return loss
