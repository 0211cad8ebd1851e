"""Fold the log into the state that a server starts from, and leave a bookmark for a warm start."""

import json

from newsloop.features import bookmarks
from newsloop.features.history import Snapshots
from newsloop.features.questions import Split
from newsloop.features.replay import Replay
from newsloop.releases.parents import tables_of_run
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    tables, settings, left = tables_of_run(workspace), workspace.settings, None
    replay = Replay(tables, settings.memory)
    if settings.retraining.warm_starts:
        lineage = json.loads((workspace.artifacts / "lineage.json").read_bytes())
        until = Split.by_count(tables.log, settings.split).holdout_start
        left = bookmarks.bookmark_at(workspace, tables.log, until, lineage["conditions"])
        replay.leave(left)
    bookmarks.keep_only(workspace, tables.bookmark, left)
    state = Snapshots(workspace).build(replay)
    print(f"Folded the history of {len(state.readers):,} readers.")
