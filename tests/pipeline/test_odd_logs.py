"""Each gives a useful result or a plain explanation."""

import numpy as np
import polars as pl
import pytest

from newsloop.api import Newsloop
from newsloop.errors import NewsloopError
from tests.support import T0, configure, train


def clicks(count=200, readers=20, seconds=86_400):
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "timestamp": T0 + np.sort(random.integers(seconds, size=count)),
            "user_id": random.integers(readers, size=count),
            "item_id": random.zipf(1.3, count) % 400,
        }
    )


def with_log(blank, rows):
    rows.write_csv(blank.root / "log.csv")
    return configure(
        blank.root, data={"events": "log.csv"}, ranker={"epochs": 2}, dqn={"epochs": 1}
    )


@pytest.mark.parametrize(
    "rows",
    [clicks(), clicks().drop("user_id")],
    ids=["200 rows in a day", "only anonymous readers"],
)
def test_a_small_log_trains_and_answers(blank, rows):
    workspace = with_log(blank, rows)
    assert train(workspace).judgement.verdict in ("canary", "reject")
    with Newsloop(workspace.root) as site:
        assert len(site.recommend("newcomer")["items"]) == 10


@pytest.mark.parametrize(
    "rows",
    [clicks().with_columns(event=pl.lit("impression")), clicks(seconds=1), clicks(readers=1)],
    ids=["no clicks", "one moment", "one reader"],
)
def test_a_log_with_nothing_to_learn_says_so_and_still_serves(blank, rows):
    workspace = with_log(blank, rows)
    with pytest.raises(NewsloopError, match="Add more days"):
        train(workspace)
    with Newsloop(workspace.root) as site:
        assert len(site.recommend("newcomer")["items"]) == 10
