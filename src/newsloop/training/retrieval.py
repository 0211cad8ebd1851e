"""Train the two towers on batches that are close in time, and export them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from newsloop.config.pipeline import RetrievalSettings
from newsloop.features.jit import Array
from newsloop.features.towers import ArticleInputs, ReaderInputs, Vocabulary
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
    use_one_thread,
)
from newsloop.training.click_examples import ClickExamples
from newsloop.training.two_tower import TwoTowers

# Articles of other days join each batch, or nothing would teach that their day is over.
_RANDOM_NEGATIVES = 64
_LEAST_BATCHES = 50
Towers = TypeVar("Towers", bound=TwoTowers)


def new_towers(vocabulary: Vocabulary, settings: RetrievalSettings, seed: int) -> TwoTowers:
    use_one_thread()
    seed_everything(seed)
    with STRATEGY.scope():
        return compiled(TwoTowers(vocabulary, settings), settings)


def compiled(towers: Towers, settings: RetrievalSettings) -> Towers:
    # The legacy Adagrad updates only the embeddings that a batch used.
    optimizer = keras.optimizers.legacy.Adagrad(settings.learning_rate)
    towers.compile(optimizer=optimizer, steps_per_execution=32)
    return towers


def inherit(towers: TwoTowers, examples: ClickExamples, weights: Path) -> None:
    with STRATEGY.scope():
        towers.reader(*ReaderInputs(*(rows[:1] for rows in examples.readers)))
        towers.article(*ArticleInputs(*(rows[:1] for rows in examples.articles)))
    load_weights(towers, weights)


def train_towers(
    towers: TwoTowers, examples: ClickExamples, count: int, settings: RetrievalSettings, seed: int
) -> list[float]:
    """Train on the first `count` examples."""
    batches = batches_in_time(examples, count, settings.batch_size, seed)
    return fit("two towers", towers, batches, settings.epochs)


def export_towers(towers: TwoTowers, examples: ClickExamples, known: int, folder: Path) -> float:
    """Write towers that know the first `known` articles of the vocabulary."""
    whole = examples.vocabulary
    vocabulary = Vocabulary(**whole.model_dump() | {"articles": whole.articles[:known]})
    pair = (lambda *arrays: towers.reader(*arrays), lambda *arrays: towers.article(*arrays))
    error = export_pair(vocabulary, pair, (examples.readers, examples.articles), folder)
    save_weights(towers, folder / files.TOWER_WEIGHTS)
    return error


def export_pair(
    vocabulary: Vocabulary,
    towers: Sequence[Callable[..., Tensor]],
    samples: tuple[ReaderInputs, ArticleInputs],
    folder: Path,
) -> float:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / files.VOCABULARY).write_text(vocabulary.model_dump_json())
    inputs = [{key: rows[-64:] for key, rows in side._asdict().items()} for side in samples]
    return max(
        map(export, towers, inputs, (folder / files.READER_TOWER, folder / files.ARTICLE_TOWER))
    )


def sampled_candidates(labels: Array, size: int, seed: int) -> list[tuple[Array, Array, Array]]:
    """For each batch: its distinct candidates, its labels among them, and each one's chance.

    The chance of being in the batch comes from an article's clicks in the batches around it.
    """
    random, articles = np.random.default_rng(seed), int(labels.max()) + 1
    batches = []
    for start in range(0, len(labels), size):
        own = labels[start : start + size]
        around = np.sort(labels[max(start - 4 * size, 0) : start + 5 * size])
        candidates = np.union1d(own, random.integers(articles, size=_RANDOM_NEGATIVES))
        clicks = np.searchsorted(around, candidates, "right") - np.searchsorted(around, candidates)
        expected = clicks * len(own) / len(around) + _RANDOM_NEGATIVES / articles
        batches.append((candidates, np.searchsorted(candidates, own), -np.expm1(-expected)))
    return batches


def batches_in_time(
    examples: ClickExamples, count: int, size: int, seed: int, **more: Array
) -> Any:
    size = min(size, max(count // _LEAST_BATCHES, 16))
    batches = sampled_candidates(examples.labels[:count], size, seed)
    candidates, labels, chances = (np.concatenate(part) for part in zip(*batches, strict=True))
    bounds = np.cumsum([0, *(len(batch[0]) for batch in batches)])
    times = examples.times[:count]
    ages = ((times[-1] - times) / max(times[-1] - times[0], 1))[:, None].astype(np.float32)
    by_example = [
        tf.constant(a[:count]) for a in (labels.astype(np.int32), ages, *examples.readers)
    ]
    by_candidate = tf.constant(candidates), tf.constant(chances.astype(np.float32))
    articles, offsets = [tf.constant(table) for table in examples.articles], tf.constant(bounds)

    more_by_example = {name: tf.constant(rows) for name, rows in more.items()}

    def batch(number: Tensor) -> dict[str, Tensor]:
        own = tf.range(number * size, tf.minimum((number + 1) * size, count))
        label, age, *readers = (tf.gather(rows, own) for rows in by_example)
        offered, chance = (rows[offsets[number] : offsets[number + 1]] for rows in by_candidate)
        return {
            "readers": {**ReaderInputs(*readers)._asdict(), "example_age": age},
            "articles": ArticleInputs(*(tf.gather(table, offered) for table in articles))._asdict(),
            "labels": label,
            "sampling_probability": chance,
            **{name: tf.gather(rows, own) for name, rows in more_by_example.items()},
        }

    return tf.data.Dataset.range(len(batches)).shuffle(len(batches), seed).map(batch)
