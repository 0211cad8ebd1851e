"""Editors' rules, and the one check of what may be served."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from newsloop.data.records import Id, Message, Text, Time
from newsloop.features import availability
from newsloop.features.jit import Array
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender.candidates import EDITOR, Candidates
from newsloop.recommender.messages import MAX_K

_TARGETS = ("item_id", "topic", "section")
_AMOUNTS = {"pin": "position", "boost": "factor", "cap": "limit", "share": "share"}
_DEFAULT_BOOST = 3.0


class NewRule(Message):
    action: Literal["pin", "block", "boost", "expire", "cap", "share"]
    item_id: Id | None = None
    topic: Id | None = None
    section: Id | None = None
    position: int | None = Field(None, ge=1, le=MAX_K, description="pin: the slot; default 1.")
    factor: float | None = Field(
        None, ge=1e-6, le=1e6, description="boost: multiplies the odds; default 3."
    )
    limit: int | None = Field(None, ge=1, le=MAX_K, description="cap: the most in one list.")
    share: float | None = Field(None, gt=0, le=1, description="share: the least part of a list.")
    since: Time | None = Field(None, description="When the rule starts; default at once.")
    until: Time | None = Field(None, description="When the rule ends; default never.")
    author: Id | None = None
    note: Text | None = None

    @model_validator(mode="after")
    def is_complete(self) -> Self:
        targets = sum(getattr(self, name) is not None for name in _TARGETS)
        if targets > 1 or (not targets and self.action != "cap"):
            raise ValueError("give exactly one of item_id, topic and section")
        for action, amount in _AMOUNTS.items():
            if action != self.action and getattr(self, amount) is not None:
                raise ValueError(f"{amount} belongs to a {action} rule")
        if self.action in ("cap", "share") and getattr(self, _AMOUNTS[self.action]) is None:
            raise ValueError(f"a {self.action} rule needs `{_AMOUNTS[self.action]}`")
        if self.since and self.until and self.until <= self.since:
            raise ValueError("until must be later than since")
        return self


class Rule(NamedTuple):
    id: int
    terms: NewRule


class Constraints(NamedTuple):
    """Rules as arrays over one request's candidates. A group is what one rule covers."""

    groups: Array
    pins: Array  # for each slot, the group that must fill it, or -1
    most: Array  # for each group
    least: Array


_UNCONSTRAINED = Constraints(np.zeros((0, 0), bool), np.full(MAX_K, -1), *np.zeros((2, 0), int))


class Rulebook:
    """The rules in force at one moment."""

    def __init__(self, state: FeatureState, rules: Iterable[Rule], time: float) -> None:
        self._state = state
        self._rules = [
            (rule.id, rule.terms, self._covered(rule.terms))
            for rule in rules
            if (rule.terms.since or 0) <= time < (rule.terms.until or np.inf)
        ]
        self.applied: set[int] = set()

    @property
    def has_caps(self) -> bool:
        return any(terms.action == "cap" for _, terms, _ in self._rules)

    def covering(self, item_id: str) -> list[str]:
        """The actions of the rules that cover this article."""
        return [terms.action for _, terms, covered in self._rules if item_id in covered]

    def nominate(self, moment: Moment, candidates: Candidates, k: int) -> Candidates:
        """Add articles that editors want seen, whether or not a model thought of them."""
        store, ids, wanted = self._state.store, self._state.articles.ids, []
        for _, terms, covered in self._rules:
            if terms.action not in ("pin", "boost", "share"):
                continue
            if len(covered) <= 4 * k:
                wanted.extend(sorted(covered))
                continue
            boards = np.column_stack([store.trending["article"], store.newest["article"]])
            current = filter(covered.__contains__, map(ids.__getitem__, boards.ravel().tolist()))
            wanted.extend(islice(chain(current, covered), 4 * k))
        return (
            candidates.joined(Candidates.named(self._state, wanted, EDITOR))
            if wanted
            else candidates
        )

    def eligible(
        self,
        moment: Moment,
        candidates: Candidates,
        excluded: set[str],
        *,
        given: bool,
        rereads: bool,
    ) -> Array:
        """Every list, from any model or fallback, is composed only of what passes here."""
        store, rows = self._state.store, candidates.rows
        reader = 0 if rereads else moment.reader
        mask = availability.available(store, reader, rows, moment.time, given)
        for _, terms, covered in self._rules:
            if terms.action == "pin" and terms.item_id:
                # An editor's pin outranks the reader's history.
                pinned = candidates.among(covered)
                mask[pinned] = availability.available(store, 0, rows[pinned], moment.time, given)
        for _, members in self._matches(candidates, "block", "expire"):
            mask &= ~members
        return mask & ~candidates.among(excluded) if excluded else mask

    def boosts(self, candidates: Candidates) -> Array | float:
        """What to add to the candidates' logits."""
        matches = self._matches(candidates, "boost")
        return sum(members * np.log(terms.factor or _DEFAULT_BOOST) for terms, members in matches)

    def constraints(self, candidates: Candidates, k: int, *, pinning: bool) -> Constraints:
        if not self._rules:
            return _UNCONSTRAINED
        groups: list[tuple[Array, int, int]] = []
        pins = np.full(k, -1)
        # The newest pin gets its slot, and an older one moves down to the next free one.
        for terms, members in reversed(self._matches(candidates, "pin") if pinning else []):
            free = [slot for slot in range((terms.position or 1) - 1, k) if pins[slot] < 0]
            repeated = terms.item_id and any((members == group).all() for group, *_ in groups)
            if free and not repeated:
                pins[free[0]] = len(groups)
                groups.append((members, k, 0))
        for terms, members in self._matches(candidates, "share"):
            groups.append((members, k, int(np.ceil((terms.share or 0) * k - 1e-9))))
        for terms, members in self._matches(candidates, "cap"):
            groups.append((members, terms.limit or k, 0))
        for rule_id, terms, _ in self._rules:
            if terms.action == "cap" and not (terms.item_id or terms.topic or terms.section):
                self.applied.add(rule_id)
                groups.extend((topic, terms.limit or k, 0) for topic in self._topics(candidates))
        members = np.array([group[0] for group in groups], bool).reshape(
            len(groups), len(candidates)
        )
        most, least = (np.array([group[place] for group in groups], int) for place in (1, 2))
        return Constraints(members, pins, most, least)

    def _covered(self, terms: NewRule) -> set[str]:
        if terms.item_id:
            return {terms.item_id}
        kind = "topic" if terms.topic else "section"
        return self._state.catalogue.labelled(kind, terms.topic or terms.section or "")

    def _matches(self, candidates: Candidates, *actions: str) -> list[tuple[NewRule, Array]]:
        matches = []
        for rule_id, terms, covered in self._rules:
            if terms.action in actions and not covered.isdisjoint(candidates.id_set):
                self.applied.add(rule_id)
                matches.append((terms, candidates.among(covered)))
        return matches

    def _topics(self, candidates: Candidates) -> Iterable[Array]:
        topics: dict[str, Array] = {}
        for place, item in enumerate(candidates.ids):
            for kind, label in self._state.catalogue.labels(item):
                if kind == "topic":
                    if label not in topics:
                        topics[label] = np.zeros(len(candidates), bool)
                    topics[label][place] = True
        return topics.values()
