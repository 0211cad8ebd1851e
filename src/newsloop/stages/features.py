"""Split the log by time, and read the towers' inputs just before each click."""

from newsloop.features.questions import Split
from newsloop.releases.parents import Parent, tables_of_run
from newsloop.stages import made
from newsloop.training.click_examples import ClickExamples
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    tables, folder = tables_of_run(workspace), made(workspace.artifacts / "features")
    split = Split.by_count(tables.log, workspace.settings.split)
    examples = ClickExamples.build(tables, split, workspace.settings, Parent.of(workspace))
    split.save(folder)
    examples.save(folder)
    print(f"Built {len(examples.times):,} next-click examples.")
