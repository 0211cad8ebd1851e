import json
import shutil

import pytest

from newsloop.config import Settings
from newsloop.data.schema import Tables
from newsloop.releases.recipe import Recipe
from newsloop.releases.registry import Registry
from newsloop.serving.service import Service
from newsloop.workspace import Workspace
from tests.support import LIGHT, blank_workspace, configure, run_stages, train


@pytest.fixture(scope="module")
def grown(trained_once, tmp_path_factory):
    """Trained on most of a log, after which the rest arrived."""
    folder, events = tmp_path_factory.mktemp("grown"), Tables.of(trained_once).events
    (folder / "log").mkdir()
    events.head(len(events) * 4 // 5).write_parquet(folder / "log/1.parquet")
    data = {"events": str(folder / "log"), "items": str(trained_once.validated / "items.parquet")}
    sections = LIGHT | {"dqn": {"enabled": False}, "evaluation": {"max_questions": 100}}
    workspace = blank_workspace(folder / "w", data=data, retraining={"warm_starts": 1}, **sections)
    release = train(workspace).judgement.release
    Registry(workspace).promote(release, by="test", reason="")
    events.write_parquet(folder / "log/2.parquet")
    run_stages(workspace, last="validate")
    return workspace


@pytest.fixture
def workspace(grown, tmp_path):
    return Workspace(shutil.copytree(grown.root, tmp_path / "copy"))


def report(workspace, name):
    return json.loads((workspace.reports / f"{name}.json").read_text())


def parent(workspace):
    for stage in ("sources", "parent"):
        run_stages(workspace, stage, stage)
    return json.loads((workspace.artifacts / "lineage.json").read_text())["parent"]


def test_a_warm_start_learns_from_new_events_only_and_is_as_good(workspace, trained_once):
    (first,) = Registry(workspace).ids()
    workspace = configure(workspace.root, evaluation=Settings().evaluation.model_dump())
    release = train(workspace, "parent").judgement.release
    assert Recipe.read(workspace.releases / release).lineage.parent == first
    warm, afresh = workspace, trained_once
    assert report(warm, "features")["lists"] < report(afresh, "features")["lists"] / 2
    found, expected = (report(w, "metrics")["supervised"]["pages"]["auc"] for w in (warm, afresh))
    assert found > expected - 0.01
    # One warm start in a row was allowed.
    assert parent(workspace) is None


@pytest.mark.parametrize(
    "change",
    [
        lambda workspace: configure(workspace.root, ranker={"hidden": [8]}),
        lambda workspace: Service(workspace).intake.erase("reader-1"),
        lambda workspace: Registry(workspace).rollback(by="test", reason=""),
        lambda workspace: next(workspace.releases.glob("*/ranker.npz")).write_bytes(b""),
    ],
    ids=["settings", "erasure", "rollback", "damage"],
)
def test_weights_do_not_carry_over(workspace, change):
    assert parent(workspace) == Registry(workspace).pointer().live
    change(workspace)
    assert parent(Workspace(workspace.root)) is None
