import json
from collections import Counter

import numpy as np
import pytest

from benchmarks.bandits import regrets
from newsloop.api import Newsloop
from newsloop.evaluation.variant_policies import Exposure, compare_policies
from newsloop.features.contests import CONTEXT_WIDTH
from newsloop.features.history import Snapshots
from newsloop.recommender import thompson
from newsloop.recommender.variants import Chooser
from newsloop.serving.service import Service
from newsloop.simulator.sites import HttpSite
from newsloop.simulator.world import TICKS_A_DAY, World
from tests.support import T0, blank_workspace, configure, event, run_stage, run_stages, shared

ARTICLE = {"item_id": "a", "variants": ["plain", "bold"], "published_at": T0}


@pytest.mark.parametrize(
    ("swap", "expected"), [(0, (5.5, 5.5, 5.5)), (0.25, (9, 3.4, 2.9)), (0.8, (8, 1490, 2.7))]
)
def test_regret_under_non_compliance(swap, expected):
    compliance, means = np.array([[1 - swap, swap], [swap, 1 - swap]]), np.array([0.75, 0.25])
    found = [regrets(s, compliance, means, 5000, 200).mean() for s in ("ts", "ts_check", "ts_obs")]
    assert found == pytest.approx(expected, rel=0.25)


def test_ts_lat_equals_ts_obs_when_nothing_is_hidden():
    counts = np.random.default_rng(0).integers(9, size=(3, 4, 2)).astype(float)
    counts[:, -1] = 0
    draws = [
        thompson.sampled_worth(s, counts, np.random.default_rng(1)) for s in ("ts_lat", "ts_obs")
    ]
    np.testing.assert_array_equal(*draws)


def test_the_chance_of_being_best_is_that_of_normal_draws():
    means, errors = np.array([0.1, 0.15, 0.12]), np.array([0.05, 0.02, 0.03])
    wins = np.random.default_rng(0).normal(means, errors, (200_000, 3)).argmax(axis=1)
    assert thompson.chances_of_best(means, errors) == pytest.approx(
        np.bincount(wins) / 200_000, abs=0.01
    )


def test_replay_and_its_companions_on_two_segments():
    random, rates, rows = np.random.default_rng(0), [[0.3, 0.1], [0.1, 0.2]], []
    for reader in range(40_000):
        (arm, segment), context = random.integers(2, size=2), np.zeros(CONTEXT_WIDTH)
        context[[0, 1 + segment]] = 1
        rows.append(
            Exposure("", 2, arm, 0.5, context, str(reader), random.random() < rates[arm][segment])
        )
    values = compare_policies(rows, 0)
    for estimator in ("replay", "snips", "dr"):
        found = [getattr(value, estimator).value for value in values.values()]
        assert found == pytest.approx([0.175, 0.2, 0.25], abs=0.01)


def variant(site, reader, **fields):
    return site.recommend(reader, candidates=["a"], **fields)["items"][0]["variant"]


def test_a_reader_keeps_their_variant_and_propensities_are_exact(blank):
    with Newsloop(blank.root) as site, Newsloop(blank.root) as other_worker:
        site.publish([ARTICLE])
        assert variant(site, None, explore=False) == {"variant_id": "plain", "propensity": 1}
        site.report(
            [
                event(1, f"r{n}", "a", "impression", variant_id=ARTICLE["variants"][n % 2])
                for n in range(40)
            ]
        )
        site.report([event(2, f"r{n}", "a") for n in (0, 1, 3)])
        first = [variant(site, f"new{n}") for n in range(1500)]
        for (_, chance), times in Counter(tuple(each.values()) for each in first).items():
            assert times / 1500 == pytest.approx(chance, abs=0.04)
        again = [variant(other_worker, f"new{n}")["variant_id"] for n in range(50)]
        assert again == [each["variant_id"] for each in first[:50]]
        assert variant(site, None, explore=False)["variant_id"] == "bold"


def test_takes_count_readers_skip_abandoned_clicks_and_survive_a_rebuild(blank):
    with Newsloop(blank.root) as site:
        site.publish([ARTICLE])
        for reader in ("twice", "bounced", "overridden", "unknown"):
            variant(site, reader, explore=False)
        site.report(
            [
                *(event(at, "twice", "a", "impression", variant_id="plain") for at in (1, 50)),
                *(event(at, "twice", "a") for at in (2, 51)),
                event(1, "bounced", "a", "impression", variant_id="plain"),
                event(2, "bounced", "a"),
                event(4, "bounced", "a", "read", dwell_seconds=2),
                event(1, "overridden", "a", "impression", variant_id="bold"),
                event(1, "unknown", "a", "impression"),
                event(2, "unknown", "a"),
            ]
        )
    expected = [[[1, 1], [1, 0], [0, 1]], [[0, 0]] * 3]
    assert Service(blank).state.contests["a"].counts.tolist() == expected
    configure(blank.root, simulator={"readers": 5, "days": 1})
    run_stages(configure(blank.root), last="validate")
    run_stage("warm", blank)
    Snapshots(blank).adopt()
    assert Snapshots(blank).load()[0].contests["a"].counts.tolist() == expected


@pytest.mark.slow
def test_contextual_beats_best_single_which_beats_random_through_the_api(tmp_path, connect):
    simulator = {
        "readers": 3000,
        "variant_taste": 1,
        "days": 1,
        "articles_per_day": 2,
        "page_size": 4,
    }
    simulator |= {"variants_per_article": 3, "click_logit": 0, "lifetime_hours": 200}
    found = {}
    for sampler in ("ts", "contextual"):
        workspace = blank_workspace(
            tmp_path / sampler, simulator=simulator, variants={"sampler": sampler}
        )
        world, seen, appeals = World(workspace.settings.simulator, 0), set(), []
        client = connect(workspace)
        client.service._chooser = Chooser(sampler, seed=0)
        client.service.lineup.live.random = np.random.default_rng(0)
        for step in world.run(HttpSite(client), TICKS_A_DAY):
            for reader, page, variants in zip(step.readers, step.pages, step.variants, strict=True):
                truth = world.newsroom.variant_appeal[page, :, world.audience.device[reader]]
                if reader not in seen:
                    appeals.append([truth.mean(), truth[np.arange(len(page)), variants].mean()])
                seen.add(reader)
        found["random"], found[sampler] = np.mean(appeals[len(appeals) // 2 :], axis=0)
    assert found["contextual"] > found["ts"] > found["random"]

    run_stages(configure(workspace.root, simulator={"readers": 1}), last="validate")
    run_stage("variants", workspace)
    values = json.loads((workspace.reports / "variants.json").read_text())["policies"]
    assert values["contextual"]["dr"]["value"] > values["random"]["dr"]["value"]


@pytest.mark.parametrize("logger", ["random", "bts"])
def test_the_open_bandit_logs_run_through_the_stage(blank, logger):
    workspace = configure(
        blank.root, data={"events": str(shared(f"obd/{logger}/all")), "format": "obd"}
    )
    run_stages(workspace, last="validate")
    run_stage("variants", workspace)
    report = json.loads((workspace.reports / "variants.json").read_text())
    uniform = report["policies"]["random"]["snips"]
    assert report["exposures"] > 9900
    assert uniform["low"] < 0.0038 < uniform["high"]
