"""The published data sets go through init, ingest and validate with no option."""

from pathlib import Path

import polars as pl
import pytest

from newsloop.data.ingestion import ingest
from newsloop.data.validation import validate
from newsloop.workspace import Workspace


@pytest.fixture
def through(init, tmp_path):
    def run(name):
        path = Path(__file__).parents[3] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is absent; it may not be redistributed")
        found = init(path)
        workspace = Workspace(tmp_path / "workspace")
        ingest(workspace)
        counts = validate(workspace)
        assert [found[k] for k in ("events", "users", "items")] == [
            counts[k] for k in ("events", "users", "items")
        ]
        assert counts["set_aside"] == 0
        return counts, pl.read_parquet(workspace.validated / "events.parquet")

    return run


def test_ebnerd(through):
    counts, events = through("ebnerd_demo")
    assert counts["users"] == 1_590
    assert events["request_id"].drop_nulls().n_unique() == 24_724
    assert events["request_id"].null_count() == 258_318 - 7  # seven are exact repeats


def test_globo(through):
    counts, _ = through("globo")
    assert (counts["valid_events"], counts["users"], counts["items"]) == (
        1_526_109,
        236_276,
        26_190,
    )


def test_mind(through):
    counts, events = through("mind_sample")
    assert events["request_id"].drop_nulls().n_unique() == 5_000
    assert counts["item_rows"] == 2_000


def test_open_bandit(through):
    counts, events = through("obd/random/all")
    assert (len(events.filter(event="impression")), counts["users"], counts["items"]) == (
        10_000,
        0,
        80,
    )
    assert events["propensity"].unique().to_list() == [1 / 80]


def test_movielens(through):
    counts, _ = through("ml-100k")
    assert (counts["valid_events"], counts["users"], counts["items"]) == (100_000, 943, 1_682)
