import json
import time

import numpy as np
import polars as pl
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.checks import not_a_server_error

from newsloop.api import Newsloop, NewsloopError
from newsloop.releases.registry import Registry
from newsloop.serving.bodies import MAX_BODY_BYTES
from newsloop.serving.precomputed import write_lists
from newsloop.serving.service import Service
from tests.support import ADMIN_KEY, SITE_KEY, T0, event, run_stages, serving


def ask(client, **fields):
    response = client.post("/v1/recommend", json={"k": 10, "explore": False, **fields})
    assert response.status_code == 200, response.text
    return response.json()


def ids(client, **fields):
    return [item["item_id"] for item in ask(client, **fields)["items"]]


def report(client, *events):
    return client.post("/v1/events", json={"events": events}).json()


def test_an_old_log_gives_full_personal_lists(client, trained):
    answer = ask(client, user_id="reader-1", explain=True)
    assert answer["release"] == Registry(trained).pointer().live != "trending"
    assert [item["propensity"] for item in answer["items"]] == [1] * 10
    assert all(item["reason"] for item in answer["items"])
    assert len({tuple(ids(client, user_id=f"reader-{n}")) for n in range(20)}) > 10
    assert len(ids(client)) == len(ids(client, user_id="a stranger")) == 10


def test_the_next_request_sees_an_event_and_a_resent_one_changes_nothing(client):
    best = ids(client, user_id="reader-1")[0]
    click = {"user_id": "reader-1", "item_id": best, "timestamp": client.service.state.clock}
    assert report(client, click, click) == {"accepted": 1, "duplicates": 1, "rejected": []}
    after = ask(client, user_id="reader-1")["items"]
    assert best not in [item["item_id"] for item in after]
    assert report(client, click)["duplicates"] == 1
    assert ask(client, user_id="reader-1")["items"] == after
    assert report(client, *(event(n, "x", "y", event_id="same") for n in (1, 2)))["accepted"] == 1


def test_a_bad_event_is_rejected_alone(client):
    future = {"item_id": "a", "timestamp": time.time() + 3600}
    receipt = report(client, event(0, "ann", "never shown"), future, {"timestamp": T0}, 7)
    assert receipt["accepted"] == 1
    assert [problem["index"] for problem in receipt["rejected"]] == [1, 2, 3]
    assert "future" in receipt["rejected"][0]["reason"]
    assert "item_id" in receipt["rejected"][1]["reason"]


def test_an_article_published_after_training_is_recommended(client):
    item = {"item_id": "fresh", "title": "Inside the derby", "topics": ["football"]}
    assert client.post("/v1/items", json={"items": [item]}).json()["accepted"] == 1
    assert "fresh" in ids(client, user_id="reader-1", k=60)
    client.service.lineup.live.random = np.random.default_rng(0)
    assert any("fresh" in ids(client, user_id=f"reader-{n}", explore=True) for n in range(300))


def test_only_so_many_rules_stand_at_once(client, monkeypatch):
    monkeypatch.setattr("newsloop.serving.intake.MAX_RULES", 1)
    rule = {"action": "block", "item_id": "a"}
    first = client.post("/v1/rules", json=rule).json()["rule_id"]
    assert "Lift some" in client.post("/v1/rules", json=rule).json()["error"]
    client.delete(f"/v1/rules/{first}")
    assert client.post("/v1/rules", json=rule).is_success


def test_pages_are_disjoint(client):
    pages = [ask(client, user_id="reader-1", explore=True)]
    for _ in range(3):
        pages.append(ask(client, user_id="reader-1", explore=True, after=pages[-1]["request_id"]))
    assert len({item["item_id"] for page in pages for item in page["items"]}) == 40


def test_a_blocked_article_leaves_every_path(client, trained, tmp_path):
    blocked, other = ids(client)[:2]
    title = client.service.state.catalogue.title(blocked)
    paths = [{}, {"candidates": [blocked, other]}, {"query": title}, {"similar_to": other}]
    assert all(blocked in ids(client, k=1000, **path) for path in paths)
    rule = client.post("/v1/rules", json={"action": "block", "item_id": blocked}).json()["rule_id"]
    write_lists(Service(trained), tmp_path / "all.parquet", 10)
    lists = pl.read_parquet(tmp_path / "all.parquet")
    assert len(lists) > 5000
    assert blocked not in lists["item_id"]
    # Each scorer in turn breaks, and the next one answers.
    for scorer, fallback in zip(
        client.service.lineup.live.scorers, (None, "trending", "newest"), strict=True
    ):
        assert ask(client).get("fallback") == fallback
        assert all(blocked not in ids(client, k=1000, **path) for path in paths)
        if fallback != "newest":
            scorer.scores = None
    assert "newsloop_fallbacks_total 10.0" in client.get("/metrics").text

    client.delete(f"/v1/rules/{rule}", params={"author": "night desk"})
    assert blocked in ids(client, k=1000)
    listing = client.get("/v1/rules").json()
    assert listing["rules"] == []
    assert [(row["change"], row["rule_id"]) for row in listing["audit"]] == [
        ("rule", rule),
        ("lift", rule),
    ]


def test_only_lists_that_were_seen_become_impressions_with_their_propensities(client, trained):
    now = client.service.state.clock + 1
    seen, _unseen = (ask(client, user_id="new", explore=True, timestamp=now) for _ in range(2))
    about = {"user_id": "new", "timestamp": now, "request_id": seen["request_id"]}
    report(
        client, *({**about, "event": "impression", "item_id": i["item_id"]} for i in seen["items"])
    )
    run_stages(trained, last="validate")
    logged = pl.read_parquet(trained.validated / "events.parquet").filter(user_id="new")
    assert logged.sort("position").select("item_id", "propensity").rows() == [
        (item["item_id"], item["propensity"]) for item in seen["items"]
    ]


@pytest.mark.parametrize(
    ("key", "method", "path", "status"),
    [
        (None, "GET", "/healthz", 200),
        (None, "GET", "/metrics", 401),
        (None, "GET", "/docs", 401),
        ("wrong", "POST", "/v1/recommend", 401),
        (SITE_KEY, "POST", "/v1/recommend", 200),
        (SITE_KEY, "POST", "/v1/rules", 403),
        (SITE_KEY, "DELETE", "/v1/users/ann", 403),
        (ADMIN_KEY, "DELETE", "/v1/users/ann", 200),
    ],
)
def test_keys(connect, blank, key, method, path, status):
    client = connect(blank)
    client.headers = {"Authorization": f"Bearer {key}"} if key else {}
    assert client.request(method, path, json={}).status_code == status


def test_docs_open_in_a_browser_and_load_nothing_from_elsewhere(connect, blank):
    client, login = connect(blank), ("newsloop", SITE_KEY)
    assert "//" not in client.get("/docs", auth=login).text.replace("<!--", "")
    assert client.post("/v1/recommend", json={}, auth=login).status_code == 401
    assert (blank.state / "keys.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("recommend", json.dumps({"k": 1001}), 422),
        ("recommend", json.dumps({"candidates": ["a"] * 2001}), 422),
        ("recommend", json.dumps({"user_id": "x" * 513}), 422),
        ("recommend", json.dumps({"after": "unknown"}), 422),
        ("recommend", '{"context": ' + "[" * 100_000, 422),
        ("events", json.dumps({"events": [{}] * 10_001}), 422),
        ("events", " " * (MAX_BODY_BYTES + 1), 413),
    ],
    ids=["k", "candidates", "id", "after", "nesting", "batch", "size"],
)
def test_limits(connect, blank, path, body, status):
    response = connect(blank).post(f"/v1/{path}", content=body)
    assert response.status_code == status
    assert 0 < len(response.json()["error"]) < 300


def test_schemathesis_finds_no_server_error(trained):
    with serving(trained.root) as (_, client):
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        modes = list(schemathesis.GenerationMode)
        for operation in (result.ok() for result in schema.get_all_operations()):

            @settings(max_examples=30, suppress_health_check=list(HealthCheck))
            @given(strategies.one_of(operation.as_strategy(generation_mode=m) for m in modes))
            def call(case):
                options = {"base_url": str(client.base_url), "headers": dict(client.headers)}
                case.call_and_validate(checks=[not_a_server_error], **options)

            call()
        assert "newsloop_fallbacks_total 0.0" in client.get("/metrics").text
    assert ADMIN_KEY not in (trained.root / "server.log").read_text()


def test_two_workspaces_in_one_process_through_the_python_api(trained, blank):
    with Newsloop(trained.root) as first, Newsloop(blank.root) as second:
        assert second.recommend("ann")["items"] == []
        second.publish([{"item_id": "007"}, {"item_id": "7"}])
        second.report([event(0, "ann", "7")])
        assert [item["item_id"] for item in second.recommend("ann")["items"]] == ["007"]
        assert all(i["item_id"].startswith("article") for i in first.recommend("ann")["items"])
        with pytest.raises(NewsloopError, match="k: "):
            first.recommend(k=0)


def test_precomputed_csv_is_safe_in_a_spreadsheet(blank, tmp_path):
    service = Service(blank)
    service.intake.add_events([event(0, "=1+1", "a"), event(0, "bo", "b")])
    service.catch_up()
    write_lists(service, tmp_path / "all.csv", 1)
    assert (tmp_path / "all.csv").read_text().splitlines()[1].startswith("'=1+1,1,b,")
