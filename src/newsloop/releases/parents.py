"""The release that a retrain continues from, so that it need learn only from later events."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from newsloop.data.schema import Bookmark, Tables
from newsloop.releases import files
from newsloop.releases.recipe import Recipe
from newsloop.releases.registry import Registry
from newsloop.workspace import Workspace

BOOKMARK = "bookmark.json"


@dataclass(frozen=True)
class Parent:
    folder: Path
    recipe: Recipe

    @classmethod
    def of(cls, workspace: Workspace) -> "Parent | None":
        """The copy that the `parent` stage made, if this run is a warm start."""
        folder = workspace.artifacts / "parent"
        return cls(folder, Recipe.read(folder)) if (folder / files.RECIPE).exists() else None


def tables_of_run(workspace: Workspace) -> Tables:
    """For a warm start, only what came after the parent's training is asked about."""
    tables = Tables.of(workspace)
    if not (parent := Parent.of(workspace)):
        return tables
    name, rows = json.loads((parent.folder / BOOKMARK).read_bytes())
    bookmark = Bookmark(workspace.root / name, rows)
    return replace(tables, since=parent.recipe.trained_until, bookmark=bookmark)


def latest_parent(workspace: Workspace, conditions: str) -> Parent | None:
    """The newest supervised release, if it is sound and was trained under the same conditions."""
    registry = Registry(workspace)
    supervised = [each for each in registry.manifests() if each.gate["policy"] == "supervised"]
    if not supervised:
        return None
    newest = supervised[-1]
    refused = newest.gate["verdict"] == "reject" or registry.pointer().was_withdrawn(newest.id)
    if refused or registry.usable(newest.id) != newest.id:
        return None
    recipe = Recipe.read(workspace.releases / newest.id)
    lineage, most = recipe.lineage, workspace.settings.retraining.warm_starts
    if lineage and lineage.conditions == conditions and lineage.warm_starts < most:
        return Parent(workspace.releases / newest.id, recipe)
    return None
