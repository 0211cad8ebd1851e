"""What each group of features earns: the ranker is retrained without it, and judged held out."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import replace

from benchmarks.workspaces import DATA, GLOBO, require_data, workspace_through
from newsloop.features import ranking
from newsloop.features.quantiles import Quantiles
from newsloop.releases.files import QUANTILES
from newsloop.stages import run_stage
from newsloop.training.list_examples import ListExamples
from newsloop.training.ranking import export_ranker, train_ranker
from newsloop.workspace import Workspace

GROUPS = {
    "nothing": [],
    "article counters": ranking.ARTICLE,
    "segment counters": ranking.SEGMENT,
    "earlier impressions and tastes": ranking.ENCOUNTER,
    "what followed": ranking.LINK,
    "live affinity": ranking.AFFINITY,
    "the towers' score": ranking.NOMINATION,
}
LOGS = {
    "EB-NeRD": ({"events": str(DATA / "ebnerd_demo"), "format": "ebnerd"}, "pages", "auc"),
    "Globo": (GLOBO, "catalogue", "hit_rate"),
}


def retrain_without(workspace: Workspace, whole: Quantiles, dropped: list[str]) -> None:
    folder, settings = workspace.artifacts / "examples", workspace.settings
    kept = {n: c for n, c in whole.curves.items() if n.removeprefix("relative_") not in dropped}
    quantiles, examples = Quantiles(curves=kept), ListExamples.load_normalised(folder)
    (folder / QUANTILES).write_text(quantiles.model_dump_json())
    examples = replace(examples, features=examples.features[:, [n in kept for n in whole.curves]])
    ranker, _ = train_ranker(examples, quantiles, settings.ranker, settings.seed)
    export_ranker(ranker, examples, workspace.artifacts / "ranker")


def main() -> None:
    require_data()
    for log, (data, task, metric) in LOGS.items():
        with workspace_through("ranker", data=data, dqn={"enabled": False}) as workspace:
            whole = Quantiles.read(workspace.artifacts / "examples" / QUANTILES)
            for group, names in GROUPS.items():
                with redirect_stdout(sys.stderr):
                    if names:
                        retrain_without(workspace, whole, names)
                    run_stage("package", workspace)
                    run_stage("evaluate", workspace)
                found = json.loads((workspace.reports / "metrics.json").read_bytes())
                own, trending = (found[name][task][metric] for name in ("supervised", "trending"))
                print(
                    f"{log} {metric} without {group}: {own:.3f} (trending {trending:.3f})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
