"""The commands as a user runs them, with real DVC and Prefect."""

import json
import re
import shutil
import sqlite3

import pytest

from newsloop import code_hashes
from newsloop.config import Settings, load_settings
from newsloop.config.data import DataSettings
from newsloop.releases.registry import Registry
from newsloop.scaffold import TEMPLATE, create_workspace
from newsloop.workspace import Workspace
from tests.support import LIGHT, command, configure


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = create_workspace(
        tmp_path_factory.mktemp("flow") / "my demo", DataSettings(), **LIGHT
    ).root
    return root, command(root.parent, "newsloop", "demo", root.name).stdout


def stages_run(root):
    return set(re.findall(r"Running stage '(\w+)'", command(root, "dvc", "repro").stdout))


def test_the_demo_ends_in_a_promoted_release_and_a_list(demo):
    root, output = demo
    status = json.loads(command(root, "newsloop", "status", "--json").stdout)
    assert f"Promoted {status['release']}." in output
    assert output.count("article-") == 10
    assert "simulated" in output
    assert status["events"] > 10_000
    assert (root / f"releases/{status['release']}.dvc").exists()
    assert (root / "reports/data_docs/index.html").exists()


def test_prefect_has_a_task_for_each_stage_and_the_verdict(demo):
    database = sqlite3.connect(demo[0] / "state/prefect/prefect.db")
    tasks = dict(database.execute("SELECT name, state_type FROM task_run"))
    assert [tasks[name] for name in ("ingest", "validate", "ranker")] == ["COMPLETED"] * 3
    assert set(database.execute("SELECT key FROM artifact")) == {("evaluation",), ("verdict",)}


def test_two_runs_from_scratch_give_equal_metrics_and_release_ids(demo, trained_once):
    assert Registry(Workspace(demo[0])).ids() == Registry(trained_once).ids()
    name = "reports/metrics.json"
    assert (demo[0] / name).read_bytes() == (trained_once.root / name).read_bytes()


def test_only_what_changed_runs_again(demo):
    root, _ = demo
    # The promotion gave the candidate a new rival.
    assert stages_run(root) == {"sources", "evaluate", "gate"}
    assert stages_run(root) == {"sources"}
    output = command(root, "dvc", "exp", "run", "-S", "ranker.epochs=1").stdout
    ran = set(re.findall(r"Running stage '(\w+)'", output))
    assert ran == {"sources", "ranker", "dqn", "package", "evaluate", "gate"}
    assert "supervised" in command(root, "dvc", "metrics", "show", "--json").stdout
    assert "index.html" in command(root, "dvc", "plots", "show").stdout
    committed = command(root, "git", "log", "--all", "--name-only", "--format=").stdout
    assert not re.search(r"^(data|state|artifacts|reports)/", committed, re.MULTILINE)


def test_releases_can_be_rolled_back_and_promoted(trained):
    def newsloop(*arguments):
        return json.loads(command(trained.root, "newsloop", *arguments, "--json").stdout)

    release = newsloop("releases")["live"]
    assert newsloop("rollback") == {"release": "trending"}
    assert newsloop("recommend", "reader-1")["release"] == "trending"
    assert newsloop("promote", release, "--reason", "false alarm") == {"release": release}
    assert newsloop("releases")["moves"][-1]["reason"] == "false alarm"
    refusal = command(trained.root, "newsloop", "promote", "../nothing", check=False)
    assert (refusal.returncode, "There is no release" in refusal.stderr) == (1, True)


def test_bad_data_stops_the_run_and_leaves_the_live_release(demo, tmp_path):
    root = shutil.copytree(demo[0], tmp_path / "copy")
    (tmp_path / "bad.csv").write_text("item_id,timestamp,dwell_seconds\n" + "a,2024-01-01,-5\n" * 9)
    configure(root, data={"events": str(tmp_path / "bad.csv")})
    pointer = (root / "state/live.json").read_bytes()
    done = command(root, "newsloop", "run", check=False)
    assert done.returncode == 1
    assert re.search(r"9 of 9 events.*dwell_seconds", done.stderr, re.DOTALL)
    assert (root / "state/live.json").read_bytes() == pointer
    assert "article-" in command(root, "newsloop", "recommend").stdout


def test_params_yaml_states_the_defaults():
    assert load_settings(TEMPLATE / "params.yaml") == Settings()


def test_a_code_change_reaches_only_the_stages_that_import_it(tmp_path, monkeypatch):
    hashes = []
    for edit in ("", "# edited\n"):
        package = shutil.copytree(code_hashes._PACKAGE, tmp_path / f"copy{len(hashes)}")
        with (package / "training/ranker.py").open("a") as source:
            source.write(edit)
        monkeypatch.setattr(code_hashes, "_PACKAGE", package)
        hashes.append([code_hashes.code_hash(f"stages.{s}") for s in ("ranker", "retrieval")])
    assert [old == new for old, new in zip(*hashes, strict=True)] == [False, True]


def test_help_and_status_import_no_heavy_library(blank):
    for argument in ("--help", "status"):
        done = command(blank.root, "python", "-X", "importtime", "-m", "newsloop", argument)
        heavy = r"\| +(numpy|polars|numba|tensorflow|prefect|dvc|sqlalchemy|fastapi)$"
        assert not re.search(heavy, done.stderr, re.MULTILINE)


@pytest.mark.slow
def test_tuning_records_experiments_on_earlier_days_and_leaves_the_settings(demo):
    root, _ = demo
    before = json.loads((root / "reports/evaluation.json").read_text())["holdout_start"]
    configure(
        root, evaluation={"max_questions": 100}, examples={"max_pages": 500, "max_clicks": 200}
    )
    params = (root / "params.yaml").read_bytes()
    report = json.loads(command(root, "newsloop", "tune", "--trials", 2, "--json").stdout)
    listed = command(root, "dvc", "exp", "list").stdout
    assert [trial["name"] in listed for trial in report["trials"]] == [True, True]
    assert json.loads((root / "artifacts/features/split.json").read_text())["end"] <= before
    assert (root / "params.yaml").read_bytes() == params
