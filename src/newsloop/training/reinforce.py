"""Top-K off-policy REINFORCE (Chen et al. 2019), as a pair of towers."""

from newsloop.config.pipeline import RetrievalSettings
from newsloop.config.policies import ReinforceSettings
from newsloop.features.towers import Vocabulary
from newsloop.training.backend import Tensor, keras, tf
from newsloop.training.two_tower import Bag, TwoTowers

_RECURRENT_READS = 8


def reinforce_loss(
    log_pi: Tensor, beta: Tensor | None, returns: Tensor, cap: float, top_k: int
) -> Tensor:
    """With no `beta`, the log is treated as the policy's own."""
    pi = tf.minimum(tf.exp(log_pi), 1)
    ratio = 1 if beta is None else tf.minimum(pi / beta, cap)
    weights = ratio * top_k * (1 - pi) ** (top_k - 1) * returns
    return -tf.reduce_sum(tf.stop_gradient(weights) * log_pi)


def log_chance(logits: Tensor, labels: Tensor, sampling_probability: Tensor) -> Tensor:
    """Of each label in the whole catalogue, estimated from the batch's candidates."""
    total = tf.reduce_logsumexp(logits - tf.math.log(sampling_probability), axis=1)
    return tf.reduce_sum(logits * tf.one_hot(labels, tf.shape(logits)[1]), axis=1) - total


def log_circulation(batch: dict[str, Tensor]) -> Tensor:
    """Each candidate's clicks in this batch, and so at about this time. Serving reads them live."""
    labels, count = batch["labels"], tf.size(batch["sampling_probability"])
    clicked = tf.cast(batch["returns"] > 0, tf.float32)
    clicks, offers = (
        tf.math.unsorted_segment_sum(each, labels, count)
        for each in (clicked, tf.ones_like(clicked))
    )
    return tf.math.log(tf.maximum(clicks, tf.minimum(offers, 1)) + 1e-3)


class ChaosFreeCell(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = keras.layers.Dense(2 * width, "sigmoid")
        self.action = keras.layers.Dense(width, "tanh", use_bias=False)

    def call(self, state: Tensor, action: Tensor) -> Tensor:
        keep, admit = tf.split(self.gates(tf.concat([state, action], axis=1)), 2, axis=1)
        return keep * tf.tanh(state) + admit * self.action(action)


class Reinforce(TwoTowers):
    """It learns what to add to an article's log circulation, and so can choose new articles."""

    def __init__(
        self, vocabulary: Vocabulary, towers: RetrievalSettings, settings: ReinforceSettings
    ) -> None:
        super().__init__(vocabulary, towers)
        self._settings, width = settings, towers.width
        self.cell = ChaosFreeCell(width)
        small = keras.initializers.RandomNormal(0, 0.05)
        self.crosses = keras.layers.Dense(2 * width, kernel_initializer=small)
        self.behaviour_reader, self.behaviour_article = (
            keras.layers.Dense(width) for _ in range(2)
        )
        self.behaviour_identity = Bag(len(vocabulary.articles) + 1, width, zero_is_unknown=True)
        self.is_imitating = tf.Variable(True, trainable=False)

    def reader(
        self,
        history: Tensor,
        tokens: Tensor,
        vector: Tensor,
        example_age: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        context = super().reader(history, tokens, vector, example_age, training=training)
        before, after = tf.split(1 + self.crosses(context), 2, axis=1)  # latent cross
        recent = history[:, :_RECURRENT_READS]
        actions = tf.gather(self.reads.table, tf.maximum(recent, 0))
        state = tf.zeros_like(context)
        for back in reversed(range(_RECURRENT_READS)):
            was_read = tf.cast(recent[:, back : back + 1] >= 0, tf.float32)
            state += was_read * (self.cell(state, actions[:, back] * before) - state)
        # Reads newer than the vocabulary have no embedding, so their topics enter directly.
        return state * after + context

    def behaviour_loss(
        self, readers: Tensor, articles: Tensor, batch: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """And the estimated chance of each logged action. It sends no gradient into the towers."""
        identity = self.behaviour_identity(batch["articles"]["number"][:, None], training=True)
        offered = self.behaviour_article(tf.stop_gradient(articles)) + identity
        logits = tf.matmul(
            self.behaviour_reader(tf.stop_gradient(readers)), offered, transpose_b=True
        )
        logits += log_circulation(batch)
        log_beta = log_chance(logits, batch["labels"], batch["sampling_probability"])
        return -tf.reduce_sum(batch["weight"] * log_beta), tf.exp(log_beta)

    def compute_loss(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        settings, returns = self._settings, batch["returns"]
        readers = self.reader(**batch["readers"], training=training)
        articles = self.article(**batch["articles"], training=training)
        logits = tf.matmul(readers, articles, transpose_b=True) + log_circulation(batch)
        log_pi = log_chance(logits, batch["labels"], batch["sampling_probability"])
        behaviour, estimated = self.behaviour_loss(readers, articles, batch)
        beta = tf.where(batch["propensity"] > 0, batch["propensity"], estimated + 1e-9)
        improving = reinforce_loss(
            log_pi, beta if settings.correct else None, returns, settings.weight_cap, settings.top_k
        )
        imitating = -tf.reduce_sum(tf.cast(returns > 0, tf.float32) * log_pi)
        # The top-K factor is near K for most actions, and must not act as a larger step size.
        loss = behaviour + tf.where(self.is_imitating, imitating, improving / settings.top_k)
        self.mean_loss.update_state(loss / tf.cast(tf.shape(logits)[0], tf.float32))
        return loss
