import json
import random
import resource
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import httpx
import polars as pl
import pytest

from newsloop.errors import NewsloopError
from newsloop.eventlog.journal import Journal, Kind
from newsloop.features.history import Snapshots
from newsloop.recommender.messages import Request
from newsloop.releases.registry import Registry
from newsloop.serving.service import Service
from tests.support import T0, configure, event, run_stage, run_stages, serving, wait_until


def total_clicks(service):
    service.catch_up()
    return service.state.store.articles["total_clicks"].sum()


def test_kill_9_under_write_load_loses_and_doubles_nothing(blank):
    numbers, acknowledged, unanswered, chance = count(), [], [], random.Random(0)

    def write(client):
        while True:
            batch = [event(n, f"reader {n}", "a", event_id=str(n)) for n in take(5)]
            try:
                client.post("/v1/events", json={"events": batch}).raise_for_status()
            except httpx.TransportError:
                return unanswered.extend(batch)
            acknowledged.extend(batch)

    def take(size):
        return [next(numbers) for _ in range(size)]

    def stored():
        with closing(Journal(blank)) as journal:
            return Counter(entry.body["event_id"] for entry in journal.all_of(Kind.EVENT))

    for _ in range(20):
        with serving(blank.root) as (process, client), ThreadPoolExecutor(3) as pool:
            writers = [pool.submit(write, client) for _ in range(3)]
            before = len(acknowledged)
            wait_until(lambda before=before: len(acknowledged) > before)
            time.sleep(chance.uniform(0, 0.1))
            process.kill()
            [writer.result() for writer in writers]
        assert {sent["event_id"] for sent in acknowledged} <= set(stored())
    service = Service(blank)
    service.intake.add_events(unanswered)
    assert set(stored().values()) == {1}
    assert total_clicks(service) == len(acknowledged) + len(unanswered)


def test_a_full_disk_refuses_writes_and_still_serves(trained):
    with serving(trained.root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as (
        process,
        client,
    ):
        # With this limit every write fails, as on a full disk.
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        batch = {"events": [event(0, "ann", "a")]}
        refusal = client.post("/v1/events", json=batch)
        assert (refusal.status_code, "disk" in refusal.text) == (503, True)
        assert len(client.post("/v1/recommend", json={}).json()["items"]) == 10
        assert "newsloop_unlogged_lists_total 1.0" in client.get("/metrics").text
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.post("/v1/events", json=batch).json()["accepted"] == 1


def test_two_workers_agree_while_releases_swap_under_load(trained):
    registry, answered, running = Registry(trained), Counter(), True
    release = registry.pointer().live
    with serving(trained.root, "--workers", 2) as (_, client), ThreadPoolExecutor(3) as pool:
        wait_until(lambda: (trained.root / "server.log").read_text().count("startup complete") == 2)

        def ask(**fields):
            # A new connection may reach either worker.
            response = client.post("/v1/recommend", json=fields, headers={"Connection": "close"})
            return response.raise_for_status().json()

        def load():
            while running:
                answer = ask(user_id="reader-1")
                answered[answer["release"], len(answer["items"]), answer.get("fallback")] += 1

        loads = [pool.submit(load) for _ in range(3)]
        try:
            for _ in range(5):
                registry.rollback(by="test", reason="")
                assert ask()["release"] == "trending"
                registry.promote(release, by="test", reason="")
                assert ask()["release"] == release
                best = ask(user_id="reader-2", explore=False)["items"][0]["item_id"]
                client.post("/v1/events", json={"events": [event(0, "reader-2", best)]})
                lists = [ask(user_id="reader-2", explore=False)["items"] for _ in range(6)]
                assert all(items == lists[0] and items[0]["item_id"] != best for items in lists)
        finally:
            running = False
        [each.result() for each in loads]
    assert set(answered) <= {(release, 10, None), ("trending", 10, None)}
    for line in (trained.root / "server.log").read_text().splitlines()[1:]:
        assert json.loads(line)["level"] == "info"


@pytest.mark.parametrize("damage", ["hash", "version"])
def test_a_damaged_release_is_refused(trained, connect, damage):
    registry = Registry(trained)
    release = registry.pointer().live
    if damage == "hash":
        (trained.releases / release / "ranker.onnx").write_bytes(b"other")
    else:
        manifest = trained.releases / release / "manifest.json"
        manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format_version": 2}))
    assert connect(trained).get("/healthz").json() == {"status": "degraded", "release": "trending"}
    with pytest.raises(NewsloopError, match="refused"):
        registry.promote(release, by="test", reason="")


def test_a_restart_is_a_checkpoint_and_the_tail(trained):
    first = Service(trained)
    now, before = first.state.clock - T0, total_clicks(first)
    first.intake.add_events([event(now + 1, "ann", "article-150")])
    first.catch_up()
    first.checkpoint()
    first.intake.add_events([event(now - 9999, "ann", "article-151")])
    request = Request(user_id="ann", explore=False)
    expected = first.recommend(request).items
    first.close()
    assert Snapshots(trained).load()[1].position == 1
    second = Service(trained)
    assert (second.recommend(request).items, total_clicks(second)) == (expected, before + 2)


def test_a_running_server_takes_up_a_new_history_and_counts_nothing_twice(trained):
    service = Service(trained)
    before, old_state = total_clicks(service), service.state
    service.intake.add_events([event(0, "ann", "a")])
    run_stages(trained, last="validate")
    run_stage("warm", trained)
    service.intake.add_events([event(1, "ann", "b")])
    Snapshots(trained).adopt()
    wait_until(lambda: service.maintain() or service.state is not old_state)
    assert total_clicks(service) == before + 2


def test_retention_goes_by_event_time(blank):
    workspace = configure(blank.root, log={"retention_days": 1})
    service = Service(workspace)
    service.intake.add_events([event(0, "ann", "old"), event(200_000, "ann", "new")])
    run_stage("sources", workspace)
    assert [entry.body["item_id"] for entry in service.journal.all_of(Kind.EVENT)] == ["new"]
    assert pl.read_parquet(workspace.segments / "events-*")["item_id"].to_list() == ["new"]


def test_an_erased_reader_is_in_no_file_and_stays_out_of_later_runs(trained, connect, tmp_path):
    name = "someone/who-left"
    imported = tmp_path / "events.parquet"
    events = pl.read_parquet(trained.validated / "events.parquet")
    theirs = events.filter(user_id="reader-1").with_columns(user_id=pl.lit(name))
    pl.concat([events, theirs, theirs[:1].with_columns(dwell_seconds=-1.0)]).write_parquet(imported)
    shutil.rmtree(trained.root / "data/simulated")
    workspace = configure(trained.root, data={"events": str(imported)})
    client = connect(workspace)
    client.post("/v1/events", json={"events": [event(0, name, "a")]})
    client.post("/v1/recommend", json={"user_id": name})

    def run():
        run_stages(workspace, last="validate")
        run_stage("warm", workspace)
        Snapshots(workspace).adopt()

    def mentions():
        found = set()
        for path in filter(lambda path: path.is_file(), workspace.root.rglob("*")):
            is_table = path.suffix == ".parquet"
            content = pl.read_parquet(path).write_json().encode() if is_table else path.read_bytes()
            if b"who-left" in content:
                found.add(path.parent.name)
        return found

    run()
    assert {"log", "snapshots", "set_aside", "validated"} <= mentions()
    assert client.delete(f"/v1/users/{name}").json() == {"erased": True}
    assert mentions() == set()
    assert name not in client.service.state.readers
    assert client.post("/v1/events", json={"events": [event(1, name, "a")]}).json()["rejected"]
    assert len(client.post("/v1/recommend", json={"user_id": name}).json()["items"]) == 10
    run()
    assert mentions() == set()


def test_a_backup_of_the_documented_paths_restores_the_service(trained, tmp_path):
    service, request = Service(trained), Request(user_id="ann", explore=False)
    service.intake.add_events([event(0, "ann", "article-500")])
    expected = service.recommend(request)
    service.close()
    rebuilt = shutil.ignore_patterns("data", "artifacts", "reports")
    restored = Service(
        configure(shutil.copytree(trained.root, tmp_path / "restored", ignore=rebuilt))
    )
    assert restored.recommend(request).items == expected.items
    run_stages(restored.workspace, last="validate")
    assert "ann" in pl.read_parquet(restored.workspace.validated / "events.parquet")["user_id"]
