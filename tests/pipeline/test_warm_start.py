import json
import shutil

import numpy as np
import pytest

from newsloop.config import Settings
from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import Tables
from newsloop.features import ranking, snapshot
from newsloop.features.replay import Replay
from newsloop.releases.parents import tables_of_run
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


def folded_by(workspace):
    """What the `warm` stage leaves for a server, with articles in order of id."""
    run_stages(workspace, "parent", "parent")
    run_stages(workspace, "warm", "warm")
    state, _ = snapshot.read(next((workspace.artifacts / "warm").glob("*.npz")))
    rows = np.array([state.articles[item] for item in sorted(state.articles)], np.int32)
    moment = state.moment(state.clock, "reader-1", None, None)
    return ranking.candidate_features(state.store, moment, rows, np.zeros(len(rows), "f4"), False)


def test_folding_on_from_a_bookmark_equals_folding_the_whole_log(workspace):
    resumed = folded_by(workspace)
    bookmark = tables_of_run(workspace).bookmark
    assert len(Replay(tables_of_run(workspace), MemorySettings()).state.readers) > 0
    bookmark.path.write_bytes(b"damaged")
    np.testing.assert_array_equal(resumed, folded_by(workspace))


def test_a_bookmark_is_not_used_once_an_earlier_event_has_changed(workspace):
    events = Tables.of(workspace).events
    events[5, "user_id"] = "reader-1"
    events.write_parquet(workspace.validated / "events.parquet")
    run_stages(workspace, "parent", "parent")
    assert not tables_of_run(workspace).bookmark.path.exists()


def test_an_erasure_deletes_the_bookmark(workspace):
    (bookmark,) = (workspace.state / "bookmarks").iterdir()
    Service(workspace).intake.erase("reader-1")
    assert not bookmark.exists()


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
