"""What every policy must do, whatever it has learned."""

import json
import shutil

import numpy as np
import pytest

from newsloop.config.pipeline import MemorySettings
from newsloop.features.replay import observe
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Request
from newsloop.recommender.rules import NewRule, Rule
from newsloop.releases.models import Release
from newsloop.releases.recipe import release_id
from newsloop.releases.registry import Registry
from newsloop.rollout.minor_updates import minor_update
from newsloop.serving.service import Service
from newsloop.workspace import Workspace
from tests.support import configure, run_stage, train

POLICIES = ("trending", "supervised", "dqn", "reinforce")


@pytest.fixture(scope="module")
def everything(trained_once, tmp_path_factory):
    workspace = configure(
        shutil.copytree(trained_once.root, tmp_path_factory.mktemp("contract") / "w"),
        dqn={"explore": True},
        reinforce={"enabled": True, "alone": True},
        budget={"enabled": True, "rounds": 10},
        autoencoder={"enabled": True, "epochs": 3, "nominations": 5},
        evaluation={"max_questions": 100},
    )
    for stage in ("dqn", "reinforce", "budget", "autoencoder"):
        run_stage(stage, workspace)
    train(workspace, first="package")
    return workspace


@pytest.fixture(params=POLICIES)
def ask(request, everything):
    folder, state = everything.artifacts / "candidates" / request.param, Service(everything).state

    def answer(*rules, fresh=False, **fields):
        if fresh or not hasattr(answer, "policy"):
            answer.policy = Recommender(state, Release(folder) if folder.exists() else None, seed=0)
        decision = answer.policy.recommend(
            Request(**fields), [Rule(1, NewRule(**r)) for r in rules]
        )
        assert decision.fallback is None
        return decision

    answer.state = state
    return answer


def ids(decision):
    return [item["item_id"] for item in decision.items]


@pytest.mark.parametrize("reader", ["reader-1", "a stranger", None])
def test_any_reader_gets_a_full_list_of_any_length(ask, reader):
    for k in (1, 10, 150):
        decision = ask(user_id=reader, k=k)
        assert len(set(ids(decision))) == k
        assert all(0 < item["propensity"] <= 1 for item in decision.items)


def test_unknown_and_empty_candidates(ask):
    assert sorted(ids(ask(user_id="reader-1", candidates=["x", "article-9"]))) == ["article-9", "x"]
    assert ids(ask(user_id="reader-1", candidates=[])) == []


def test_a_reloaded_release_gives_the_same_list(ask):
    first, second = (
        ask(fresh=True, user_id="reader-1", timestamp=1e9, explore=False).items for _ in range(2)
    )
    assert first == second


def test_rules_and_time_budgets_hold(ask):
    best = ids(ask(user_id="reader-1", explore=False))[0]
    assert best not in ids(ask({"action": "block", "item_id": best}, user_id="reader-1", k=150))
    rows = [
        ask.state.articles[item] for item in ids(ask(user_id="reader-1", time_budget_seconds=300))
    ]
    assert 0 < ask.state.store.articles["read_seconds"][rows].sum() <= 300


def test_articles_newer_than_training_are_nominated(ask):
    ask(user_id="reader-1")
    topics = ("food", "crime", "world", "health", "science", "football")
    items = [{"item_id": t, "title": f"Inside the {t}", "topics": [t]} for t in topics]
    ask.state.describe(items, live=True)
    assert any(set(topics) & set(ask(user_id=f"reader-{n}", k=60).candidates) for n in range(50))


def test_a_breaking_story_with_no_description_is_nominated(ask):
    click = {"event": "click", "item_id": "breaking", "timestamp": ask.state.clock}
    observe(ask.state, [click | {"user_id": f"new-{n}"} for n in range(300)], MemorySettings())
    assert all("breaking" in ask(user_id=f"reader-{n}").candidates for n in range(10))


def test_each_candidate_faced_the_gate_and_no_long_term_one_skips_the_canary(everything):
    verdicts = {
        j["policy"]: j["verdict"]
        for j in json.loads((everything.reports / "gate.json").read_text())["judgements"]
    }
    assert set(verdicts) == set(POLICIES[1:])
    assert "promote" not in (verdicts["dqn"], verdicts["reinforce"])


def test_the_budget_agent_nears_the_knapsack_optimum(everything):
    reports = json.loads((everything.artifacts / "budget/training.json").read_text())["comparison"]
    for report in reports.values():
        assert (
            report["agent"]["play_rate"]["value"] >= 0.97 * report["knapsack"]["play_rate"]["value"]
        )
    assert reports["simulated budget 150"]["agent"]["play_rate_gain"]["low"] > 0


def test_a_minor_update_goes_live_through_the_registry_and_can_be_rolled_back(everything, tmp_path):
    workspace = Workspace(shutil.copytree(everything.root, tmp_path / "w"))
    registry, dqn = Registry(workspace), release_id(workspace.artifacts / "candidates/dqn")
    registry.promote(dqn, by="test", reason="")
    service = Service(workspace)
    assert "Waiting" in minor_update(workspace)
    credits, now = [], service.state.clock
    for reader in range(100):
        decision = service.recommend(Request(user_id=f"reader-{reader}", timestamp=now))
        credits += decision.credits
        item = decision.items[np.argmax(decision.credits)]["item_id"]
        service.intake.add_events(
            [{"item_id": item, "timestamp": now, "request_id": decision.request_id}]
        )
    assert np.mean(credits) == pytest.approx(0.5, abs=0.03)
    minor_update(workspace)
    updated = service.recommend(Request()).release
    networks = {
        (workspace.releases / name / "advantage.onnx").read_bytes() for name in (dqn, updated)
    }
    assert len(networks) == 2
    assert registry.rollback(by="test", reason="") == dqn
