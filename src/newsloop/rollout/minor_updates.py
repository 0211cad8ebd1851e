"""The DQN's minor update: move towards the perturbed network if readers preferred it."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from newsloop.eventlog.decisions import DecisionLog
from newsloop.eventlog.journal import Journal
from newsloop.releases import files
from newsloop.releases.perturbation import perturb, step_towards_rival
from newsloop.releases.pointer import TRENDING
from newsloop.releases.recipe import release_id
from newsloop.releases.registry import Registry
from newsloop.workspace import Workspace

MIN_CLICKS, _LOOK_BACK_SECONDS = 20, 6 * 3600


def rival_won(credits: list[float]) -> bool | None:
    """From the perturbed ranking's part in each click. None while there are too few."""
    return sum(credits) > len(credits) / 2 if len(credits) >= MIN_CLICKS else None


def next_duel(folder: Path, random: np.random.Generator, *, won: bool) -> None:
    if won:
        step_towards_rival(folder)
    perturb(folder, random)


def minor_update(workspace: Workspace) -> str:
    """The result is a release like any other, so `newsloop rollback` undoes it."""
    registry = Registry(workspace)
    pointer = registry.pointer()
    if pointer.live == TRENDING or not (registry.verified(pointer.live) / files.PERTURBED).exists():
        return "The live release does not explore by dueling."
    credits = _credits(workspace, pointer.live)
    if pointer.trial or (won := rival_won(credits)) is None:
        return "Waiting for a running test to end, or for more clicks."
    reason = f"The perturbed network earned {np.mean(credits):.1%} of {len(credits):,} clicks."
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(registry.verified(pointer.live), Path(scratch, "release"))
        next_duel(folder, np.random.default_rng(), won=won)
        evidence = registry.manifest(pointer.live).model_dump(
            exclude={"id", "hashes", "created_at"}
        )
        evidence["gate"] |= {"verdict": "minor update", "reason": f"From {pointer.live}. {reason}"}
        release = release_id(folder)
        registry.add(release, files.served(folder), **evidence)
    with registry.editing() as current:
        if current == pointer:
            current.promote(release, "minor update", reason)
    return f"{reason} {current.live} is live."


def _credits(workspace: Workspace, live: str) -> list[float]:
    with closing(Journal(workspace)) as journal, closing(DecisionLog(workspace)) as decisions:
        clicks = journal.events_since(decisions.newest_time() - _LOOK_BACK_SECONDS, "click")
        clicked = {
            (click["request_id"], click["item_id"]) for click in clicks if "request_id" in click
        }
        return [
            credit
            for decision in decisions.named({request_id for request_id, _ in clicked})
            if decision.release == live
            for item, credit in zip(
                decision.body["items"], decision.body.get("credits", ()), strict=False
            )
            if (decision.request_id, item["item_id"]) in clicked
        ]
