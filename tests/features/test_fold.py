import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import Tables
from newsloop.features import ranking, snapshot
from newsloop.features.boards import move_on
from newsloop.features.layout import DAY, HOUR, PLACE
from newsloop.features.quantiles import LOWEST, Quantiles
from newsloop.features.questions import Questions
from newsloop.features.replay import Replay, observe
from newsloop.features.state import FeatureState
from tests.support import T0, configure, event, tables

LIMITS = MemorySettings()
ARTICLES = list("abcd")
logs = st.lists(
    st.builds(
        event,
        st.integers(0, 40).map(lambda step: step**3.7),
        st.sampled_from(["ann", "bo", None]),
        st.sampled_from(ARTICLES),
        st.sampled_from(["impression", "click", "click", "like", "dislike"]),
        dwell_seconds=st.none() | st.floats(0, 500),
        device=st.sampled_from(["phone", None]),
    ),
    min_size=1,
    max_size=40,
)


def features(state, seconds, reader="ann", articles=ARTICLES):
    state.advance(T0 + seconds)
    rows = np.array([state.articles.get(item, 0) for item in articles], np.int32)
    moment = state.moment(T0 + seconds, reader, "phone", None)
    return ranking.candidate_features(state.store, moment, rows, np.zeros(len(rows), "f4"), True)


def replayed(events, seconds, items=()):
    replay = Replay(tables(events, items), LIMITS)
    next(replay.stops(np.array([T0 + seconds])))
    return features(replay.state, seconds)


def feature(events, seconds, name, items=()):
    return replayed(events, seconds, items)[:, ranking.NAMES.index(name)]


@given(logs, logs, st.integers(1, 40))
def test_later_events_never_change_earlier_features(log, other, step):
    cut = step**3.7
    past = [event(-1, "cy", "a"), *(e for e in log if e["timestamp"] < T0 + cut)]
    future = [{**e, "timestamp": e["timestamp"] + cut} for e in other]
    np.testing.assert_array_equal(replayed(past, cut), replayed(past + future, cut))


@given(logs, st.integers(1, 5))
def test_the_size_of_batches_changes_no_feature(log, rows):
    expected = replayed(log, 41**3.7)
    with mock.patch("newsloop.data.schema.BATCH_ROWS", rows):
        np.testing.assert_allclose(replayed(log, 41**3.7), expected, rtol=1e-5)


def test_a_long_log_holds_whole_readers_and_still_counts_everyone(blank):
    whole = tables([event(n, f"reader {n % 200}", ARTICLES[n % 3]) for n in range(1000)])
    whole.write(blank.validated)
    held = Tables.of(configure(blank.root, memory={"events": 250}))
    assert 150 < len(held.events) < 350
    assert set(held.events["user_id"].value_counts()["count"]) == {5}
    found, expected = (features(Replay(t, LIMITS).finish(), 1000) for t in (held, whole))
    np.testing.assert_array_equal(found, expected)


@given(logs)
def test_events_one_by_one_give_the_features_of_a_bulk_import(log):
    live = FeatureState()
    for row in tables(log).events.iter_rows(named=True):
        observe(live, [{**row, "timestamp": row["timestamp"].timestamp()}], LIMITS)
    end = 41**3.7
    np.testing.assert_array_equal(features(live, end), replayed(log, end))


@given(logs, st.randoms())
def test_counters_ignore_the_order_of_arrival(log, random):
    shuffled = FeatureState()
    observe(shuffled, random.sample(log, len(log)), LIMITS)
    counters = [ranking.NAMES.index(n) for n in ("click_share_24h", "total_clicks", "times_shown")]
    end = 41**3.7
    expected = replayed(log, end)[:, counters]
    np.testing.assert_allclose(features(shuffled, end)[:, counters], expected, rtol=1e-4)


def test_a_click_is_worth_one_over_e_after_its_window():
    clicks = feature([event(0, "ann", "a")], HOUR, "reader_clicks_1h")
    assert clicks[0] == pytest.approx(1 / math.e)


def test_an_old_log_does_not_decay_to_nothing():
    log = [event(0, "ann", "a")]
    assert feature(log, 900 * DAY, "reader_clicks_1h")[0] == pytest.approx(1 / math.e)


def test_a_page_does_not_see_clicks_that_carry_its_own_timestamp():
    log = [event(0, "bo", "b"), event(50, "ann", "a", "impression"), event(50, "ann", "a")]
    assert feature(log, 50, "total_clicks").tolist() == [0, 1, 0, 0]
    assert feature(log, 50.001, "total_clicks").tolist() == [1, 1, 0, 0]


def test_reading_time_shows_only_once_it_has_passed_and_missing_is_not_zero():
    log = [event(0, "bo", "a", dwell_seconds=100), event(1, "cy", "b")]
    assert np.isnan(feature(log, 99, "dwell")).all()
    assert feature(log, 101, "dwell")[:2] == pytest.approx([math.log(101), math.nan], nan_ok=True)


def test_a_click_with_no_impression_does_not_raise_the_click_rate():
    shown = [event(0, "bo", item, "impression") for item in "abc"]
    rates = feature([*shown, event(5, "bo", "a"), event(5, "cy", "b")], 9, "click_rate_1h")
    assert rates[0] > rates[1] == rates[2]


def test_topic_interest_follows_what_the_reader_read():
    items = [{"item_id": i, "topics": [t]} for i, t in zip("abc", ("x", "x", "y"), strict=True)]
    interest = feature([event(0, "ann", "a")], 1, "topic_interest_1y", items)
    assert interest[1:] == pytest.approx([0.5, 0, math.nan], abs=1e-4, nan_ok=True)


def test_state_stays_bounded_over_a_year():
    state, limits = FeatureState(), MemorySettings(readers=200, articles=100, pairs=3000)
    for day in range(365):
        log = [event(day * DAY + n, f"{day}-{n % 30}", f"{day}-{n % 7}") for n in range(60)]
        observe(state, log, limits)
    assert len(state.readers) <= 230
    assert len(state.articles) <= 107
    assert len(state.store.pairs) <= 16_384
    table = features(state, 365 * DAY, "364-0", ["364-0", "0-0"])
    assert table[:, ranking.NAMES.index("total_clicks")].tolist() == [9, 0]
    assert table[:, ranking.NAMES.index("times_read")].tolist() == [1, 0]


def test_a_snapshot_and_its_tail_equal_one_fold(tmp_path):
    log = [event(n * 999, "ann", "abcd"[n % 4], dwell_seconds=2000) for n in range(20)]
    state = FeatureState()
    observe(state, log[:10], LIMITS)
    snapshot.write(tmp_path / "s.npz", snapshot.freeze(state, snapshot.Origin()))
    restored, _ = snapshot.read(tmp_path / "s.npz")
    observe(restored, log[10:], LIMITS)
    np.testing.assert_array_equal(features(restored, 20_000), replayed(log, 20_000))


def test_a_click_is_asked_for_before_the_page_that_showed_it():
    log = [event(0, "ann", "a", "impression"), event(9, "ann", "a"), event(60, "ann", "b")]
    asked = Questions(tables([*log, event(70, "ann", "a", "read", dwell_seconds=33)]).events)
    assert (asked.clicks["time"] - T0).to_list() == pytest.approx([0, 9.001])
    assert asked.pages["dwell_seconds"].to_list() == [[33]]


def test_quantiles_give_a_values_place_and_set_unknown_apart():
    table = np.zeros((1001, len(ranking.NAMES)), np.float32)
    table[:, 0] = np.linspace(0, 10, 1001) ** 3
    quantiles = Quantiles.learn(table, ranking.NAMES)
    table[:4, 0] = [-5, 125, 1e9, np.nan]
    expected = [LOWEST, (1 + LOWEST) / 2, 1, 0]
    assert quantiles.normalise(table[:4])[:, 0] == pytest.approx(expected, abs=1e-3)


def test_a_bot_cannot_set_the_trend():
    log = [event(n / 100, "bot", "a") for n in range(5000)] + [
        event(1, str(n), "b") for n in range(20)
    ]
    assert feature(log, 60, "total_clicks").tolist() == [10, 20, 0, 0]
    assert len(Questions(tables(log).events).clicks) == 30


@given(st.lists(st.tuples(st.integers(1, 4), st.floats(-9, 9)), min_size=1))
def test_a_board_keeps_each_articles_last_score_in_order(moves):
    board = np.zeros(4, PLACE)
    for article, score in moves:
        move_on(board, article, score)
    listed = board[board["article"] > 0]
    assert dict(listed.tolist()) == dict(moves)
    assert board["score"][: len(listed)].tolist() == sorted(dict(moves).values(), reverse=True)
