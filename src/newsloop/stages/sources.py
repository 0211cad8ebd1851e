"""Seal the server's log, and write down what DVC cannot see: code, inputs and the live release."""

from contextlib import closing

from newsloop import stages
from newsloop.code_hashes import code_hash
from newsloop.data.erasure import erase_from_files, erased_digests, remember_erased
from newsloop.data.sources import digest, source_fingerprint
from newsloop.eventlog.decisions import DecisionLog
from newsloop.eventlog.journal import Journal, Kind
from newsloop.eventlog.segments import apply_retention, seal
from newsloop.releases.registry import Registry
from newsloop.workspace import Workspace, write_json

_OF_TRAINING = {
    *("seed", "data", "text", "split", "memory", "features", "retrieval", "nominators"),
    *("examples", "ranker"),
}


def run(workspace: Workspace) -> None:
    settings = workspace.settings
    with closing(Journal(workspace)) as journal, closing(DecisionLog(workspace)) as decisions:
        if count := seal(workspace, journal, decisions):
            print(f"Sealed {count:,} events from the server's log.")
        apply_retention(workspace, journal, decisions)
        erased = {entry.body["digest"] for entry in journal.all_of(Kind.ERASURE)}
    if elsewhere := erased - erased_digests(workspace):  # asked of another host
        erase_from_files(workspace, elsewhere)
        remember_erased(workspace, elsewhere)
    simulation = {"seed": settings.seed, **settings.simulator.model_dump()}
    pointer = Registry(workspace).pointer()
    code = {name: code_hash(f"stages.{name}") for name in stages.NAMES}
    erasures = digest(*sorted(erased_digests(workspace)))
    # Weights carry over only while all of this stays the same. They would remember the erased.
    conditions = digest(
        settings.model_dump_json(include=_OF_TRAINING),
        *(code[name] for name in ("features", "early_towers", "retrieval", "examples", "ranker")),
        erasures,
    )
    sources = {
        "code": code,
        "conditions": conditions if settings.retraining.warm_starts else None,
        "simulation": simulation if settings.data.events is None else None,
        "inputs": source_fingerprint(settings.data, workspace.root),
        "erased": erasures,
        "rivals": {"live": pointer.live, "anchor": pointer.anchor},
    }
    write_json(workspace.artifacts / "sources.yaml", sources)
