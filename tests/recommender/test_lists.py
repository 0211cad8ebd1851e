from collections import Counter, defaultdict

import numpy as np
import pytest

from newsloop.config.live import ListSettings
from newsloop.config.pipeline import MemorySettings
from newsloop.evaluation.logged_lists import _unsupported
from newsloop.features.replay import observe
from newsloop.features.state import FeatureState
from newsloop.recommender import search_index
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Request
from newsloop.recommender.rules import NewRule, Rule
from tests.support import T0, event

TOPICS = dict(zip("abcdefgh", ["sport"] * 4 + ["money"] * 2 + ["art"] * 2, strict=True))


def site(clicks=(50, 30, 20, 15, 10, 8, 6, 4), **settings):
    """Articles a to h, trending in that order."""
    state = FeatureState()
    items = [
        {"item_id": item, "topics": [topic], "section": topic, "title": f"{topic} story{item}"}
        for item, topic in list(TOPICS.items())[: len(clicks)]
    ]
    state.describe([{**item, "read_seconds": 100} for item in items])
    log = [
        event(0, None, i["item_id"]) for i, n in zip(items, clicks, strict=True) for _ in range(n)
    ]
    observe(state, log, MemorySettings())
    return Recommender(state, None, ListSettings(**settings), seed=0)


def numbered(rules):
    return [Rule(number, NewRule(**terms)) for number, terms in enumerate(rules)]


def listed(recommender, *rules, **fields):
    request = Request(**{"k": 4, "timestamp": T0 + 1, "explore": False, **fields})
    return "".join(i["item_id"] for i in recommender.recommend(request, numbered(rules)).items)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "abcd"),
        ([{"action": "pin", "item_id": "h", "position": 2}], "ahbc"),
        ([{"action": "pin", "item_id": "a", "position": 3}], "bcad"),
        ([{"action": "pin", "topic": "Art"}], "gabc"),
        ([{"action": "pin", "item_id": "h"}, {"action": "pin", "item_id": "g"}], "ghab"),
        ([{"action": "block", "topic": "sport"}], "efgh"),
        ([{"action": "pin", "item_id": "a"}, {"action": "block", "item_id": "a"}], "bcde"),
        ([{"action": "block", "item_id": "a", "until": T0}], "abcd"),
        ([{"action": "expire", "item_id": "a", "since": T0}], "bcde"),
        ([{"action": "expire", "item_id": "a", "since": T0 + 9}], "abcd"),
        ([{"action": "boost", "item_id": "e", "factor": 4}], "aebc"),
        ([{"action": "cap", "topic": "sport", "limit": 1}], "aefg"),
        ([{"action": "cap", "limit": 1}], "aeg"),
        ([{"action": "share", "section": "art", "share": 0.5}], "agbh"),
    ],
)
def test_rules(rules, expected):
    assert listed(site(), *rules) == expected


def test_given_candidates_are_all_ranked_unless_blocked_or_expired():
    recommender = site()
    recommender.state.describe([{"item_id": "b", "expires_at": T0}])
    observe(recommender.state, [event(0, "ann", "c")], MemorySettings())
    block = {"action": "block", "item_id": "a"}
    assert listed(recommender, block, user_id="ann", candidates=list("zdcbaz"), k=9) == "cdz"
    assert listed(recommender, block, user_id="ann") == "defg"


def test_an_embargoed_article_waits_for_its_time():
    recommender = site()
    recommender.state.describe([{"item_id": "a", "published_at": T0 + 60}])
    assert listed(recommender) == "bcde"
    assert listed(recommender, timestamp=T0 + 61) == "abcd"


def test_the_diversity_dial_mixes_topics_and_leaves_the_readers_own():
    recommender = site()
    assert {TOPICS[item] for item in listed(recommender, k=3, diversity=0.8)} == {*TOPICS.values()}
    observe(recommender.state, [event(0, "ann", "d")], MemorySettings())
    assert TOPICS[listed(recommender, user_id="ann", diversity=1)[0]] != "sport"


def test_search_and_more_like_this():
    assert listed(site(), query="MONEY") == "ef"
    assert listed(site(), query="money storyf") == "fe"
    assert listed(site(), query="nothing") == ""
    assert listed(site(), similar_to="g", k=1) == "h"


def test_a_time_budget_is_not_overrun():
    assert listed(site(), time_budget_seconds=250) == "ab"


def test_three_items_in_two_slots_have_these_propensities():
    recommender = site((50, 30, 20), exploration=0.5, new_article_chance=0)
    found = {}
    for _ in range(400):
        first, second = recommender.recommend(Request(k=2, timestamp=T0 + 1)).items
        found[first["item_id"] + second["item_id"]] = first["propensity"], second["propensity"]
    # Half on the best, and half in proportion to 0.5, 0.3 and 0.2 among those left.
    expected = {
        "ab": (0.75, 0.8),
        "ac": (0.75, 0.2),
        "ba": (0.15, 6 / 7),
        "bc": (0.15, 1 / 7),
        "ca": (0.1, 0.8125),
        "cb": (0.1, 0.1875),
    }
    assert found == {key: pytest.approx(pair, abs=1e-5) for key, pair in expected.items()}


def test_frequencies_match_propensities_with_rules_and_diversity_on():
    recommender = site(exploration=0.5, exploration_pool=3, new_article_chance=0.1, diversity=0.3)
    rules = numbered(
        [
            {"action": "pin", "item_id": "f", "position": 2},
            {"action": "block", "item_id": "b"},
            {"action": "boost", "item_id": "h"},
            {"action": "cap", "limit": 2},
            {"action": "share", "section": "art", "share": 0.25},
        ]
    )
    reached, claimed = Counter(), defaultdict(set)
    for _ in range(20_000):
        prefix = ""
        reached[prefix] += 1
        for item in recommender.recommend(Request(k=4, timestamp=T0 + 1), rules).items:
            prefix += item["item_id"]
            reached[prefix] += 1
            claimed[prefix].add(item["propensity"])
    assert len(claimed) > 40
    for prefix, (chance,) in claimed.items():
        trials = reached[prefix[:-1]]
        error = np.sqrt(trials * chance * (1 - chance))
        assert abs(reached[prefix] - trials * chance) <= 4 * error + 1, prefix


@pytest.mark.parametrize(
    ("logged_order", "expected"), [("abcdefgh", 0), ("habcgdef", 0.25), ("hgfedcba", 1)]
)
def test_the_share_of_a_list_that_the_log_could_never_have_shown(logged_order, expected):
    """The policy wants abcd, and the log drew each slot from its own best two."""
    sampling = {"diversity": 0, "exploration": 0.1, "pool": 2, "new_article_chance": 0}
    body, page = (
        {"candidates": list(logged_order), "settings": sampling},
        {"logits": -np.arange(8.0)},
    )
    assert _unsupported(site(), page, Request(k=4, timestamp=T0 + 60), [], body) == expected


def test_faiss_finds_what_exact_search_does(monkeypatch):
    monkeypatch.setattr(search_index, "EXACT_LIMIT", 1000)
    state, random = FeatureState(), np.random.default_rng(0)
    state.describe([{"item_id": str(n), "published_at": T0} for n in range(1, 5001)])
    vectors, index = random.normal(size=(5000, 8)).astype("f4"), search_index.SearchIndex(8)
    index.put(np.zeros(5000, np.int32), np.arange(1, 5001), vectors)
    moment, queries = state.moment(T0, None, None, None), random.normal(size=(50, 8)).astype("f4")
    exact = [index.nearest(state.store, moment, query, 10) for query in queries]
    np.testing.assert_array_equal(exact, np.argsort(-queries @ vectors.T)[:, :10] + 1)
    index.maintain()
    index.builder.join()
    found = [index.nearest(state.store, moment, query, 10) for query in queries]
    assert np.mean([np.isin(a, b).mean() for a, b in zip(found, exact, strict=True)]) >= 0.95
