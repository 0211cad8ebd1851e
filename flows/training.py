"""The flow from ingest to release: one task for each stage of dvc.yaml."""

import os
import subprocess
import sys
import time
from typing import Any

from prefect import flow, get_run_logger, runtime, task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.events.worker import EventsWorker
from prefect.futures import PrefectFuture
from prefect.logging.handlers import APILogWorker
from prefect.task_runners import ThreadPoolTaskRunner

from newsloop.errors import NewsloopError, UnavailableError
from newsloop.evaluation.report import Evaluation
from newsloop.flows import graph
from newsloop.flows.processes import child, tool
from newsloop.releases.remote import publish
from newsloop.rollout.experiments import check_experiments
from newsloop.rollout.release import Outcome, act_on_verdict, register_candidates
from newsloop.rollout.runs import RunRecord, StageRecord, is_running, run_lock
from newsloop.workspace import Workspace


def say(line: str) -> None:
    get_run_logger().info("%s", line)
    print(line, file=sys.stderr, flush=True)


def flush() -> None:
    """Hand Prefect its last events and logs while its server is still up."""
    EventsWorker.drain_all()
    APILogWorker.drain_all()


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    return isinstance(state.data, UnavailableError)


@task(
    task_run_name="{name}",
    retries=2,
    retry_delay_seconds=[2, 20],
    retry_condition_fn=_may_pass,
    cache_policy=NO_CACHE,
)
def stage(root: str, name: str) -> StageRecord:
    began = time.monotonic()
    ran = graph.reproduce(Workspace(root), name, lambda line: say(f"{name:>10}  {line}"))
    record = StageRecord(name=name, ran=ran, seconds=time.monotonic() - began)
    say(f"{name:>10}  " + (f"done in {record.seconds:.0f} s" if ran else "up to date"))
    return record


@task(retries=3, retry_delay_seconds=10, retry_condition_fn=_may_pass, cache_policy=NO_CACHE)
def release(root: str) -> Outcome:
    workspace = Workspace(root)
    register_candidates(workspace)
    publish(workspace)
    outcome = act_on_verdict(workspace)
    evaluation = Evaluation.model_validate_json(
        (workspace.reports / "evaluation.json").read_bytes()
    )
    figures = [
        {"policy": policy, "task": name, **metrics}
        for policy, tasks in evaluation.headline().items()
        for name, metrics in tasks.items()
    ]
    title = "Held-out ranking" + " (simulated)" * evaluation.simulated
    create_table_artifact(figures, key="evaluation", description=title)
    judgement = outcome.judgement
    lines = [f"# {judgement.verdict}", f"{judgement.reason} {outcome.action}", ""]
    lines += [f"- **{check.outcome}**: {check}" for check in judgement.checks]
    create_markdown_artifact("\n".join(lines), key="verdict")
    return outcome


@flow(task_runner=ThreadPoolTaskRunner(max_workers=min(os.cpu_count() or 1, 4)))
def retrain(root: str, trigger: str = "manual") -> Outcome:
    """Ingest, validate, train, evaluate and judge, then act on the verdict."""
    workspace = Workspace(root)
    _ = workspace.settings  # a wrong setting is reported before any stage starts
    if is_running(workspace):
        say("Waiting for the run in progress.")
    with (
        run_lock(workspace),
        RunRecord(id=runtime.flow_run.id, trigger=trigger).kept(workspace) as record,
    ):
        # A canary that has been decided must make way before the rivals are noted.
        for look in check_experiments(workspace):
            say(look.summary)
        _run_stages(workspace, record)
        record.outcome = release(root)
        return record.outcome


def _run_stages(workspace: Workspace, record: RunRecord) -> None:
    futures: dict[str, PrefectFuture[StageRecord]] = {}
    # The first run on a machine compiles the kernels, and need not do so one stage at a time.
    with child(tool("newsloop.recommender.warmup"), stderr=subprocess.DEVNULL):
        for name, upstream in graph.upstream_stages(workspace).items():
            earlier = [futures[other] for other in upstream]
            futures[name] = stage.submit(str(workspace.root), name, wait_for=earlier)  # type: ignore[call-overload]
        for future in futures.values():
            future.wait()
            if future.state.is_completed():
                record.stages.append(future.result())
                record.save(workspace)
    for future in futures.values():
        if future.state.is_failed() or future.state.is_crashed():
            raise NewsloopError(str(future.result(raise_on_failure=False)))
