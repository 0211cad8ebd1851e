import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import polars as pl
import pytest

from newsloop.config import Settings
from newsloop.evaluation.arms import compare_arms, is_uneven, rewards_of
from newsloop.recommender.messages import Request
from newsloop.releases.pointer import Experiment
from newsloop.releases.registry import Registry
from newsloop.rollout import experiments
from newsloop.rollout.canary import next_move, take_reading
from newsloop.rollout.monitors import watch_data
from newsloop.rollout.notices import WEBHOOK_VARIABLE
from newsloop.serving.service import Service
from tests.support import T0, command, configure, event

DAY = 86_400


@pytest.fixture
def webhook(monkeypatch):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv(WEBHOOK_VARIABLE, f"http://127.0.0.1:{server.server_port}/")
        yield received
        server.shutdown()


def test_a_reader_counts_once_for_an_article_and_only_within_the_window():
    exposures = pl.DataFrame({"unit": ["a", "b", "late"], "treated": [False, True, True]})
    exposures = exposures.with_columns(time=pl.Series([T0, T0, T0 + DAY]))
    events = [
        event(-5, "a", "before", dwell_seconds=99),
        event(5, "a", "x", dwell_seconds=10),
        event(45, "a", "x", "read", dwell_seconds=40),
        event(9, "b", "x", dwell_seconds=50),
        event(DAY + 1, "b", "after", dwell_seconds=99),
    ]
    found = compare_arms(exposures, rewards_of(events), "reading_time", 24, T0 + 1.5 * DAY)
    assert (found.readers, found.means, found.lift.value) == ((1, 1), (40, 50), 0.25)


def test_an_uneven_split_is_noticed():
    draws = np.random.default_rng(0).random(20_000)
    assert [is_uneven(draws < share, 0.5) for share in (0.5, 0.47)] == [False, True]


@pytest.mark.parametrize(
    ("share", "readers", "days", "lift", "must_win", "move"),
    [
        (0.1, 20_000, 0.1, 0, False, "wait"),
        (0.1, 20_000, 0.1, -0.5, False, "stop"),
        (0.1, 20_000, 0.3, 0, False, "widen"),
        (0.5, 20_000, 2, 0.1, True, "promote"),
        (0.5, 20_000, 2, -0.1, False, "stop"),
        (0.5, 400, 2, 0, False, "wait"),
        (0.5, 400, 7, -0.005, False, "promote"),
        (0.5, 400, 7, -0.005, True, "stop"),
        (0.5, 400, 7, -0.05, False, "stop"),
    ],
)
def test_a_canarys_next_move(share, readers, days, lift, must_win, move):
    canary = Experiment(mode="canary", release="r", share=share, window_hours=24, must_win=must_win)
    numbers = np.arange(readers)
    treated = numbers // 2 % 10 < 10 * share
    exposures = pl.DataFrame({"unit": numbers, "treated": treated}).with_columns(time=T0)
    seconds = 200.0 * (numbers % 2) * (1 + lift * treated)
    rewards = pl.DataFrame({"unit": numbers, "reading_time": seconds}).with_columns(
        at=T0, clicks=1.0
    )
    reading = take_reading(canary, exposures, rewards, "auto", T0 + days * DAY)
    assert next_move(canary, reading, Settings())[0] == move


def releases_by_reader(service, readers):
    return [service.recommend(Request(user_id=f"r{n}", k=3)).release for n in range(readers)]


def test_the_split_is_sticky_and_a_held_back_reader_joins_no_trial(trained):
    live = Registry(trained).pointer().live
    command(trained.root, "newsloop", "rollout", "start", "trending", "--share", 0.2)
    first = releases_by_reader(Service(trained), 1000)
    assert first == releases_by_reader(Service(trained), 1000)
    assert 150 < first.count("trending") < 250
    with Registry(trained).editing() as pointer:
        experiments.apply_move(pointer, "widen", "", 6)
    moves = Counter(zip(first, releases_by_reader(Service(trained), 1000), strict=True))
    assert moves["trending", live] == 0
    assert 230 < moves[live, "trending"] < 370

    holdback = experiments.start(trained, "holdback", "trending", 0.3, by="test", reason="")
    service = Service(trained)
    held = [f"new{n}" for n in range(100) if holdback.treats(f"new{n}")]
    assert {service.recommend(Request(user_id=name)).release for name in held} == {"trending"}
    assert not set(held) & set(service.decisions.exposures(pointer.trial.step)["unit"])


def test_a_shadow_is_measured_and_never_served(trained):
    experiments.start(trained, "shadow", "trending", 0.5, by="test", reason="")
    assert "trending" not in releases_by_reader(Service(trained), 200)
    found = experiments.check_experiments(trained)[0].shadowing
    assert 60 < found.lists < 140
    assert found.overlap < 0.9


def test_alerts_open_once_and_reach_the_webhook(trained, webhook):
    trained = configure(trained.root, data={"events": "as if real"})
    service, now = Service(trained), time.time() - T0
    items = pl.read_parquet(trained.validated / "items.parquet")
    food = items.filter(pl.col("topics").list.contains("food"))["item_id"][0]

    def traffic(at, clicks, item=None):
        ids = [item or items["item_id"][n % len(items)] for n in range(2000)]
        shown = [event(at, f"r{n}", ids[n], "impression") for n in range(2000)]
        service.intake.add_events(shown + [event(at, f"r{n}", ids[n]) for n in range(clicks)])

    traffic(now - 2 * DAY, 1000)
    traffic(now - DAY, 1000)
    assert [g.name for g in watch_data(trained).gauges if g.is_alert] == ["data age in hours"]
    traffic(now, 400, food)
    watch = watch_data(trained)
    assert (watch.new_drift, watch.new_events) == (True, 8400)
    assert watch.gauges[1].value == pytest.approx(-0.6)
    assert watch.gauges[2].value > 0.8
    assert not watch_data(trained).new_drift
    assert [notice["kind"] for notice in webhook] == ["alert"] * 3
