"""Train the early towers further, on all but the holdout."""

from newsloop.releases import files
from newsloop.training.click_examples import ClickExamples
from newsloop.training.record import TrainingRecord
from newsloop.training.retrieval import export_towers, inherit, new_towers, train_towers
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, seed = workspace.settings.retrieval, workspace.settings.seed
    artifacts, folder = workspace.artifacts, workspace.artifacts / "retrieval"
    examples = ClickExamples.load(artifacts / "features")
    towers = new_towers(examples.vocabulary, settings, seed)
    inherit(towers, examples, artifacts / "early_towers" / files.TOWER_WEIGHTS)
    losses = train_towers(towers, examples, len(examples.times), settings, seed)
    error = export_towers(towers, examples, len(examples.vocabulary.articles), folder)
    TrainingRecord(losses=losses, export_error=error).save(folder)
