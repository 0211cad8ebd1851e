"""Everything that is written to the log on a caller's behalf. Any thread may call it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from typing_extensions import TypedDict

from newsloop.config import describe
from newsloop.data.encoder import Encoder, load_encoder
from newsloop.data.erasure import erase_from_files, reader_digest, remember_erased
from newsloop.data.records import Event, Item, Message, given_fields
from newsloop.data.schema import UNIT_COLUMNS, unit_of
from newsloop.errors import NewsloopError
from newsloop.eventlog.decisions import DecisionLog
from newsloop.eventlog.journal import Appended, Body, Journal, Kind
from newsloop.features.history import Snapshots
from newsloop.features.text import id_hash
from newsloop.recommender.rules import NewRule
from newsloop.workspace import Workspace

MAX_RULES = 10_000
Record = TypeVar("Record", bound=Message)


class Rejection(TypedDict):
    index: int
    reason: str


class Receipt(TypedDict):
    accepted: int
    duplicates: int
    rejected: list[Rejection]


class Intake:
    def __init__(self, workspace: Workspace, journal: Journal, decisions: DecisionLog) -> None:
        self._workspace, self._journal, self._decisions = workspace, journal, decisions
        self.zone = ZoneInfo(workspace.settings.data.timezone)

    def add_events(self, rows: Sequence[object]) -> Receipt:
        """When this returns, the accepted events are on disk."""
        events, rejected = self._checked(Event, rows)
        accepted, of_erased = self._store(list(events.values()))
        places = list(events)
        rejected += [
            Rejection(index=places[at], reason="the reader was erased") for at in of_erased
        ]
        rejected.sort(key=lambda rejection: rejection["index"])
        duplicates = len(rows) - accepted - len(rejected)
        return Receipt(accepted=accepted, duplicates=duplicates, rejected=rejected)

    def add_items(self, rows: Sequence[object]) -> Receipt:
        items, rejected = self._checked(Item, rows)
        titled = [item for item in items.values() if "title" in item and "embedding" not in item]
        if titled and self._encoder:
            vectors = self._encoder([item["title"] for item in titled]).tolist()
            for item, vector in zip(titled, vectors, strict=True):
                item["embedding"] = vector
        self._journal.add(Kind.ITEM, list(items.values()))
        return Receipt(accepted=len(items), duplicates=0, rejected=rejected)

    def add_rule(self, rule: NewRule) -> int:
        if self._journal.count(Kind.RULE) - self._journal.count(Kind.LIFT) >= MAX_RULES:
            raise NewsloopError(f"There are {MAX_RULES:,} rules already. Lift some.")
        return self._journal.add(Kind.RULE, [given_fields(rule)])

    def lift_rule(self, rule_id: int, author: str | None) -> None:
        self._journal.add(Kind.LIFT, [{"rule_id": rule_id, "author": author}])

    def audit_trail(self, latest: int = 0) -> list[dict[str, Any]]:
        """Every rule that was made or lifted, or the `latest` of them, oldest first."""
        return [
            {"rule_id": entry.position, "change": entry.kind, "at": entry.time, **entry.body}
            for entry in self._journal.all_of(Kind.RULE, Kind.LIFT)[-latest:]
        ]

    def erase(self, user_id: str) -> None:
        """The reader is shut out first, so that a failure part-way can simply be retried."""
        remember_erased(self._workspace, [reader_digest(user_id)])
        self._journal.erase(user_id, id_hash(user_id))
        self._decisions.erase(user_id)
        Snapshots(self._workspace).erase(self._journal)
        erase_from_files(self._workspace, {reader_digest(user_id)})

    def _store(self, events: list[Body]) -> Appended:
        """An impression is stored with the variant that was proposed, whatever the site showed."""
        shown = {
            place: (unit_of(*map(event.get, UNIT_COLUMNS)), event["item_id"])
            for place, event in enumerate(events)
            if event["event"] == "impression"
        }
        found = (
            self._decisions.proposals(*map(set, zip(*shown.values(), strict=True))) if shown else []
        )
        proposed = {
            (p.unit, p.item_id): {
                "proposed_variant_id": p.variant_id,
                "variant_propensity": p.propensity,
            }
            for p in found
        }
        notes = {place: proposed[pair] for place, pair in shown.items() if pair in proposed}
        return self._journal.add_events(events, notes) if events else Appended(0, [])

    @cached_property
    def _encoder(self) -> Encoder | None:
        name = self._workspace.settings.text.encoder
        return load_encoder(name) if name else None

    def _checked(
        self, kind: type[Record], rows: Sequence[object]
    ) -> tuple[dict[int, Body], list[Rejection]]:
        good, rejected = {}, []
        for index, row in enumerate(rows):
            try:
                good[index] = given_fields(kind.model_validate(row, context=self.zone))
            except ValidationError as error:
                rejected.append(Rejection(index=index, reason=describe(error)))
        return good, rejected
