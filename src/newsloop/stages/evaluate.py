"""Ask the candidates, trending and the live release the held-out questions."""

from dataclasses import replace

from newsloop.data.schema import before
from newsloop.errors import NewsloopError
from newsloop.evaluation import holdout, report
from newsloop.evaluation.logged_lists import evaluate_logged
from newsloop.eventlog.segments import served_lists
from newsloop.features.questions import Split
from newsloop.releases.models import Release, load_release
from newsloop.releases.parents import tables_of_run
from newsloop.releases.pointer import TRENDING
from newsloop.releases.registry import Registry
from newsloop.stages import made
from newsloop.workspace import Workspace, write_json


def run(workspace: Workspace) -> None:
    settings = workspace.settings
    # The supervised candidate comes first.
    folders = sorted((workspace.artifacts / "candidates").iterdir(), reverse=True)
    candidates = {folder.name: Release(folder) for folder in folders}
    end = Split.load(workspace.artifacts / "features").end
    # The live release may have trained on a holdout that ends early.
    rivals: dict[str, Release | None] = {TRENDING: None} if end else _rivals(Registry(workspace))
    everyone = {**candidates, **rivals}
    ids = {name: release.id if release else TRENDING for name, release in everyone.items()}
    start = max(release.recipe.trained_until for release in everyone.values() if release)
    distinct = {ids[name]: release for name, release in everyone.items()}
    tables, served = replace(tables_of_run(workspace), since=start), served_lists(workspace, start)
    if end:
        tables = replace(tables, source=tables.source.filter(before(end)))
    traced = [release.id for release in candidates.values()]
    answers = holdout.ask(tables, served, start, distinct, traced, settings)

    reports = {name: report.describe_policy(answers, ids[name]) for name in everyone}
    for name, release in candidates.items():
        own, live = reports[name], ids.get("live", TRENDING)
        own.ndcg_against = report.compare(answers, release.id, {role: ids[role] for role in rivals})
        own.off_policy = evaluate_logged(answers.traces[release.id], live, settings.gate.metric)
        own.long_term = release.recipe.is_long_term
    evaluation = report.Evaluation(
        simulated=settings.data.events is None,
        holdout_start=start,
        k=settings.evaluation.k,
        candidates={name: reports[name] for name in candidates},
        rivals={name: reports[name] for name in rivals},
    )
    write_json(workspace.reports / "evaluation.json", evaluation)
    write_json(workspace.reports / "metrics.json", evaluation.headline())
    plots = made(workspace.reports / "plots")
    first = answers.rows.filter(policy=ids[folders[0].name])
    report.calibration(first).write_csv(plots / "calibration.csv")
    report.dial_costs(answers).write_csv(plots / "diversity.csv")
    print(f"Asked {len(first):,} held-out questions of {len(distinct)} policies.")


def _rivals(registry: Registry) -> dict[str, Release | None]:
    pointer, rivals = registry.pointer(), dict[str, Release | None]({TRENDING: None})
    for role, release in (("live", pointer.live), ("anchor", pointer.anchor)):
        if release != TRENDING:
            try:
                rivals[role] = load_release(registry, release)
            except NewsloopError as error:
                # No server would load it either, so a new release must not have to beat it.
                print(f"Not compared with the {role} release. {error}")
    return rivals
