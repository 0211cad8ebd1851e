"""Read the ranker's features for pages that were shown and for nominated lists."""

import numpy as np

from newsloop.features.quantiles import Quantiles
from newsloop.features.questions import Split
from newsloop.features.ranking import NAMES
from newsloop.releases.files import QUANTILES
from newsloop.releases.models import TowerModels
from newsloop.releases.parents import Parent, tables_of_run
from newsloop.stages import made
from newsloop.training.list_examples import ListExamples
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    artifacts = workspace.artifacts
    tables, split = tables_of_run(workspace), Split.load(artifacts / "features")
    towers = TowerModels(artifacts / "early_towers")
    parent = Parent.of(workspace)
    examples = ListExamples.build(tables, split, towers, workspace.settings)
    quantiles = (
        Quantiles.read(parent.folder / QUANTILES)
        if parent
        else Quantiles.learn(examples.features, NAMES)
    )
    examples.save_normalised(made(artifacts / "examples"), quantiles)
    sparsity = examples.sparsity()
    report = {
        "lists": len(examples.lengths),
        "rows": len(examples.clicked),
        "has_reading_time": bool(np.isfinite(examples.dwell).any() or examples.opinion.any()),
        "sparsity": sparsity,
    }
    write_json(workspace.reports / "features.json", report)
    shares = ", ".join(f"{group} {share:.0%}" for group, share in sparsity.items())
    print(f"Built {len(examples.lengths):,} lists. Empty values: {shares}.")
