"""Start, measure and end shadows, canaries, A/B tests and holdbacks."""

from contextlib import closing
from statistics import mean, median
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel

from newsloop.errors import NewsloopError
from newsloop.evaluation.arms import rewards_of
from newsloop.eventlog.decisions import DecisionLog
from newsloop.eventlog.journal import Journal
from newsloop.releases.pointer import TRENDING, Experiment, Mode, Pointer
from newsloop.releases.recipe import Recipe
from newsloop.releases.registry import Registry
from newsloop.rollout.canary import WIDE_SHARE, Move, Reading, next_move, take_reading
from newsloop.rollout.notices import notify
from newsloop.workspace import Workspace, write_json

_HOLDBACK_SHARE, _HOLDBACK_HOURS, _SHADOW_LISTS = 0.02, 14 * 24, 20_000
_KEPT_READINGS = 500


class Shadowing(BaseModel):
    lists: int
    overlap: float  # with the lists that were served
    fallback_rate: float
    median_ms: float


class ExperimentRecord(BaseModel):
    format_version: Literal[1] = 1
    experiment: Experiment
    control: str
    readings: list[Reading] = []
    shadowing: Shadowing | None = None
    status: str = "No readers yet."

    @property
    def summary(self) -> str:
        test = self.experiment
        return f"{test.mode} of {test.release} on {test.share:.0%} of readers: {self.status}"


def start(
    workspace: Workspace,
    mode: Mode,
    release: str,
    share: float | None = None,
    *,
    by: str,
    reason: str,
) -> Experiment:
    registry, settings = Registry(workspace), workspace.settings.rollout
    shares = {"ab": WIDE_SHARE, "holdback": _HOLDBACK_SHARE}
    with registry.editing() as pointer:
        slot = "holdback" if mode == "holdback" else "trial"
        running = getattr(pointer, slot)
        if running and not is_idle_canary(workspace, running):
            raise NewsloopError(
                f"A {running.mode} test is running. See `newsloop rollout stop --help`."
            )
        own, live = (_recipe(registry, name) for name in (release, registry.usable(pointer.live)))
        window = (
            settings.long_term_window_hours if own and own.is_long_term else settings.window_hours
        )
        experiment = Experiment(
            mode=mode,
            release=release,
            share=share or shares.get(mode, settings.first_share),
            window_hours=_HOLDBACK_HOURS if mode == "holdback" else window,
            # Only a retrain of what is live is excused from winning.
            must_win=not (own and live and own.policy == live.policy),
        )
        setattr(pointer, slot, experiment)
        pointer.record("start", release, by, f"{mode}: {reason}")
    _save(workspace, ExperimentRecord(experiment=experiment, control=pointer.live))
    return experiment


def stop(workspace: Workspace, *, holdback: bool, by: str, reason: str) -> Experiment:
    slot = "holdback" if holdback else "trial"
    with Registry(workspace).editing() as pointer:
        experiment: Experiment | None = getattr(pointer, slot)
        if not experiment:
            raise NewsloopError(f"No {slot} is running. See `newsloop rollout check`.")
        setattr(pointer, slot, None)
        pointer.record("stop", experiment.release, by, reason)
    return experiment


def is_idle_canary(workspace: Workspace, experiment: Experiment) -> bool:
    """One that no reader has met can be replaced at no loss."""
    if experiment.mode != "canary" or experiment.share >= WIDE_SHARE:
        return False
    with closing(DecisionLog(workspace)) as decisions:
        return decisions.exposures(experiment.step).is_empty()


def check_experiments(workspace: Workspace) -> list[ExperimentRecord]:
    """Measure what is running, and widen, promote or stop a canary that has earned it."""
    with FileLock(workspace.state / "experiments.lock"):
        pointer = Registry(workspace).pointer()
        running = filter(None, (pointer.trial, pointer.holdback))
        return [_check(workspace, experiment, pointer.live) for experiment in running]


def apply_move(pointer: Pointer, move: Move, reason: str, hours: float) -> None:
    if not (canary := pointer.trial) or move == "wait":
        return
    if move == "promote":
        pointer.promote(canary.release, "canary", reason)
        if canary.must_win:
            pointer.anchor = canary.release
        return
    pointer.record(move, canary.release, "canary", reason)
    wider = canary.model_copy(update={"share": WIDE_SHARE, "hours_so_far": hours})
    pointer.trial = wider if move == "widen" else None


def records(workspace: Workspace, count: int) -> list[ExperimentRecord]:
    """Newest first."""
    paths = sorted((workspace.state / "experiments").glob("*.json"), reverse=True)[:count]
    return [ExperimentRecord.model_validate_json(path.read_bytes()) for path in paths]


def _check(workspace: Workspace, experiment: Experiment, live: str) -> ExperimentRecord:
    record = ExperimentRecord(experiment=experiment, control=live)
    if (path := workspace.state / _name(experiment)).exists():
        record = ExperimentRecord.model_validate_json(path.read_bytes())
    record.experiment = experiment
    with closing(DecisionLog(workspace)) as decisions, closing(Journal(workspace)) as journal:
        if experiment.mode == "shadow":
            _read_shadow(record, decisions)
        elif len(exposures := decisions.exposures(experiment.step)):
            events = journal.events_since(exposures["time"].to_numpy().min(), "click", "read")
            # If feedback stops arriving, no window closes, and nothing is concluded.
            now = min(decisions.newest_time(), journal.newest_event() or 0)
            metric = workspace.settings.gate.metric
            _read_arms(
                workspace,
                record,
                take_reading(experiment, exposures, rewards_of(events), metric, now),
            )
    _save(workspace, record)
    return record


def _read_arms(workspace: Workspace, record: ExperimentRecord, reading: Reading) -> None:
    if len(record.readings) >= _KEPT_READINGS:
        record.readings = record.readings[::2]
    record.readings.append(reading)
    experiment, lift = record.experiment, reading.primary.lift
    if experiment.mode != "canary":
        decided = lift and lift.excludes_zero() and not reading.uneven
        record.status = (
            f"{lift.value:+.1%} in {reading.metric}." if lift and decided else "Undecided."
        )
        return
    move, reason = next_move(experiment, reading, workspace.settings)
    done = {"wait": "", "widen": "Widened. ", "promote": "Promoted. ", "stop": "Rolled back. "}
    record.status = done[move] + reason
    if move != "wait":
        with Registry(workspace).editing() as pointer:
            if pointer.trial == experiment:
                apply_move(pointer, move, reason, reading.hours)
    if move == "stop":
        notify("rollback", f"The canary of {experiment.release} was rolled back. {reason}")


def _read_shadow(record: ExperimentRecord, decisions: DecisionLog) -> None:
    bodies = (decision.body for decision in decisions.latest(_SHADOW_LISTS))
    pairs = [
        ({item["item_id"] for item in body["items"]}, body["shadow"])
        for body in bodies
        if body.get("shadow", {}).get("release") == record.experiment.release and body["items"]
    ]
    if pairs:
        record.shadowing = found = Shadowing(
            lists=len(pairs),
            overlap=mean(
                sum(i["item_id"] in ids for i in s["items"]) / len(ids) for ids, s in pairs
            ),
            fallback_rate=mean("fallback" in shadow for _, shadow in pairs),
            median_ms=1000 * median(shadow["seconds"] for _, shadow in pairs),
        )
        record.status = (
            f"{found.lists:,} lists, {found.overlap:.0%} as served, "
            f"{found.fallback_rate:.1%} failed, {found.median_ms:.1f} ms."
        )


def _recipe(registry: Registry, release: str) -> Recipe | None:
    return None if release == TRENDING else Recipe.read(registry.verified(release))


def _name(experiment: Experiment) -> str:
    return f"experiments/{experiment.started_at:%Y%m%dT%H%M%S%f}-{experiment.id}.json"


def _save(workspace: Workspace, record: ExperimentRecord) -> None:
    write_json(workspace.state / _name(record.experiment), record)
