"""What readers have done with the variants of one article. Each reader counts once."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from newsloop.features.jit import Array, vector_kernel

MAX_CONTESTS, MAX_VARIANTS, CONTEXT_WIDTH = 5000, 100, 32
SHORTEST_TAKE = 5.0  # seconds; a click abandoned sooner is not a take
UNKNOWN = -1  # the variant that was shown, when the site does not say
# In exposures: how much evidence it takes to believe that a group differs from everyone.
_CONTEXT_PRIOR = 50.0
_PROPOSED, _SHOWN, _CLICKED, _LONGEST, _SLOTS = range(5)


def new_models(arms: int, width: int) -> tuple[Array, Array]:
    """For each arm, a linear model's covariance and its sum of contexts that took."""
    prior = np.diag([1.0, *[1 / _CONTEXT_PRIOR] * (width - 1)])
    return np.tile(prior, (arms, 1, 1)), np.zeros((arms, width))


@vector_kernel
def expose(covariance: Array, context: Array) -> None:
    """The Sherman-Morrison update."""
    leaning, scale = np.zeros(len(context)), 1.0
    for row in range(len(context)):
        for column in range(len(context)):
            leaning[row] += covariance[row, column] * context[column]
        scale += leaning[row] * context[row]
    for row in range(len(context)):
        for column in range(len(context)):
            covariance[row, column] -= leaning[row] * leaning[column] / scale


class Contest:
    """A take is added when it happens and removed if it is abandoned, so no label has to wait."""

    def __init__(self) -> None:
        self.variants: list[str] = []  # all that the article ever had
        self.offered: list[int] = []  # those that it has now, the editor's default first
        # Readers by proposed variant, shown variant (the last is unknown) and whether they took.
        self.counts = np.zeros((0, 1, 2))
        self.covariances, self.takes = new_models(0, CONTEXT_WIDTH)
        self.tokens: list[int] = [0]  # what each place of a context stands for, as first met
        self.exposed: dict[str, list[Any]] = {}

    def offer(self, variants: list[str]) -> None:
        if [self.variants[arm] for arm in self.offered] == variants:
            return
        new = [name for name in dict.fromkeys(variants[:MAX_VARIANTS]) if name not in self.variants]
        known, self.variants = len(self.variants), self.variants + new
        self.offered = [
            self.variants.index(name) for name in dict.fromkeys(variants[:MAX_VARIANTS])
        ]
        widened = np.insert(self.counts, [known] * len(new), 0, axis=1) if new else self.counts
        self.counts = np.pad(widened, ((0, len(new)), (0, 0), (0, 0)))
        covariances, takes = new_models(len(new), CONTEXT_WIDTH)
        self.covariances, self.takes = (
            np.vstack([self.covariances, covariances]),
            np.vstack([self.takes, takes]),
        )

    def context(self, tokens: list[int]) -> Array:
        vector = np.zeros(CONTEXT_WIDTH)
        vector[[0, *(self.tokens.index(token) for token in tokens if token in self.tokens)]] = 1
        return vector

    def proposed_to(self, unit: str) -> str | None:
        return self.variants[self.exposed[unit][_PROPOSED]] if unit in self.exposed else None

    def took(self, unit: str) -> bool:
        seen = self.exposed[unit]
        return bool(seen[_CLICKED] and (seen[_LONGEST] is None or seen[_LONGEST] >= SHORTEST_TAKE))

    def learn(self, unit: str, event: Mapping[str, Any], tokens: Callable[[], list[int]]) -> None:
        if unit not in self.exposed:
            shown = event.get("variant_id")
            proposed = event.get("proposed_variant_id") or shown
            if proposed not in self.variants:
                return
            self._expose(unit, proposed, shown, tokens())
        seen, took = self.exposed[unit], self.took(unit)
        if event["event"] in ("click", "read"):
            seen[_CLICKED] = True
            if (dwell := event.get("dwell_seconds")) is not None:
                seen[_LONGEST] = max(dwell, seen[_LONGEST] or 0)
        if change := self.took(unit) - took:
            self.counts[seen[_PROPOSED], seen[_SHOWN]] += (-change, change)
            self.takes[seen[_PROPOSED], seen[_SLOTS]] += change

    def dump(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        contest = cls()
        arrays = {
            name: np.array(dumped[name], float) for name in ("counts", "covariances", "takes")
        }
        vars(contest).update(dumped | arrays)
        return contest

    def _expose(self, unit: str, proposed: str, shown: str | None, tokens: list[int]) -> None:
        self.tokens = list(dict.fromkeys([*self.tokens, *tokens]))[:CONTEXT_WIDTH]
        arm, context = self.variants.index(proposed), self.context(tokens)
        actual = self.variants.index(shown) if shown and shown in self.variants else UNKNOWN
        self.exposed[unit] = [arm, actual, False, None, np.flatnonzero(context).tolist()]
        self.counts[arm, actual, 0] += 1
        expose(self.covariances[arm], context)
