import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from distributed import Client

from newsloop.cluster import can_report
from newsloop.config.data import PASSWORD_VARIABLE, DataSettings
from newsloop.errors import NewsloopError
from newsloop.eventlog.journal import Journal, Kind
from newsloop.releases.models import Network
from newsloop.releases.registry import Registry
from newsloop.releases.remote import publish
from newsloop.scaffold import create_workspace
from newsloop.serving.service import Service
from newsloop.workspace import Workspace
from tests import servers
from tests.support import (
    LIGHT,
    blank_workspace,
    command,
    configure,
    event,
    free_port,
    run_stage,
    serving,
    wait_until,
)


def best(client, reader):
    answer = client.post("/v1/recommend", json={"user_id": reader, "explore": False}).json()
    return answer["release"], answer["items"][0]["item_id"]


def restored(address, backup, monkeypatch):
    """The address of a new database, filled from a backup of this one."""
    monkeypatch.setenv("PGPASSWORD", servers.PASSWORD)
    copy = address.removesuffix("postgres") + "copy"
    for name, *arguments in (
        ("pg_dump", "--format=custom", "--file", backup, address),
        ("psql", "--command=CREATE DATABASE copy", address),
        ("pg_restore", "--dbname", copy, backup),
    ):
        subprocess.run([servers.program(name), *arguments], check=True)
    return copy


def test_a_new_host_pulls_and_serves_and_a_database_crash_loses_nothing(
    trained, tmp_path, monkeypatch
):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", PASSWORD_VARIABLE):
        monkeypatch.setenv(name, servers.PASSWORD)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with servers.postgresql() as database, servers.s3(tmp_path / "s3") as storage:
        hosts = []
        for name in ("trainer", "new"):
            root = create_workspace(tmp_path / name, DataSettings()).root
            command(root, "dvc", "remote", "add", "--default", "shared", "s3://releases/newsloop")
            command(root, "dvc", "remote", "modify", "shared", "endpointurl", storage)
            hosts.append(configure(root, log={"database": database.address}))
        for folder in ("releases", "artifacts/warm"):
            shutil.copytree(trained.root / folder, hosts[0].root / folder)
        registry, first = Registry(hosts[0]), Registry(trained).pointer().live
        (second,) = set(registry.ids()) - {first}
        publish(hosts[0])
        registry.promote(first, by="test", reason="")

        with serving(hosts[0].root) as (_, one), serving(hosts[1].root) as (_, other):
            release, item = best(other, "reader-1")
            assert (release, item) == (first, best(one, "reader-1")[1])
            other.post("/v1/rules", json={"action": "block", "item_id": item})
            assert best(one, "reader-1")[1] != item
            registry.promote(second, by="test", reason="")
            wait_until(lambda: best(other, "reader-1")[0] == second)

            def report(number):
                batch = {"events": [event(number, "ann", "a", event_id=str(number))]}
                wait_until(
                    lambda: (one, other)[number % 2].post("/v1/events", json=batch).is_success
                )

            with ThreadPoolExecutor(4) as pool:
                reports = [pool.submit(report, number) for number in range(400)]
                reports[50].result()
                database.crash()
                assert best(one, "reader-2")[0] == best(other, "reader-2")[0] == second
                database.start()
                [each.result() for each in reports]
            with closing(Journal(hosts[0])) as journal:
                stored = [int(entry.body["event_id"]) for entry in journal.all_of(Kind.EVENT)]
            assert sorted(stored) == list(range(400))

            copy = restored(database.address, tmp_path / "backup", monkeypatch)
            spare = blank_workspace(tmp_path / "spare", log={"database": copy})
            with closing(Journal(spare)) as found, closing(Journal(hosts[0])) as expected:
                assert found.all_of(*Kind) == expected.all_of(*Kind)
            assert Registry(spare).pointer() == registry.pointer()

            run_stage("sources", hosts[0])
            other.delete("/v1/users/ann").raise_for_status()
            run_stage("sources", hosts[0])
            assert not any(b"ann" in path.read_bytes() for path in hosts[0].segments.iterdir())
            assert one.get("/console/").is_success


def test_postgresql_does_not_hide_an_existing_log(blank):
    Service(blank).intake.add_events([event(0, "ann", "a")])
    with pytest.raises(NewsloopError, match="has a SQLite log"):
        Journal(configure(blank.root, log={"database": "postgresql://nobody@127.0.0.1:1/none"}))


@pytest.mark.slow
def test_dask_gives_the_results_of_one_process_though_a_worker_dies(trained, trained_once):
    with (
        servers.dask() as (address, workers),
        Client(address) as watcher,
        ThreadPoolExecutor(1) as pool,
    ):
        watcher.wait_for_workers(2)
        workspace = configure(trained.root, cluster={"dask": address})
        building = pool.submit(run_stage, "examples", workspace)
        wait_until(lambda: all(watcher.processing().values()) or building.done())
        workers[0].kill()
        building.result()
        run_stage("evaluate", workspace)
    spread, alone = (np.load(w.artifacts / "examples/lists.npz") for w in (workspace, trained_once))
    for name in alone:
        np.testing.assert_array_equal(spread[name], alone[name])
    found, expected = (
        json.loads((w.reports / "metrics.json").read_text()) for w in (workspace, trained_once)
    )
    assert {policy: found[policy] for policy in expected} == expected


@pytest.mark.slow
def test_a_flow_run_shows_each_shard_as_a_prefect_task(trained_once, tmp_path):
    with servers.dask() as (address, _), Client(address) as watcher:
        watcher.wait_for_workers(2)
        root = create_workspace(
            tmp_path / "w", DataSettings(), cluster={"dask": address}, **LIGHT
        ).root
        command(root, "newsloop", "run")
    assert Registry(Workspace(root)).ids() == Registry(trained_once).ids()
    database = sqlite3.connect(root / "state/prefect/prefect.db")
    tasks = database.execute("SELECT name, state_type FROM task_run WHERE name LIKE '% from %'")
    shards = Counter((name.split()[0], state) for name, state in tasks)
    assert shards == {("lists", "COMPLETED"): 4, ("questions", "COMPLETED"): 4}


@pytest.mark.parametrize(
    ("server", "worker", "expected"),
    [
        ("", "tcp://127.0.0.1:1", False),
        ("http://127.0.0.1:4200/api", "tcp://127.0.0.1:1", True),
        ("http://127.0.0.1:4200/api", "tcp://worker.invalid:1", False),
        ("https://prefect.invalid/api", "tcp://worker.invalid:1", True),
    ],
)
def test_workers_report_only_to_a_server_that_they_can_reach(monkeypatch, server, worker, expected):
    monkeypatch.setenv("PREFECT_API_URL", server)
    assert can_report([worker]) is expected


@pytest.mark.slow
def test_two_training_workers_end_with_one_model(trained, tmp_path):
    configure(trained.root, ranker={"epochs": 1}, retrieval={"epochs": 1})
    roots = [trained.root, shutil.copytree(trained.root, tmp_path / "second")]
    for stage in ("early_towers", "retrieval", "ranker"):
        cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in roots]}

        def work(index, stage=stage, cluster=cluster):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            arguments = [sys.executable, "-m", "newsloop", "stage", stage]
            subprocess.run(
                arguments,
                cwd=roots[index],
                env=os.environ | {"TF_CONFIG": config},
                check=True,
                timeout=200,
            )

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, (0, 1)))
    lists = np.load(trained.artifacts / "examples/lists.npz")
    features = {"features": lists["features"].astype("f4")}
    first, second = (
        Network(root / "artifacts/ranker/ranker.onnx")(features)[:, 0] for root in roots
    )
    np.testing.assert_array_equal(first, second)
    assert np.corrcoef(first, lists["clicked"])[0, 1] > 0.1
