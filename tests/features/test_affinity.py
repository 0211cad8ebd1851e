import numpy as np
import pytest

from newsloop.config.pipeline import MemorySettings, NominatorSettings
from newsloop.features import ranking
from newsloop.features.forgetting import trim
from newsloop.features.replay import Replay
from newsloop.recommender.nominators import nominate
from tests.support import T0, event, tables

SPORT, ARTS = ([f"{desk} {n}" for n in range(20)] for desk in ("sport", "arts"))


def two_camps():
    """Even readers keep to sport, and odd ones to the arts. All is equally popular."""
    random = np.random.default_rng(0)
    return [
        event(10 * reader + place, str(reader), str(item))
        for reader in range(600)
        for place, item in enumerate(random.choice((SPORT, ARTS)[reader % 2], 5, replace=False))
    ]


def folded(log):
    return Replay(tables(log), MemorySettings()).finish()


def affinities(state, articles, reader=None, region=None):
    rows = np.array([state.articles.get(item, 0) for item in articles], np.int32)
    moment, scores = state.moment(state.clock, reader, None, region), np.zeros(len(rows), "f4")
    table = ranking.candidate_features(state.store, moment, rows, scores, False)
    return table[:, ranking.NAMES.index("whole_affinity")]


def test_one_click_places_a_reader_in_their_camp():
    state = folded([*two_camps(), event(7000, "new", SPORT[0])])
    assert affinities(state, SPORT[1:], "new").min() > affinities(state, ARTS, "new").max()


def test_affinity_is_the_log_of_how_much_more_a_group_chooses_an_article():
    random = np.random.default_rng(0)
    # Everyone picks `local` half the time: the north four times in five, the south once.
    log = [
        event(n, str(n), "local" if random.random() < share else "world", region=region)
        for n in range(20_000)
        for region, share in [[("north", 0.8), ("south", 0.2)][n % 2]]
    ]
    replay = Replay(tables(log), MemorySettings())
    local, world = np.mean(
        [
            affinities(replay.state, ["local", "world"], region="north")
            for _ in replay.stops(T0 + np.arange(5000, 20_000, 50))
        ],
        axis=0,
    )
    assert local - world == pytest.approx(np.log(0.8 / 0.2), abs=0.15)


def test_a_new_article_finds_its_readers_within_a_few_clicks():
    fans = [event(7000 + n, str(2 * n), "breaking") for n in range(5)]
    state = folded([*two_camps(), *fans])
    fan, other = (affinities(state, ["breaking"], reader)[0] for reader in ("100", "101"))
    assert fan > other + 1


def test_the_nominator_offers_the_unread_articles_of_the_readers_camp():
    state = folded([*two_camps(), event(7000, "new", ARTS[0])])
    quotas = NominatorSettings(towers=0, trending=0, affinity=15, followers=0, newest=0)
    moment = state.moment(state.clock, "new", None, None)
    offered = nominate(state, moment, np.zeros(0, np.int32), quotas, 0).ids
    assert len(offered) == 15
    assert set(offered) < set(ARTS[1:])


def test_forgetting_other_articles_keeps_what_was_learned():
    stale = [event(n - 100, None, f"old {n}") for n in range(50)]
    state = folded([*stale, *two_camps()])
    before = affinities(state, SPORT + ARTS, "598")
    trim(state, MemorySettings(articles=50))
    assert len(state.articles) == 40
    np.testing.assert_array_equal(affinities(state, SPORT + ARTS, "598"), before)
