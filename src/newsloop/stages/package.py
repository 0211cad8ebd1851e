"""Put the trained models together as candidate releases, one folder for each policy."""

import json
import shutil

from newsloop.features.questions import Split
from newsloop.releases import files
from newsloop.releases.recipe import Recipe
from newsloop.stages import made
from newsloop.training.record import TrainingRecord
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    artifacts, settings = workspace.artifacts, workspace.settings
    split = Split.load(artifacts / "features")
    timed = json.loads((workspace.reports / "features.json").read_bytes())["has_reading_time"]
    recipe = Recipe(
        policy="supervised",
        nominators=settings.nominators,
        reading_time_weight=settings.scoring.reading_time_weight * timed,
        trained_from=split.start,
        trained_until=split.holdout_start,
    )
    folder = made(artifacts / "candidates" / recipe.policy)
    for source in (
        *(artifacts / "retrieval" / name for name in files.TOWER_FILES),
        artifacts / "examples" / files.QUANTILES,
        artifacts / "ranker" / files.RANKER,
    ):
        shutil.copyfile(source, folder / source.name)
    write_json(folder / files.RECIPE, recipe)
    records = {model: TrainingRecord.load(artifacts / model) for model in ("retrieval", "ranker")}
    write_json(workspace.reports / "training.json", records)
