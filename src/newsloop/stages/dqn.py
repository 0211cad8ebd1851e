"""Train the dueling double DQN, if it is enabled."""

from newsloop.stages import made
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    settings, artifacts = workspace.settings, workspace.artifacts
    folder = made(artifacts / "dqn")
    if not settings.dqn.enabled:
        return
    import numpy as np

    from newsloop.features.quantiles import Quantiles
    from newsloop.releases import files
    from newsloop.releases.models import Network
    from newsloop.releases.perturbation import perturb
    from newsloop.training.experience import train_dqn
    from newsloop.training.list_examples import ListExamples

    examples = ListExamples.load_normalised(artifacts / "examples")
    quantiles = Quantiles.read(artifacts / "examples" / files.QUANTILES)
    ranker = Network(artifacts / "ranker" / files.RANKER)
    train_dqn(examples, quantiles, ranker, settings.dqn, settings.seed, folder).save(folder)
    if settings.dqn.explore:
        perturb(folder, np.random.default_rng(settings.seed))
