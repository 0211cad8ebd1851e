"""Feature state at the end of a release's training data, which a warm start folds on from.

A bookmark is a cache. Its name is a digest of the events in it, so it is found only while the
start of the log is unchanged.
"""

from pathlib import Path

import polars as pl

from newsloop.data.schema import Bookmark, batches, before, row_count
from newsloop.data.sources import digest
from newsloop.workspace import Workspace


def _folder(workspace: Workspace) -> Path:
    return workspace.state / "bookmarks"


def bookmark_at(workspace: Workspace, log: pl.LazyFrame, time: float, conditions: str) -> Bookmark:
    """Where the state just before `time` belongs, whether or not it has been saved."""
    rows = row_count(log.filter(before(time)))
    # A sum, so that neither batches nor the order of simultaneous events changes it.
    content = sum(int(batch.hash_rows().sum()) for batch in batches(log.head(rows))) % 2**64
    return Bookmark(_folder(workspace) / f"{digest(conditions, str(rows), str(content))}.npz", rows)


def keep_only(workspace: Workspace, *kept: Bookmark | None) -> None:
    for path in set(_folder(workspace).glob("*")) - {each.path for each in kept if each}:
        path.unlink(missing_ok=True)
