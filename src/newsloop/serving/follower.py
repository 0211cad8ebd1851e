"""One process's copy of what the journal says: feature state, rules and erasures."""

from itertools import groupby

from newsloop.config.pipeline import MemorySettings
from newsloop.eventlog.journal import Entry, Journal, Kind
from newsloop.features.forgetting import erase_reader
from newsloop.features.history import Snapshots
from newsloop.features.replay import observe
from newsloop.recommender.rules import NewRule, Rule

_STANDING = (Kind.RULE, Kind.LIFT, Kind.ERASURE)


class Follower:
    """Starts from a snapshot. Every worker applies the same entries in the same order."""

    def __init__(self, snapshots: Snapshots, journal: Journal, limits: MemorySettings) -> None:
        self._journal, self._limits = journal, limits
        self.state, self.origin = snapshots.load()
        self.rules: dict[int, Rule] = {}
        self.erased: set[str] = set()
        for entry in journal.all_of(*_STANDING):
            if entry.position <= self.origin.position:
                self._note(entry)

    def catch_up(self, head: int) -> None:
        for entries in self._journal.pages(self.origin.position, head):
            for kind, run in groupby(entries, lambda entry: entry.kind):
                self._apply(kind, list(run))
        self.origin.position = max(self.origin.position, head)

    def _apply(self, kind: str, entries: list[Entry]) -> None:
        if kind == Kind.EVENT:
            observe(self.state, [entry.body for entry in entries], self._limits)
        elif kind == Kind.ITEM:
            self.state.describe([entry.body for entry in entries], live=True)
        else:
            for entry in entries:
                self._note(entry)
                if kind == Kind.ERASURE:
                    erase_reader(self.state, **entry.body)
        self.origin.position = entries[-1].position

    def _note(self, entry: Entry) -> None:
        if entry.kind == Kind.RULE:
            self.rules[entry.position] = Rule(entry.position, NewRule.model_construct(**entry.body))
        elif entry.kind == Kind.LIFT:
            self.rules.pop(entry.body["rule_id"], None)
        else:
            self.erased.add(entry.body["digest"])
