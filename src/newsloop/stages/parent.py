"""Copy the release that this run continues from, if warm starts are on and one is fit for it.

The stage depends on the data and not on the releases, so a run with no new data changes nothing.
"""

import json
import shutil

import polars as pl

from newsloop.data.schema import before, row_count
from newsloop.features.bookmarks import bookmark_at
from newsloop.releases.parents import BOOKMARK, Parent, latest_parent
from newsloop.releases.recipe import Lineage
from newsloop.stages import made
from newsloop.workspace import Workspace, write_json

_LEAST_NEW_CLICKS = 500


def run(workspace: Workspace) -> None:
    folder, lineage = workspace.artifacts / "parent", None
    shutil.rmtree(folder, ignore_errors=True)
    made(folder)
    if conditions := json.loads((workspace.artifacts / "sources.yaml").read_bytes())["conditions"]:
        lineage, parent = Lineage(conditions=conditions), latest_parent(workspace, conditions)
        log = pl.scan_parquet(workspace.validated / "events.parquet", glob=False)
        if parent and parent.recipe.lineage and _has_enough_news(workspace, log, parent):
            shutil.copytree(parent.folder, folder, dirs_exist_ok=True)
            path, rows = bookmark_at(workspace, log, parent.recipe.trained_until, conditions)
            write_json(folder / BOOKMARK, [path.relative_to(workspace.root), rows])
            lineage.parent = parent.folder.name
            lineage.warm_starts = parent.recipe.lineage.warm_starts + 1
        print(f"Continuing from {lineage.parent}." if lineage.parent else "Starting afresh.")
    write_json(workspace.artifacts / "lineage.json", lineage)


def _has_enough_news(workspace: Workspace, log: pl.LazyFrame, parent: Parent) -> bool:
    from newsloop.features.questions import Split

    until = Split.by_count(log, workspace.settings.split).holdout_start
    new = log.filter(~before(parent.recipe.trained_until), before(until), event="click")
    return row_count(new) >= _LEAST_NEW_CLICKS
