"""Train the supervised ranker."""

from newsloop.features.quantiles import Quantiles
from newsloop.releases.files import QUANTILES
from newsloop.releases.parents import Parent
from newsloop.stages import made
from newsloop.training.list_examples import ListExamples
from newsloop.training.ranking import export_ranker, train_ranker
from newsloop.training.record import TrainingRecord
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    examples = ListExamples.load_normalised(workspace.artifacts / "examples")
    quantiles = Quantiles.read(workspace.artifacts / "examples" / QUANTILES)
    settings, parent = workspace.settings, Parent.of(workspace)
    start = parent.folder if parent else None
    ranker, losses = train_ranker(examples, quantiles, settings.ranker, settings.seed, start)
    folder = made(workspace.artifacts / "ranker")
    TrainingRecord(losses=losses, export_error=export_ranker(ranker, examples, folder)).save(folder)
