"""Put the trained models together as candidate releases, one folder for each policy."""

import json
import shutil

from newsloop.config.pipeline import NominatorSettings
from newsloop.features.questions import Split
from newsloop.releases import files
from newsloop.releases.recipe import Recipe
from newsloop.stages import made
from newsloop.training.record import TrainingRecord
from newsloop.workspace import Workspace, write_json

_NO_NOMINATORS = NominatorSettings(**dict.fromkeys(NominatorSettings.model_fields, 0))


def run(workspace: Workspace) -> None:
    artifacts, settings = workspace.artifacts, workspace.settings
    split = Split.load(artifacts / "features")
    timed = json.loads((workspace.reports / "features.json").read_bytes())["has_reading_time"]
    switches = ("dqn", "reinforce", "budget", "autoencoder")
    optional = [name for name in switches if getattr(settings, name).enabled]
    recipe = Recipe(
        policy="supervised",
        nominators=settings.nominators,
        more_nominators={"autoencoder": settings.autoencoder.nominations}
        if "autoencoder" in optional
        else {},
        reading_time_weight=settings.scoring.reading_time_weight * timed,
        trained_from=split.start,
        trained_until=split.holdout_start,
        lineage=json.loads((artifacts / "lineage.json").read_bytes()),
    )

    def assemble(recipe: Recipe, *models: str) -> None:
        folder = made(artifacts / "candidates" / recipe.policy)
        shutil.copyfile(artifacts / "examples" / files.QUANTILES, folder / files.QUANTILES)
        for model in ("retrieval", "ranker", "budget", "autoencoder", *models):
            prefix = f"{model}_" * (model in recipe.more_nominators)
            for path in (artifacts / model).glob("*"):
                is_served = path.suffix == ".onnx" or path.name == files.VOCABULARY
                if is_served or (
                    recipe.lineage and not models and path.name in files.FOR_WARM_STARTS
                ):
                    shutil.copyfile(path, folder / f"{prefix}{path.name}")
        write_json(folder / files.RECIPE, recipe)

    shutil.rmtree(artifacts / "candidates", ignore_errors=True)
    assemble(recipe)
    if "dqn" in optional:
        assemble(recipe.model_copy(update={"policy": "dqn"}), "dqn")
    if "reinforce" in optional:
        more = {**recipe.more_nominators, "reinforce": settings.reinforce.nominations}
        others = _NO_NOMINATORS if settings.reinforce.alone else settings.nominators
        changes = {"policy": "reinforce", "more_nominators": more, "nominators": others}
        assemble(recipe.model_copy(update=changes), "reinforce")
    models = ("retrieval", "ranker", *optional)
    records = {model: TrainingRecord.load(artifacts / model) for model in models}
    write_json(workspace.reports / "training.json", records)
