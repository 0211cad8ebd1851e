"""The peer: TFRS models in the style of its tutorials."""

import numpy as np

from newsloop.training.backend import keras, tf, tfrs

WIDTH = 32


def lookup_tower(ids: list[str]) -> keras.Model:
    lookup = keras.layers.StringLookup(vocabulary=ids, mask_token=None)
    return keras.Sequential([lookup, keras.layers.Embedding(len(ids) + 1, WIDTH)])


class Retrieval(tfrs.Model):
    """Id towers and in-batch negatives, with no costly metric during training."""

    def __init__(self, readers: list[str], articles: list[str]) -> None:
        super().__init__()
        self.reader, self.article = lookup_tower(readers), lookup_tower(articles)
        self.task = tfrs.tasks.Retrieval()
        self.compile(optimizer=keras.optimizers.legacy.Adagrad(0.1))

    def compute_loss(self, batch, training=False):
        return self.task(self.reader(batch[0]), self.article(batch[1]))

    def train(self, readers: list[str], articles: list[str], epochs: int) -> None:
        clicks = tf.data.Dataset.from_tensor_slices((readers, articles))
        self.fit(clicks.shuffle(len(readers), 0).batch(8192).cache(), epochs=epochs, verbose=0)


def save_serving_models(articles: list[str], features: int, hidden: list[int], folder: str) -> None:
    """A BruteForce index and a ranker. Their weights are random: only their size matters here."""
    index = tfrs.layers.factorized_top_k.BruteForce(lookup_tower(articles), k=200)
    index.index(tf.random.normal((len(articles), WIDTH)))
    index(tf.constant(articles[:1]))
    tf.saved_model.save(index, f"{folder}/index")
    layers = [keras.layers.Dense(size, "relu") for size in hidden]
    ranker = keras.Sequential([*layers, keras.layers.Dense(2)])
    ranker(np.zeros((1, 3 * features), np.float32))
    tf.saved_model.save(ranker, f"{folder}/ranker")
