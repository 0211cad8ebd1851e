import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from newsloop.data.schema import Tables, in_seconds
from newsloop.features.questions import Split
from newsloop.features.ranking import NAMES
from newsloop.features.replay import Replay
from newsloop.recommender.candidates import SITE, Candidates
from newsloop.recommender.messages import Request
from newsloop.recommender.scorers import Personalised
from newsloop.releases.models import load_release
from newsloop.releases.registry import Registry
from newsloop.serving.service import Service
from newsloop.training.list_examples import _thinned
from newsloop.training.ranker import click_loss, reading_time_loss
from newsloop.training.rewards import reading_times
from tests.support import run_stage


@pytest.mark.parametrize(
    ("loss", "worth", "odds"), [(reading_time_loss, 100, 20), (click_loss, 1, 0.25)]
)
def test_the_heads_learn_reading_time_per_impression_and_the_odds_of_a_click(loss, worth, odds):
    labels = np.array([worth, 0.0, 0, 0, 0])
    best = minimize_scalar(lambda logit: float(loss(np.full(5, logit), labels, np.ones(5))))
    assert np.exp(best.x) == pytest.approx(odds, rel=1e-4)


def test_unknown_reading_time_is_the_mean_and_opinions_count():
    clicked, dwell = np.array([1.0, 1, 1, 1, 0]), np.array([10, 30, 30, np.nan, np.nan])
    worth = reading_times(clicked, dwell, np.array([0, 1, -1, 0, 0]))
    assert worth == pytest.approx([3 / 7, 18 / 7, 0, 1, 0])


def test_the_server_gives_the_features_and_scores_of_training(trained):
    """The server starts from the first part of the log, and is sent the next over its API."""
    whole, registry = Tables.of(trained), Registry(trained)
    release = load_release(registry, registry.pointer().live)
    cut = Split.load(trained.artifacts / "features").holdout_start
    events = in_seconds(whole.events)
    Tables(whole.events.filter(events["timestamp"] < cut), whole.items, whole.users).write(
        trained.validated
    )
    run_stage("warm", trained)
    (trained.state / "snapshots").rename(trained.state / "old")
    service, time = Service(trained), cut + 7200
    later = events.filter(events["timestamp"].is_between(cut, time, closed="left")).to_dicts()
    assert service.intake.add_events(later)["accepted"] == len(later) > 100

    reader, offered = later[-1]["user_id"], list({row["item_id"]: 0 for row in later})
    request = Request(user_id=reader, timestamp=time, candidates=offered, explore=False)
    decision = service.recommend(request)
    replay = Replay(whole, trained.settings.memory)
    next(replay.stops(np.array([time])))
    sides = []
    for state in (service.state, replay.state):
        asked = state.moment(time, reader, None, None), Candidates.named(state, offered, SITE)
        sides.append((Personalised(state, release), asked))
    np.testing.assert_array_equal(*(side.features(*asked, given=True) for side, asked in sides))
    np.testing.assert_array_equal(
        decision.logits, sides[1][0].scores(*sides[1][1], given=True).logits
    )


def test_thinning_keeps_the_click_and_weighs_the_rest_to_their_number():
    features = np.random.default_rng(0).random((100, len(NAMES)), np.float32) ** 4
    outcomes = np.zeros((100, 4), np.float32)
    outcomes[7, 0] = 1
    lists = [_thinned(features, outcomes, 20, 0, number) for number in range(2000)]
    assert all(kept[:, 0].sum() == 1 for _, kept, _ in lists)
    assert np.mean([len(weights) for *_, weights in lists]) == pytest.approx(20.8, abs=0.4)
    assert np.mean([weights.sum() for *_, weights in lists]) == pytest.approx(100, abs=1.5)
