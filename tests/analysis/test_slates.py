import json
from itertools import permutations

import numpy as np
import pytest
from typer.testing import CliRunner

from newsloop.cli import app
from newsloop.evaluation import slates
from newsloop.evaluation.intervals import clustered_mean
from newsloop.evaluation.off_policy import Predictions
from newsloop.evaluation.sequential import anytime_interval, anytime_lower_bound

PAIRS = np.array(list(permutations(range(4), 2)))
LOGGER, TARGET = np.array([0.4, 0.3, 0.2, 0.1]), np.array([0.1, 0.2, 0.3, 0.4])
APPEAL = np.array([0.1, 0.2, 0.4, 0.7])


def conditional(weights):
    """For each ordered pair, the chance of each of its items given those above."""
    return np.column_stack(
        [weights[PAIRS[:, 0]], weights[PAIRS[:, 1]] / (1 - weights[PAIRS[:, 0]])]
    )


def marginal(weights):
    whole = conditional(weights).prod(axis=1)
    return np.column_stack([np.bincount(slot, whole)[slot] for slot in PAIRS.T])


def rewards_of(interaction):
    first, second = APPEAL[PAIRS].T
    return np.column_stack([first, second * (1 - interaction * first)])


def some_model():
    """Wrong on purpose. Its expectations under the target are right."""
    guess = np.array([0.5, 0.1, 0.9, 0.3])
    first = np.full(len(PAIRS), TARGET @ guess)
    second = (TARGET @ guess - (TARGET * guess)[PAIRS[:, 0]]) / (1 - TARGET[PAIRS[:, 0]])
    return Predictions(guess[PAIRS], np.column_stack([first, second]))


@pytest.mark.parametrize("interaction", [0, 1])
def test_exact_expectations_over_all_ordered_pairs(interaction):
    rewards, ratios = rewards_of(interaction), conditional(TARGET) / conditional(LOGGER)
    chances = conditional(LOGGER).prod(axis=1)
    truth = conditional(TARGET).prod(axis=1) @ rewards.sum(axis=1)
    for scores in (
        slates.whole_list_scores(ratios, rewards),
        slates.cascade_scores(ratios, rewards),
        slates.cascade_scores(ratios, rewards, some_model()),
    ):
        assert chances @ scores == pytest.approx(truth, abs=1e-12)
    by_position = chances @ slates.item_position_scores(
        marginal(TARGET) / marginal(LOGGER), rewards
    )
    assert (abs(by_position - truth) > 0.01) == bool(interaction)


def test_cascade_intervals_cover_the_truth():
    random, rewards, model = np.random.default_rng(0), rewards_of(1), some_model()
    ratios = conditional(TARGET) / conditional(LOGGER)
    truth, covered = conditional(TARGET).prod(axis=1) @ rewards.sum(axis=1), 0
    for _ in range(400):
        rows = random.choice(len(PAIRS), 3000, p=conditional(LOGGER).prod(axis=1))
        readers = random.integers(500, size=3000)
        keenness = random.uniform(0.6, 1.4, 500)[readers, None]
        clicks = random.random((3000, 2)) < rewards[rows] * keenness
        predictions = Predictions(model.logged[rows], model.target[rows])
        found = clustered_mean(slates.cascade_scores(ratios[rows], clicks, predictions), readers)
        covered += found.low <= truth <= found.high
    assert 0.93 <= covered / 400 <= 0.98


def test_anytime_bounds_survive_being_looked_at_after_every_step():
    random, wrong, wrong_if_normal, lows = np.random.default_rng(0), 0, 0, []
    steps = np.arange(1, 2001)
    for _ in range(300):
        second = random.random(2000) < 0.2
        values = np.where(second, 4, 0.25) * (random.random(2000) < np.where(second, 0.6, 0.3))
        lows.append(anytime_lower_bound(values))
        means = values.cumsum() / steps
        errors = np.sqrt((np.square(values).cumsum() / steps - means**2).clip(0) / steps)
        wrong_if_normal += (means - 1.645 * errors)[30:].max() > 0.54
        looks = (anytime_interval(means[n] - 0.54, errors[n], n + 1) for n in range(99, 2000, 10))
        wrong += any(look.excludes_zero() for look in looks)
    assert np.mean(np.array(lows) > 0.54) <= 0.05
    assert np.median(lows) > 0.4
    assert wrong / 300 <= 0.05
    assert wrong_if_normal / 300 > 0.15


def test_lists_and_replay_from_the_command(tmp_path):
    rows = ["a,2,1,0.5,1", "a,1,1,0.5,1", "b,1,0,0.5,0", "b,2,1,0.5,1"]
    header = "request_id,position,reward,propensity,target_propensity"
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]))

    def values(*options):
        result = CliRunner().invoke(app, ["ope", str(tmp_path / "log.csv"), "--json", *options])
        report = json.loads(result.stdout)
        return {
            name: e["value"] for name, e in report.items() if isinstance(e, dict) and "low" in e
        }

    found = values("--lists", "conditional", "--anytime")
    assert [found[n] for n in ("whole_list_ips", "cascade_ips", "replay", "anytime_ips")] == [
        4,
        3,
        1,
        1.5,
    ]
    assert values("--lists", "marginal")["item_position"] == 3
