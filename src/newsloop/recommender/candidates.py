"""The one container that passes from nominating to scoring to composing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from newsloop.features.jit import Array
from newsloop.features.state import FeatureState

# Bits that say who offered a candidate.
_NAMES = (
    *("site", "towers", "trending", "followers", "newest", "catalogue", "editor", "match"),
    "affinity",
)
SITE, TOWERS, TRENDING, FOLLOWERS, NEWEST, CATALOGUE, EDITOR, MATCH, AFFINITY = (
    1 << bit for bit in range(len(_NAMES))
)


def source_names(sources: int) -> list[str]:
    return [name for bit, name in enumerate(_NAMES) if sources >> bit & 1]


@dataclass(frozen=True)
class Candidates:
    ids: list[str]
    rows: Array  # of the store; 0 for an article that it has never met
    sources: Array

    @classmethod
    def named(cls, state: FeatureState, ids: list[str], source: int) -> Self:
        ids = list(dict.fromkeys(ids))
        rows = np.array([state.articles.get(item, 0) for item in ids], np.int32)
        return cls(ids, rows, np.full(len(ids), source, np.int32))

    @classmethod
    def at(cls, state: FeatureState, rows: Array, sources: Array) -> Self:
        return cls(list(map(state.articles.ids.__getitem__, rows.tolist())), rows, sources)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def id_set(self) -> set[str]:
        return set(self.ids)

    def where(self, kept: Array) -> "Candidates":
        if kept.all():
            return self
        ids = [self.ids[place] for place in np.flatnonzero(kept)]
        return Candidates(ids, self.rows[kept], self.sources[kept])

    def among(self, ids: set[str]) -> Array:
        return np.fromiter(map(ids.__contains__, self.ids), bool, len(self.ids))

    def joined(self, others: "Candidates") -> "Candidates":
        new = others.where(~others.among(self.id_set))
        rows, sources = np.append(self.rows, new.rows), np.append(self.sources, new.sources)
        return Candidates(self.ids + new.ids, rows, sources)
