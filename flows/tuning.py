"""Search settings with Optuna. Each trial is a DVC experiment on days before the gate's holdout."""

import secrets
import subprocess
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from newsloop.errors import NewsloopError, missing_extra
from newsloop.evaluation.report import Evaluation
from newsloop.flows.processes import child, tool
from newsloop.rollout.runs import run_lock
from newsloop.workspace import Workspace

SPACE: dict[str, list[Any]] = {
    "ranker.hidden": ["[64, 64]", "[128, 128]", "[256, 128]"],
    "ranker.epochs": [4, 6, 8, 12],
    "ranker.batch_size": [64, 128, 256],
    "ranker.learning_rate": [0.001, 0.0015, 0.003, 0.006],
    "examples.negatives": [11, 23, 47],
}


class Trial(BaseModel):
    name: str
    settings: dict[str, Any]
    lift: float  # in nDCG, over trending


def tune(workspace: Workspace, trials: int, show: Callable[[Trial], None]) -> list[Trial]:
    """The first trial is the current settings. params.yaml is left as it was."""
    try:
        import optuna
    except ImportError:
        raise missing_extra("newsloop tune", "tune") from None
    settings, saved, done = workspace.settings, workspace.params.read_bytes(), []
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=4)
    study, label = optuna.create_study(direction="maximize", sampler=sampler), secrets.token_hex(2)
    fixed = {
        "split.unused_share": settings.split.holdout_share,
        "dqn.enabled": False,
        "reinforce.enabled": False,
    }
    with run_lock(workspace):
        try:
            for number in range(trials):
                asked = study.ask() if number else None
                chosen = (
                    {key: asked.suggest_categorical(key, v) for key, v in SPACE.items()}
                    if asked
                    else {}
                )
                name = f"tune-{label}-{number}"
                done.append(
                    Trial(name=name, settings=chosen, lift=_run(workspace, name, fixed | chosen))
                )
                if asked:
                    study.tell(asked, done[-1].lift)
                show(done[-1])
        finally:
            workspace.params.write_bytes(saved)
    return done


def _run(workspace: Workspace, name: str, changes: dict[str, Any]) -> float:
    options = [part for key, value in changes.items() for part in ("-S", f"++{key}={value}")]
    command = tool("dvc", "--wait-for-lock", "exp", "run", "--name", name, *options, "evaluate")
    with child(
        command, cwd=workspace.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as dvc:
        output = list(dvc.stdout or ())
        if dvc.wait():
            raise NewsloopError(f"The trial {name} failed:\n{''.join(output[-5:])}")
    evaluation = Evaluation.model_validate_json(
        (workspace.reports / "evaluation.json").read_bytes()
    )
    if not (lift := evaluation.candidates["supervised"].ndcg_against["trending"]["all"].relative):
        raise NewsloopError("The log has too few clicks to tune on. Add more days.")
    return lift.value
