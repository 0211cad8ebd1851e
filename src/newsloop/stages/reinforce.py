"""Train the top-K REINFORCE nominator, if it is enabled."""

from newsloop.stages import made
from newsloop.workspace import Workspace


def run(workspace: Workspace) -> None:
    source, folder = workspace.artifacts / "features", made(workspace.artifacts / "reinforce")
    if not workspace.settings.reinforce.enabled:
        return
    from newsloop.data.schema import Tables
    from newsloop.features.questions import Split
    from newsloop.features.towers import Vocabulary
    from newsloop.releases.files import VOCABULARY
    from newsloop.training.actions import train_reinforce

    vocabulary = Vocabulary.read(source / VOCABULARY)
    tables, split = Tables.of(workspace), Split.load(source)
    train_reinforce(tables, split, vocabulary, workspace.settings, folder).save(folder)
