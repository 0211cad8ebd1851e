"""A dueling double DQN for news (Zheng et al. 2018), which starts from the supervised ranker."""

from newsloop.training.backend import Tensor, keras, tf, tfrs
from newsloop.training.ranker import SlotBias


def mean_of_list(values: Tensor, lists: Tensor) -> Tensor:
    return tf.gather(tf.math.segment_mean(values, lists), lists)


def double_q(online: Tensor, target: Tensor, lists: Tensor) -> Tensor:
    """For each list, the target network's value of the online network's choice."""
    is_best = tf.cast(online >= tf.gather(tf.math.segment_max(online, lists), lists), target.dtype)
    return tf.math.segment_sum(is_best * target, lists) / tf.math.segment_sum(is_best, lists)


class Dueling(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, state_columns: list[int], hidden: list[int]) -> None:
        super().__init__()
        self._state_columns = state_columns

        def network() -> Tensor:
            layers = [keras.layers.Dense(size, "relu") for size in hidden]
            return keras.Sequential([*layers, keras.layers.Dense(1, kernel_initializer="zeros")])

        self.state, self.action = network(), network()
        # At first the advantage is the ranker's expected reading time.
        self.heads = keras.layers.Dense(
            1, use_bias=False, kernel_initializer=keras.initializers.Constant([[0], [1]])
        )

    def value(self, features: Tensor) -> Tensor:
        """From the reader and the context alone."""
        return self.state(2 * tf.gather(features, self._state_columns, axis=1) - 1)[:, 0]

    def log_advantage(self, features: Tensor, heads: Tensor) -> Tensor:
        """Before the list's mean is taken off. It orders candidates as Q does, and is served."""
        return (self.heads(heads) + self.action(2 * features - 1))[:, 0]

    def call(self, rows: dict[str, Tensor], slot_bias: Tensor = 0.0) -> Tensor:
        logs = self.log_advantage(rows["features"], rows["heads"]) + slot_bias
        advantage = tf.exp(tf.minimum(logs, 3))
        return self.value(rows["features"]) + advantage - mean_of_list(advantage, rows["lists"])


class DoubleDqn(tfrs.Model):  # type: ignore[misc]
    def __init__(self, state_columns: list[int], hidden: list[int], discount: float) -> None:
        super().__init__()
        self.online, self.target = (Dueling(state_columns, hidden) for _ in range(2))
        self.target.trainable = False
        self.slot_bias, self._discount = SlotBias(), discount
        self.mean_loss = keras.metrics.Mean("mean_loss")

    def best(self, rows: dict[str, Tensor]) -> Tensor:
        return double_q(self.online(rows), self.target(rows), rows["lists"])

    def compute_loss(self, batch: dict[str, Tensor], training: bool = False) -> Tensor:
        """A click leads to the reader's next list. An article passed over changes nothing."""
        now, lists = batch["now"], batch["now"]["lists"]
        stays = self._discount * self.best(now) + batch["activeness"][:, 0]
        moves = self._discount * self.best(batch["next"]) + batch["activeness"][:, 1]
        future = tf.where(now["clicked"] > 0, tf.gather(moves, lists), tf.gather(stays, lists))
        wanted = tf.stop_gradient(now["reading_time"] + future)
        errors = self.online(now, self.slot_bias(now["position"])) - wanted
        loss = tf.reduce_sum(now["weights"] * tf.square(errors)) / tf.reduce_sum(now["weights"])
        self.mean_loss.update_state(loss)
        return loss
