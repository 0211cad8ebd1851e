"""Make the towers that the ranker's examples are built with.

The ranker must see scores from towers that had not met its clicks, as it will when live. So these
are trained on the first part of the log, or else are the parent's.
"""

import shutil

from newsloop.releases import files
from newsloop.releases.parents import Parent
from newsloop.stages import made
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    source, folder = workspace.artifacts / "features", made(workspace.artifacts / "early_towers")
    if parent := Parent.of(workspace):
        for name in (*files.TOWER_FILES, files.TOWER_WEIGHTS):
            shutil.copyfile(parent.folder / name, folder / name)
        return
    from newsloop.features.questions import Split
    from newsloop.training.click_examples import ClickExamples
    from newsloop.training.retrieval import export_towers, new_towers, train_towers

    settings, seed = workspace.settings.retrieval, workspace.settings.seed
    examples = ClickExamples.load(source)
    towers = new_towers(examples.vocabulary, settings, seed)
    early = max(int(examples.times.searchsorted(Split.load(source).warmup_end)), 2)
    train_towers(towers, examples, early, settings, seed)
    export_towers(towers, examples, examples.early_articles, folder)
