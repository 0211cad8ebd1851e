"""`newsloop run`, `demo` and `stage`."""

import gc
import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsloop.cli.output import JsonFlag, console, notes, print_json, print_table
from newsloop.errors import TRY_AGAIN, UnavailableError

if TYPE_CHECKING:
    from newsloop.rollout.release import Outcome
    from newsloop.workspace import Workspace


def run(as_json: JsonFlag = False) -> None:
    """Run the flow from ingest to release."""
    from newsloop.workspace import Workspace

    workspace = Workspace()
    outcome = _run_flow(workspace)
    if as_json:
        print_json(_summary(outcome))
    else:
        _print_outcome(workspace, outcome)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("demo"), as_json: JsonFlag = False
) -> None:
    """Make a workspace with a simulated publisher, and run the flow on it."""
    from newsloop.cli.lists import one_list, print_list
    from newsloop.config.data import DataSettings
    from newsloop.scaffold import create_workspace
    from newsloop.workspace import Workspace

    is_demo = (folder / "params.yaml").is_file() and Workspace(folder).settings.data.events is None
    if not is_demo:
        # Simulated days pass in minutes, so `up --simulate` must look and retrain sooner.
        triggers = {"new_events": 60_000, "watch_every_seconds": 30}
        create_workspace(folder, DataSettings(), triggers=triggers, rollout={"max_days": 3})
    workspace = Workspace(folder)
    outcome = _run_flow(workspace)
    answer = one_list(workspace, {"user_id": "reader-0"})
    next_command = f"cd {shlex.quote(str(folder))} && newsloop up --simulate"
    if as_json:
        print_json({**_summary(outcome), "list": answer, "next": next_command})
        return
    _print_outcome(workspace, outcome)
    console.print("\nThe list for the simulated reader-0:")
    print_list(answer)
    console.print(f"\nNext:\n  {next_command}")


def tune(
    trials: Annotated[int, typer.Option(min=1, max=1000)] = 12, as_json: JsonFlag = False
) -> None:
    """Search the ranker's settings on earlier days. See the trials with `dvc exp show`."""
    from newsloop.flows import tuning
    from newsloop.workspace import Workspace

    def show(trial: tuning.Trial) -> None:
        notes.print(
            f"{trial.name}: nDCG {trial.lift:+.1%} over trending, {trial.settings or 'as set'}"
        )

    notes.print(f"Running {trials} trials; the first builds the features.")
    done = tuning.tune(Workspace(), trials, show)
    best = max(done, key=lambda trial: trial.lift)
    if as_json:
        print_json({"best": best.model_dump(), "trials": [trial.model_dump() for trial in done]})
    elif best.settings:
        console.print("The best trial had these. Put them in params.yaml, then `newsloop run`:")
        print_table(("setting", "value"), best.settings.items())
    else:
        console.print("No trial beat the current settings.")


def stage(name: str) -> None:
    """Run one stage's code. dvc.yaml calls this."""
    from newsloop.stages import run_stage
    from newsloop.workspace import Workspace

    # A stage imports millions of objects that live as long as it does.
    gc.set_threshold(200_000)
    try:
        run_stage(name, Workspace())
    except UnavailableError as error:
        notes.print(f"Error: {error}")
        raise typer.Exit(TRY_AGAIN) from None
    gc.freeze()  # or Python would walk them all again as it exits


def _run_flow(workspace: "Workspace") -> "Outcome":
    from newsloop.flows.server import prefect_server

    _ = workspace.settings  # a wrong setting is reported before anything starts
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    notes.print("Starting the flow.")
    with prefect_server(workspace):
        from newsloop.flows.training import flush, retrain

        try:
            return retrain(str(workspace.root))
        finally:
            flush()


def _summary(outcome: "Outcome") -> dict[str, object]:
    judgement = outcome.judgement.model_dump()
    candidate = judgement.pop("release")
    return {"release": outcome.live, "candidate": candidate, **judgement, "action": outcome.action}


def _print_outcome(workspace: "Workspace", outcome: "Outcome") -> None:
    from newsloop.evaluation.report import Evaluation

    evaluation = Evaluation.model_validate_json(
        (workspace.reports / "evaluation.json").read_bytes()
    )
    columns = ("auc", "mrr", "ndcg", "hit_rate")
    rows = [
        (task, policy, *(f"{metrics[name]:.3f}" if name in metrics else "" for name in columns))
        for policy, tasks in evaluation.headline().items()
        for task, metrics in tasks.items()
    ]
    console.print("\nHeld-out ranking" + " (simulated readers)" * evaluation.simulated + ":")
    header = ("task", "policy", "AUC", "MRR", f"nDCG@{evaluation.k}", f"hit rate@{evaluation.k}")
    print_table(header, sorted(rows, key=lambda row: row[0]))
    judgement = outcome.judgement
    console.print(f"\nVerdict on {judgement.policy}: {judgement.verdict}. {judgement.reason}")
    console.print(outcome.action)
