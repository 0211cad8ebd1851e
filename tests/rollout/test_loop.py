"""Simulated readers, the real server and real Prefect triggers, with nobody stepping in."""

import json
import shutil

import httpx
import onnx
import psutil
import pytest
from onnx import helper

from newsloop.config.data import DataSettings
from newsloop.evaluation.report import Evaluation
from newsloop.keys import load_keys
from newsloop.releases import files
from newsloop.releases.recipe import release_id
from newsloop.releases.registry import Registry
from newsloop.rollout import experiments
from newsloop.rollout.runs import recent_runs
from newsloop.scaffold import create_workspace
from newsloop.simulator.sites import HttpSite
from newsloop.simulator.visitors import next_days
from newsloop.simulator.world import TICKS_A_DAY
from tests.support import command, configure, free_port, serving, wait_until


def add_harmful_release(workspace, source, folder):
    """A copy whose ranker puts the worst first."""
    shutil.copytree(workspace.releases / source, folder)
    model = onnx.load(folder / files.RANKER)
    output = model.graph.output[0]
    model.graph.node.append(helper.make_node("Neg", [output.name], ["reversed"]))
    output.name = "reversed"
    onnx.save(model, folder / files.RANKER)
    registry = Registry(workspace)
    evidence = registry.manifest(source).model_dump(exclude={"id", "hashes"})
    registry.add(release_id(folder), files.served(folder), **evidence)
    return release_id(folder)


@pytest.mark.slow
def test_the_loop_promotes_a_good_release_and_rolls_back_a_harmful_one(tmp_path):
    # A new site: trending answers, and half a day of its feedback starts the first training.
    workspace = configure(
        create_workspace(tmp_path / "site", DataSettings()).root,
        simulator={"readers": 4000, "days": 1},
        triggers={"new_events": 30_000, "watch_every_seconds": 10, "max_topic_shift": 1},
        # A cautious ranker with so little to learn from only matches trending, and may not win.
        ranker={"epochs": 4, "caution": 0.2},
        scoring={"reading_time_weight": 1},
        dqn={"enabled": False},
        evaluation={"max_questions": 1000},
        examples={"max_clicks": 3000},
        rollout={"first_share": 0.5, "window_hours": 1, "max_days": 1.5},
    )
    command(workspace.root, "dvc", "repro", "warm")
    registry, prefect_port = Registry(workspace), free_port()
    with serving(workspace.root, "--prefect-port", prefect_port, subcommand="up") as (up, client):
        prefect = f"http://127.0.0.1:{prefect_port}/api/deployments/count"
        assert httpx.post(prefect).status_code == 401
        login = ("admin", load_keys(workspace).prefect)
        wait_until(lambda: httpx.post(prefect, auth=login).json() == 6)
        world, site = next_days(workspace, 6), HttpSite(client)

        def visit_until(condition):
            for _ in range(8):
                list(world.run(site, TICKS_A_DAY // 4))
                if condition():
                    return
            wait_until(condition)

        list(world.run(site, TICKS_A_DAY))
        run = wait_until(lambda: [r for r in recent_runs(workspace, 9) if r.ended_at], 400)[-1]
        assert (run.trigger, run.error) == ("new-events", None)
        configure(workspace.root, triggers={"new_events": None})
        evaluation = Evaluation.model_validate_json(
            (workspace.reports / "evaluation.json").read_text()
        )
        logged = evaluation.candidates["supervised"].off_policy
        assert (logged.served_by_live, logged.lists > 100) == (True, True)
        assert logged.unsupported_share is not None

        visit_until(lambda: registry.pointer().live != "trending")
        good = registry.pointer().live
        harmful = add_harmful_release(workspace, good, tmp_path / "harmful")
        experiments.start(workspace, "canary", harmful, by="test", reason="")
        visit_until(lambda: registry.pointer().trial is None)
        last = registry.pointer().moves[-1]
        assert (last.action, last.release, last.by) == ("stop", harmful, "canary")
        assert client.get("/healthz").json()["release"] == good

        family = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(2)
        assert up.wait(90) == 0
        wait_until(lambda: not any(is_alive(process) for process in family), 30)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_simulate_compares_policies_on_paired_seeds(trained):
    options = ("trending", "supervised", "--days", 1, "--seeds", 4, "--json")
    report = json.loads(command(trained.root, "newsloop", "simulate", *options).stdout)
    assert report["policies"]["trending"]["clicks"]["lift"] == {"value": 0, "low": 0, "high": 0}
    assert report["policies"]["supervised"]["reading_seconds"]["lift"]["low"] > 0


def test_the_simulator_can_be_fitted_back_to_its_own_log(trained):
    configure(trained.root, simulator={"click_logit": -3, "lifetime_hours": 6, "visits_per_day": 3})
    fit = json.loads(command(trained.root, "newsloop", "simulate", "--fit", "--json").stdout)
    assert fit["simulated"] == pytest.approx(fit["held_out_days"], rel=0.3)
    assert str(fit["settings"]["click_logit"]) in trained.params.read_text()
