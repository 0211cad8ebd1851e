import shutil

import numpy as np
import onnx
import polars as pl
import pytest
from scipy.sparse import csr_matrix

from newsloop.config import Settings
from newsloop.evaluation.budget_lists import compare_agents
from newsloop.features.towers import READER_TOKENS, Vocabulary
from newsloop.recommender.composition import by_rank
from newsloop.releases import files, perturbation
from newsloop.training.autoencoder import multinomial_loss
from newsloop.training.backend import tf
from newsloop.training.dqn import Dueling, double_q
from newsloop.training.linear import ease_weights
from newsloop.training.reinforce import Reinforce, reinforce_loss
from newsloop.training.rewards import activeness

RISING = np.arange(1.0, 11)


def learned_policy(rewards, beta, *, correct=True, cap=np.inf, top_k=1):
    """Follow the expected gradient with ten actions and no state."""
    logits, beta = tf.Variable(tf.zeros(10, tf.float64)), tf.constant(beta, tf.float64)

    @tf.function
    def ascend():
        for _ in tf.range(20_000):
            with tf.GradientTape() as tape:
                log_pi = tf.nn.log_softmax(logits)
                loss = reinforce_loss(log_pi, beta if correct else None, beta * rewards, cap, top_k)
            logits.assign_sub(0.1 * tape.gradient(loss, logits))

    ascend()
    return tf.nn.softmax(logits).numpy()


def test_only_the_corrected_learner_finds_the_best_action():
    beta = (11 - RISING) / 55
    assert learned_policy(RISING, beta, correct=False) == pytest.approx(
        RISING * (11 - RISING) / 220, abs=1e-3
    )
    assert learned_policy(RISING, beta)[-1] > 0.99
    assert learned_policy(RISING, beta, cap=np.exp(3))[-2:] == pytest.approx(
        [0.594, 0.406], abs=0.005
    )


def test_top_k_keeps_the_second_best():
    rewards, uniform = np.array([10, 9, *[1.0] * 8]), np.full(10, 0.1)
    assert learned_policy(rewards, uniform)[0] > 0.99
    pi = learned_policy(rewards, uniform, top_k=2)
    assert pi[:2] == pytest.approx([10 / 19, 9 / 19], abs=0.005)
    assert rewards @ (1 - (1 - pi) ** 2) == pytest.approx(14.26, abs=0.02)


def test_the_behaviour_head_sends_no_gradient_into_the_state():
    vocabulary, settings = Vocabulary(articles=["a", "b"], topics=[], has_content=False), Settings()
    policy, numbers = (
        Reinforce(vocabulary, settings.retrieval, settings.reinforce),
        tf.constant([1, 2]),
    )
    batch = {
        "articles": {"number": numbers},
        "labels": [0],
        "sampling_probability": [1.0, 1.0],
        "weight": 1.0,
        "returns": tf.ones(1),
    }
    policy.identity.table.assign(tf.random.normal(policy.identity.table.shape))
    with tf.GradientTape() as tape:
        state = policy.reader(
            tf.ones((1, 50), tf.int32), tf.ones((1, READER_TOKENS), tf.int32), tf.ones((1, 4))
        )
        loss, _ = policy.behaviour_loss(state, policy.article(numbers, None, None), batch)
    into_cell, into_head = tape.gradient(loss, [policy.cell.weights, policy.behaviour_reader.bias])
    assert into_cell == [None] * 3
    assert np.abs(into_head).sum() > 0


def test_activeness_decays_and_rises_on_return():
    visits = pl.DataFrame({"reader": ["gone", "back", "back"], "time": [0.0, 0, 86_400]})
    assert activeness(visits, visits[:2]) == pytest.approx(
        np.array([[0.5, 0.1773], [0.5, 0.4973]]), abs=1e-4
    )


def test_the_double_dqn_target():
    assert 1 + 0.4 * float(
        double_q(tf.constant([1.0, 2]), tf.constant([5.0, 3]), [0, 0])[0]
    ) == pytest.approx(2.2)


def test_swapping_the_candidate_leaves_the_value_unchanged():
    network, rows = (
        Dueling([0, 1], [8]),
        tf.constant([[0.2, 0.4, 0.9], [0.2, 0.4, 0.1], [0.7, 0.4, 0.1]]),
    )
    network.value(rows), network.log_advantage(rows, rows[:, :2])
    network.set_weights(
        [np.random.default_rng(0).normal(size=w.shape) for w in network.get_weights()]
    )
    same, swapped, other_reader = network.value(rows).numpy()
    assert same == swapped != other_reader


def test_interleaving_chances():
    assert by_rank(np.array([3.0, 2, 1]), np.ones(3, bool)) == pytest.approx(
        [0.861, 0.108, 0.032], abs=1e-3
    )


def test_a_win_moves_a_twentieth_of_the_way(trained_once, tmp_path):
    folder = shutil.copytree(trained_once.artifacts / "dqn", tmp_path / "dqn")

    def weights(name):
        tensors = onnx.load(folder / name).graph.initializer
        return np.concatenate([onnx.numpy_helper.to_array(tensor).ravel() for tensor in tensors])

    start = weights(files.ADVANTAGE)
    shutil.copy(folder / files.ADVANTAGE, folder / files.PERTURBED)
    perturbation.step_towards_rival(folder)
    np.testing.assert_array_equal(weights(files.ADVANTAGE), start)
    perturbation.perturb(folder, np.random.default_rng(0))
    rival = weights(files.PERTURBED)
    assert 0.09 < np.abs(rival[start != 0] / start[start != 0] - 1).max() < 0.1001
    perturbation.step_towards_rival(folder)
    np.testing.assert_allclose(weights(files.ADVANTAGE), 0.95 * start + 0.05 * rival, atol=1e-6)


def test_multinomial_loss_and_ease():
    assert float(multinomial_loss(tf.zeros((1, 4)), [[1.0, 1, 1, 0]])) == pytest.approx(
        3 * np.log(4)
    )
    reads = csr_matrix([[1, 1, 0], [1, 1, 1], [0, 1, 1], [1, 0, 0]])
    assert ease_weights(reads, 1) == pytest.approx(
        np.array([[0, 4 / 11, 0], [0.5, 0, 0.5], [0, 6 / 11, 0]])
    )


@pytest.mark.parametrize(
    ("budget", "random", "size", "by_relevance", "best"),
    [(150, 0.17, 3.0, 0.825, 0.889), (300, 0.3, 5.9, 0.905, 0.915), (500, 0.39, 8.2, 0.922, 0.924)],
)
def test_the_time_budget_baselines(budget, random, size, by_relevance, best):
    report = compare_agents({}, budget, 2000, 0)
    rates = [report[name]["play_rate"].value for name in ("random", "sorted", "knapsack")]
    assert rates == pytest.approx([random, by_relevance, best], abs=0.015)
    assert report["random"]["size"].value == pytest.approx(size, abs=0.2)
