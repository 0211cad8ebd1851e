"""The names of a release's files."""

from pathlib import Path

VOCABULARY = "vocabulary.json"
READER_TOWER = "reader_tower.onnx"
ARTICLE_TOWER = "article_tower.onnx"
TOWER_FILES = (VOCABULARY, READER_TOWER, ARTICLE_TOWER)
QUANTILES = "quantiles.json"
RANKER = "ranker.onnx"
ADVANTAGE = "advantage.onnx"  # the DQN's
PERTURBED = "perturbed.onnx"  # the copy of it that explores
BUDGET_AGENT = "budget_agent.onnx"
TOWER_WEIGHTS, RANKER_WEIGHTS, RANKER_LAYOUT = "towers.npz", "ranker.npz", "ranker.layout"
FOR_WARM_STARTS = (TOWER_WEIGHTS, RANKER_WEIGHTS, RANKER_LAYOUT)
RECIPE = "recipe.json"
MANIFEST = "manifest.json"


def served(folder: Path) -> list[Path]:
    """The files that decide what a release answers."""
    return sorted({*folder.glob("*.onnx"), *folder.glob("*.json")} - {folder / MANIFEST})
