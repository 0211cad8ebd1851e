"""Choose an article's variant: for this reader, else the overall winner, else the default."""

import numpy as np

from newsloop.features.contests import Contest
from newsloop.features.jit import Array
from newsloop.recommender import thompson
from newsloop.recommender.composition import draw_from
from newsloop.recommender.messages import Variant

EVEN_SHARE = 0.02  # keeps every variant measurable
_DRAWS = 100


class Chooser:
    def __init__(self, sampler: str, seed: int | None = None) -> None:
        self._sampler, self._random = sampler, np.random.default_rng(seed)

    def choose(self, contest: Contest, tokens: list[int], *, explore: bool) -> Variant:
        offered, place, propensity = contest.offered, 0, 1.0
        if explore or contest.counts.any():
            chances = self._chances(contest, tokens, explore=explore)
            place = int(chances.argmax())
            if explore:
                place, propensity = pick(chances, self._random.random())
        return Variant(variant_id=contest.variants[offered[place]], propensity=propensity)

    def _chances(self, contest: Contest, tokens: list[int], *, explore: bool) -> Array:
        offered = contest.offered
        if self._sampler == "contextual":
            means, errors = thompson.predictions(
                contest.covariances, contest.takes, contest.context(tokens)
            )
            chances = (
                thompson.chances_of_best(means[offered], errors[offered])
                if explore
                else means[offered]
            )
            if np.isfinite(chances).all():
                return chances
        # Drawing from these frequencies, and not once from the posterior, makes the chance exact.
        counts = np.broadcast_to(contest.counts, (_DRAWS, *contest.counts.shape))
        sampler = "ts" if self._sampler == "contextual" else self._sampler
        worth = thompson.sampled_worth(
            sampler, counts, self._random if explore else np.random.default_rng(0)
        )
        return np.bincount(worth[:, offered].argmax(axis=1), minlength=len(offered)) / _DRAWS


def pick(chances: Array, draw: float) -> tuple[int, float]:
    """An arm and its propensity."""
    mixed = (1 - EVEN_SHARE) * chances + EVEN_SHARE / len(chances)
    arm = draw_from(mixed, draw)
    return arm, min(float(mixed[arm]), 1.0)
