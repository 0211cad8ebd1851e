"""Train the two towers: on the warm-up for the ranker's examples, then on all but the holdout."""

import shutil

import numpy as np

from newsloop.features.questions import Split
from newsloop.releases import files
from newsloop.releases.parents import Parent
from newsloop.stages import made
from newsloop.training.backend import save_weights
from newsloop.training.click_examples import ClickExamples
from newsloop.training.record import TrainingRecord
from newsloop.training.retrieval import export_towers, inherit, new_towers, train_towers
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, seed = workspace.settings.retrieval, workspace.settings.seed
    source, folder = workspace.artifacts / "features", workspace.artifacts / "retrieval"
    examples = ClickExamples.load(source)
    towers = new_towers(examples.vocabulary, settings, seed)
    # The ranker must see scores from towers that had not met its clicks, as it will when live.
    if parent := Parent.of(workspace):
        for name in files.TOWER_FILES:
            shutil.copyfile(parent.folder / name, made(folder / "warmup") / name)
        inherit(towers, examples, parent.folder / files.TOWER_WEIGHTS)
    else:
        early = max(int(np.searchsorted(examples.times, Split.load(source).warmup_end)), 2)
        print("Training on the warm-up, and then on everything before the holdout.")
        train_towers(towers, examples, early, settings, seed)
        export_towers(towers, examples, examples.early_articles, folder / "warmup")
    losses = train_towers(towers, examples, len(examples.times), settings, seed)
    error = export_towers(towers, examples, len(examples.vocabulary.articles), folder)
    save_weights(towers, folder / files.TOWER_WEIGHTS)
    TrainingRecord(losses=losses, export_error=error).save(folder)
