"""The live recommender of one workspace, with no HTTP in it."""

import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from newsloop.data.erasure import reader_digest
from newsloop.data.records import given_fields
from newsloop.data.schema import unit_of
from newsloop.errors import NewsloopError, UnavailableError
from newsloop.eventlog.database import settle
from newsloop.eventlog.decisions import DecisionLog, Exposure, Logged, Proposal
from newsloop.eventlog.journal import Journal
from newsloop.eventlog.shared_files import SharedFiles
from newsloop.features import snapshot
from newsloop.features.history import Snapshots
from newsloop.features.state import FeatureState
from newsloop.recommender.messages import MAX_EXCLUDED, Decision, Request, new_request_id
from newsloop.recommender.rules import Rule
from newsloop.recommender.variants import Chooser
from newsloop.releases.registry import Registry
from newsloop.releases.remote import pull
from newsloop.serving.follower import Follower
from newsloop.serving.intake import Intake
from newsloop.serving.lineup import Assignment, Lineup
from newsloop.serving.proposals import add_variants
from newsloop.workspace import Workspace, file_version

logger = logging.getLogger(__name__)
# A restart replays at most about this many entries.
CHECKPOINT_ENTRIES = 200_000


class Service:
    """One thread at a time may use it, apart from `intake`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.journal, self.decisions = Journal(workspace), DecisionLog(workspace)
        self.intake = Intake(workspace, self.journal, self.decisions)
        self._snapshots = Snapshots(workspace)
        self._registry = Registry(workspace)
        self._shared = SharedFiles(workspace) if workspace.settings.log.database else None
        self._pulling: Future[list[str]] | None = None
        if self._shared:
            pull(workspace, self._shared, self._registry)
        if not self._snapshots.history.exists():
            self._snapshots.adopt()
        self._history = file_version(self._snapshots.history)
        self._follower, self.lineup = self._load()
        self._checkpointed = self._follower.origin.position
        self._background = ThreadPoolExecutor(1)
        self._reloading: Future[tuple[Follower, Lineup]] | None = None
        self._settling: Future[None] | None = None
        self._chooser = Chooser(workspace.settings.variants.sampler)
        self._last_complaint, self._erasures = 0.0, 0

    @property
    def state(self) -> FeatureState:
        return self._follower.state

    @property
    def rules(self) -> dict[int, Rule]:
        return self._follower.rules

    def catch_up(self) -> None:
        """Take in what any worker has acknowledged, and any move of the release pointer."""
        with suppress(UnavailableError):  # stale lists are better than none
            self._follower.catch_up(self.journal.head())
        self.lineup.refresh()

    def admit(self, request: Request) -> tuple[Request, Assignment, str]:
        """The request as it is understood, who answers it, and its id."""
        self.catch_up()
        if self.is_erased(request.user_id):
            request = request.model_copy(update={"user_id": None, "session_id": None})
        if request.after:
            request = request.model_copy(update={"exclude": self._seen(request, request.after)})
        request_id = new_request_id()
        unit = unit_of(request.user_id, request.session_id, request_id)
        return request, self.lineup.assign(unit), request_id

    def is_erased(self, user_id: str | None) -> bool:
        erased = self._follower.erased
        return bool(erased and user_id and reader_digest(user_id) in erased)

    def preview(self, request: Request) -> Decision:
        """The list that this reader would get. Nothing is logged or learned."""
        request, assignment, request_id = self.admit(request)
        return self._decide(request, assignment, request_id)[0]

    def recommend(self, request: Request) -> Decision:
        request, assignment, request_id = self.admit(request)
        decision, proposals = self._decide(request, assignment, request_id)
        logged = as_logged(request, decision)
        if assignment.shadow:
            began = time.perf_counter()
            unseen = assignment.shadow.recommend(request, self.rules.values())
            logged.body["shadow"] = {**unseen.answer(), "seconds": time.perf_counter() - began}
        decision.was_logged = self._log(logged, [*assignment.exposures, *proposals])
        return decision

    def _decide(
        self, request: Request, assignment: Assignment, request_id: str
    ) -> tuple[Decision, list[Proposal]]:
        decision = assignment.recommender.recommend(request, self.rules.values())
        decision.request_id = request_id
        return decision, add_variants(self.state, request, decision, self._chooser, self.decisions)

    def _log(self, decision: Logged, firsts: Iterable[Exposure | Proposal]) -> bool:
        """A log that cannot be written must not stop a list."""
        try:
            self.decisions.add(decision, firsts)
        except UnavailableError as error:
            if time.monotonic() - self._last_complaint > 60:
                self._last_complaint = time.monotonic()
                logger.error("%s", error)
            return False
        return True

    def maintain(self) -> None:
        """Call every second or so: swaps in a new history, and writes checkpoints."""
        if self._reloading and self._reloading.done():
            reloading, self._reloading = self._reloading, None
            self._follower, self.lineup = reloading.result()
            self._checkpointed = self._follower.origin.position
            logger.info("loaded a new history")
        history = file_version(self._snapshots.history)
        if history != self._history and not self._reloading:
            self._history, self._reloading = history, self._background.submit(self._load)
        self.catch_up()
        if self._follower.origin.position - self._checkpointed >= CHECKPOINT_ENTRIES:
            self.checkpoint()
        if not self._settling or self._settling.done():
            self._settling = self._background.submit(self._settle)
        if self._shared:
            self._follow_other_hosts(self._shared)

    def _follow_other_hosts(self, shared: SharedFiles) -> None:
        if len(self._follower.erased) != self._erasures:
            self._erasures = len(self._follower.erased)
            self._background.submit(self._snapshots.erase, self.journal)
        pulled, self._pulling = self._pulling, None
        if pulled and not pulled.done():
            self._pulling = pulled
        elif not pulled:
            self._pulling = self._background.submit(pull, self.workspace, shared, self._registry)
        elif pulled.result() or self.lineup.problem:
            self.lineup.refresh(again=True)

    def checkpoint(self) -> None:
        origin = self._follower.origin.model_copy()
        if origin.position > self._checkpointed:
            self._checkpointed = origin.position
            self._background.submit(self._save, snapshot.freeze(self.state, origin), origin)

    def close(self) -> None:
        self._background.shutdown()
        self.journal.close()
        self.decisions.close()

    def _load(self) -> tuple[Follower, Lineup]:
        settings = self.workspace.settings
        follower = Follower(self._snapshots, self.journal, settings.memory)
        with closing(Journal(self.workspace)) as own:
            follower.catch_up(own.head())
        return follower, Lineup(self._registry, follower.state, settings.lists)

    def _settle(self) -> None:
        settle(self.journal.engine)
        settle(self.decisions.engine)

    def _save(self, frozen: snapshot.Frozen, origin: snapshot.Origin) -> None:
        with suppress(OSError):  # a checkpoint only shortens the next start
            self._snapshots.save_checkpoint(frozen, origin, self.journal)

    def _seen(self, request: Request, previous: str) -> list[str]:
        for page in self.decisions.named([previous]):
            served = [item["item_id"] for item in page.body["items"]]
            seen = [*page.body["request"].get("exclude", ()), *served, *(request.exclude or ())]
            return list(dict.fromkeys(seen))[-MAX_EXCLUDED:]
        raise NewsloopError("after: no list has this request_id. Send `exclude` instead.")


def as_logged(request: Request, decision: Decision) -> Logged:
    asked = given_fields(request)
    if request.context:
        asked["context"] = given_fields(request.context)
    if request.candidates is not None:
        asked["candidates"] = True  # the eligible ones are in the body
    body: dict[str, Any] = {
        "request": asked,
        "items": decision.items,
        "candidates": decision.candidates,
        "settings": decision.settings,
        "rules": decision.rules,
        "fallback": decision.fallback,
    }
    if decision.rows is not None:
        body["rows"] = decision.rows
    if decision.credits:
        body["credits"] = decision.credits
    keys = (decision.request_id, decision.time, request.user_id or None, decision.release)
    return Logged(*keys, body, decision.logits)
