"""Act on the gate's verdict. This changes the world, so it is no stage of the pipeline."""

import json
from importlib.metadata import version

from pydantic import BaseModel

from newsloop.evaluation.message_effects import publish_effects
from newsloop.features.history import Snapshots
from newsloop.releases.recipe import Recipe, release_id
from newsloop.releases.registry import Registry
from newsloop.rollout.experiments import is_idle_canary, start
from newsloop.rollout.gate import GateReport, Judgement
from newsloop.rollout.notices import notify
from newsloop.workspace import Workspace


class Outcome(BaseModel):
    judgement: Judgement
    action: str  # what was done about it
    live: str


def register_candidates(workspace: Workspace) -> None:
    """Keep every candidate with its evidence, so that even a rejected one can be looked at."""
    registry, reports = Registry(workspace), workspace.reports
    evaluation = json.loads((reports / "evaluation.json").read_bytes())
    counts = json.loads((reports / "validation.json").read_bytes())
    for judgement in _gate(workspace).judgements:
        folder = workspace.artifacts / "candidates" / judgement.policy
        span = Recipe.read(folder).model_dump(include={"trained_from", "trained_until"})
        registry.add(
            release_id(folder),
            [*sorted(folder.iterdir()), workspace.root / "dvc.lock"],
            newsloop_version=version("newsloop"),
            params=workspace.settings.model_dump(mode="json"),
            data={**span, **{name: counts[name] for name in ("events", "users", "items")}},
            evaluation=evaluation,
            gate=judgement.model_dump(),
        )


def act_on_verdict(workspace: Workspace) -> Outcome:
    registry, gate = Registry(workspace), _gate(workspace)
    # New state is in place before any pointer moves.
    Snapshots(workspace).adopt()
    publish_effects(workspace)
    judgement = _favoured(registry, gate)
    action = _act(workspace, judgement, gate.live)
    if judgement.verdict == "reject":
        notify("rejection", f"The gate rejected {judgement.release}. {judgement.reason}")
    return Outcome(judgement=judgement, action=action, live=registry.pointer().live)


def _favoured(registry: Registry, gate: GateReport) -> Judgement:
    """Policies that only live readers can tell apart take turns on the canary."""
    policies = {manifest.id: manifest.gate["policy"] for manifest in registry.manifests()}
    tried = {policies.get(move.release): at for at, move in enumerate(registry.pointer().moves)}
    best = gate.judgements[0]
    equals = [judgement for judgement in gate.judgements if judgement.verdict == best.verdict]
    return min(equals, key=lambda j: tried.get(j.policy, -1)) if best.verdict == "canary" else best


def _act(workspace: Workspace, judgement: Judgement, judged_against: str) -> str:
    registry = Registry(workspace)
    pointer = registry.pointer()
    kept = f"Kept {pointer.live} live"
    if judgement.verdict in ("reject", "unchanged"):
        return f"{kept}."
    if pointer.was_withdrawn(judgement.release):
        return f"{kept}: {judgement.release} was withdrawn before."
    if registry.usable(pointer.live) != judged_against:
        return f"{kept}: it went live after the comparison. Run again."
    if pointer.trial and not is_idle_canary(workspace, pointer.trial):
        return f"{kept}: the {pointer.trial.mode} test of {pointer.trial.release} is still running."
    if judgement.verdict == "promote":
        registry.promote(judgement.release, by="gate", reason=judgement.reason)
        return f"Promoted {judgement.release}."
    canary = start(workspace, "canary", judgement.release, by="gate", reason=judgement.reason)
    return f"{kept}, and started {canary.release} on {canary.share:.0%} of readers."


def _gate(workspace: Workspace) -> GateReport:
    return GateReport.model_validate_json((workspace.reports / "gate.json").read_bytes())
