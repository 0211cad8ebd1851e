import os
import subprocess
import sys

import numpy as np
import pytest

from newsloop.config.pipeline import RetrievalSettings
from newsloop.features.towers import READER_TOKENS, ArticleInputs, ReaderInputs, Vocabulary
from newsloop.releases.models import TowerModels
from newsloop.training.backend import tf
from newsloop.training.click_examples import ClickExamples
from newsloop.training.retrieval import export_towers, new_towers, train_towers
from newsloop.training.two_tower import SampledSoftmax


def trained_on(labels):
    """Towers for readers who are all alike, so that only popularity and time can be learned."""
    count, articles = len(labels), int(labels.max()) + 1
    vocabulary = Vocabulary(articles=list(map(str, range(articles))), topics=[], has_content=False)
    readers = ReaderInputs(
        np.full((count, 50), -1, np.int32),
        np.full((count, READER_TOKENS), -1, np.int32),
        np.ones((count, vocabulary.reader_width), np.float32),
    )
    items = ArticleInputs(
        np.arange(1, articles + 1, dtype=np.int32),
        np.full((articles, 40), -1, np.int32),
        np.zeros((articles, 1), np.float32),
    )
    examples = ClickExamples(vocabulary, 0, np.arange(float(count)), readers, labels, items)
    settings = RetrievalSettings(epochs=8, batch_size=128, width=8, learning_rate=0.05)
    towers = new_towers(vocabulary, settings, 0)
    train_towers(towers, examples, count, settings, 0)
    return towers, examples


def served_chances(towers, examples):
    reader = towers.reader(*(rows[:1] for rows in examples.readers))
    return tf.nn.softmax(tf.linalg.matvec(towers.article(*examples.articles), reader[0])).numpy()


@pytest.mark.parametrize(
    ("corrected", "expected"),
    [(True, [0.5, 0.3, 0.15, 0.05]), (False, [0.125, 0.525, 0.2625, 0.0875])],
)
def test_the_sampling_correction_recovers_the_true_distribution(corrected, expected):
    random, drawn = np.random.default_rng(0), np.array([0.7, 0.1, 0.1, 0.1], np.float32)
    labels = random.choice(4, (40_000, 1), p=[0.5, 0.3, 0.15, 0.05])
    candidates = np.hstack([labels, random.choice(4, (40_000, 5), p=[0.7, 0.1, 0.1, 0.1])])
    distinct, counts = np.unique(candidates, axis=0, return_counts=True)
    rows = np.repeat(distinct, counts, axis=0)
    chances = drawn[rows] if corrected else np.ones(rows.shape, np.float32)
    logits, task = tf.Variable(tf.zeros(4)), SampledSoftmax()

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = task(tf.gather(logits, rows), tf.zeros(len(rows), tf.int32), chances)
        logits.assign_sub(2 / len(rows) * tf.convert_to_tensor(tape.gradient(loss, logits)))

    for _ in range(150):
        step()
    assert tf.nn.softmax(logits).numpy() == pytest.approx(expected, abs=0.015)


def test_the_popular_article_stays_on_top():
    shares = 1 / np.arange(1, 301)
    labels = np.random.default_rng(0).choice(300, 20_000, p=shares / shares.sum()).astype(np.int32)
    chances = served_chances(*trained_on(labels))
    assert chances.argmax() == 0
    assert chances[0] == pytest.approx(1 / shares.sum(), rel=0.3)


def test_example_age_serves_the_end_of_the_window_and_survives_export(tmp_path):
    first_share = np.repeat([0.9, 0.1], 10_000)
    labels = (np.random.default_rng(0).random(20_000) > first_share).astype(np.int32)
    towers, examples = trained_on(labels)
    assert served_chances(towers, examples)[0] == pytest.approx(0.1, abs=0.08)

    export_towers(towers, examples, 2, tmp_path)
    for size in (1, 7, 300):
        readers = ReaderInputs(*(rows[:size] for rows in examples.readers))
        exported = TowerModels(tmp_path).reader(readers._asdict())
        np.testing.assert_allclose(exported, towers.reader(*readers), atol=1e-5)


def test_tfrs_imports_with_no_variable_set():
    clean = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    code = "import newsloop.training.ranker as r; "
    code += "r.Ranker(r.RankerSettings(), 0.0, r.Layout())(r.tf.ones((1, 2)))"
    done = subprocess.run([sys.executable, "-c", code], env=clean, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
