"""Act on the gate's verdict. This changes the world, so it is no stage of the pipeline."""

import json
from importlib.metadata import version

from pydantic import BaseModel

from newsloop.features.history import Snapshots
from newsloop.releases import files
from newsloop.releases.recipe import Recipe, release_id
from newsloop.releases.registry import Registry
from newsloop.rollout.gate import GateReport, Judgement
from newsloop.workspace import Workspace


class Outcome(BaseModel):
    judgement: Judgement
    action: str  # what was done about it
    live: str


def register_candidates(workspace: Workspace) -> list[str]:
    """Keep every candidate with its evidence, so that even a rejected one can be looked at."""
    registry, reports = Registry(workspace), workspace.reports
    evaluation = json.loads((reports / "evaluation.json").read_bytes())
    counts = json.loads((reports / "validation.json").read_bytes())
    judgements = _gate(workspace).judgements
    for judgement in judgements:
        folder = workspace.artifacts / "candidates" / judgement.policy
        span = Recipe.read(folder).model_dump(include={"trained_from", "trained_until"})
        registry.add(
            release_id(folder),
            [*files.served(folder), workspace.root / "dvc.lock"],
            newsloop_version=version("newsloop"),
            params=workspace.settings.model_dump(mode="json"),
            data={**span, **{name: counts[name] for name in ("events", "users", "items")}},
            evaluation=evaluation,
            gate=judgement.model_dump(),
        )
    return [judgement.release for judgement in judgements]


def act_on_verdict(workspace: Workspace) -> Outcome:
    registry, gate = Registry(workspace), _gate(workspace)
    favoured = gate.judgements[0]
    # New state is in place before any pointer moves.
    Snapshots(workspace).adopt()
    action = _act(registry, favoured, gate.live)
    return Outcome(judgement=favoured, action=action, live=registry.pointer().live)


def _act(registry: Registry, judgement: Judgement, judged_against: str) -> str:
    pointer = registry.pointer()
    if judgement.verdict != "promote":
        return f"Kept {pointer.live} live."
    if pointer.was_withdrawn(judgement.release):
        return f"Kept {pointer.live} live: {judgement.release} was withdrawn before."
    if registry.usable(pointer.live) != judged_against:
        return f"Kept {pointer.live} live: it went live after the comparison. Run again."
    registry.promote(judgement.release, by="gate", reason=judgement.reason)
    return f"Promoted {judgement.release}."


def _gate(workspace: Workspace) -> GateReport:
    return GateReport.model_validate_json((workspace.reports / "gate.json").read_bytes())
