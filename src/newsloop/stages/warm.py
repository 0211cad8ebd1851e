"""Fold the whole log into the state that a server starts from."""

from newsloop.features.history import Snapshots
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    state = Snapshots(workspace).build()
    print(f"Folded the history of {len(state.readers):,} readers.")
