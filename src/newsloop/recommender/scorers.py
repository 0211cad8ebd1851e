"""Ways to find and score candidates: a trained release, and the two fallbacks."""

from typing import NamedTuple, Protocol

import numpy as np

from newsloop.config.pipeline import NominatorSettings
from newsloop.features import layout, ranking, traits
from newsloop.features.jit import Array, kernel
from newsloop.features.layout import Store
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender.candidates import Candidates
from newsloop.recommender.circulation import PolicyRetrieval
from newsloop.recommender.nominators import nominate
from newsloop.recommender.retrieval import Chance, Retrieval
from newsloop.releases.models import Release, TowerModels


class Scores(NamedTuple):
    logits: Array
    perturbed: Array | None = None  # a second opinion, to be interleaved with the first


class Scorer(Protocol):
    name: str

    def nominate(self, moment: Moment, least: int, random: Chance = None) -> Candidates: ...

    def scores(self, moment: Moment, candidates: Candidates, *, given: bool) -> Scores: ...


class Nomination:
    """Everything up to the ranker. Training examples and live requests both come through here."""

    def __init__(self, state: FeatureState, towers: TowerModels, quotas: NominatorSettings) -> None:
        self._state, self._quotas = state, quotas
        self._retrieval = Retrieval(state, towers)
        self._more: list[tuple[Retrieval, int]] = []  # each with its quota
        self._last: tuple[Moment, Array] | None = None

    def nominate(self, moment: Moment, least: int = 0, random: Chance = None) -> Candidates:
        """With `random`, a nominator that is a stochastic policy samples."""
        found = self._retrieval.nearest(self.vector(moment), moment, self._quotas.towers)
        if not self._more:
            return nominate(self._state, moment, found, self._quotas, least)
        more = (other.nominate(moment, count, random) for other, count in self._more)
        found = np.concatenate([found[: self._quotas.towers], *more])
        quotas = self._quotas.model_copy(update={"towers": len(found)})
        return nominate(self._state, moment, found[found > 0], quotas, least)

    def features(self, moment: Moment, candidates: Candidates, *, given: bool) -> Array:
        scores = self._retrieval.scores(self.vector(moment), candidates.rows)
        return ranking.candidate_features(self._state.store, moment, candidates.rows, scores, given)

    def vector(self, moment: Moment) -> Array:
        # By identity: an equal moment of a later request may follow new events.
        if not self._last or self._last[0] is not moment:
            self._last = moment, self._retrieval.reader_vector(moment)
        return self._last[1]


class Personalised(Nomination):
    def __init__(self, state: FeatureState, release: Release) -> None:
        super().__init__(state, release.towers, release.recipe.nominators)
        self.name, self.release = release.id, release
        for name, count in release.recipe.more_nominators.items():
            kind = PolicyRetrieval if name == "reinforce" else Retrieval
            self._more.append((kind(state, release.more_towers[name]), count))
        weight = release.recipe.reading_time_weight
        self._blend = np.array([1 - weight, weight])

    def inputs(self, moment: Moment, candidates: Candidates, *, given: bool) -> dict[str, Array]:
        """`heads` has each candidate's logit of a click and log of its expected reading time."""
        levels = self.release.quantiles.normalise(self.features(moment, candidates, given=given))
        return {"features": levels, "heads": self.release.ranker({"features": levels})}

    def scores(self, moment: Moment, candidates: Candidates, *, given: bool) -> Scores:
        inputs, release = self.inputs(moment, candidates, given=given), self.release
        if not release.advantage:
            return Scores(inputs["heads"] @ self._blend)
        perturbed = release.perturbed(inputs).astype(float) if release.perturbed else None
        return Scores(release.advantage(inputs).astype(float), perturbed)


class Trending:
    """Most clicked in about the last hour, then in the last week, then newest."""

    name = "trending"

    def __init__(self, state: FeatureState) -> None:
        self._state = state

    def nominate(self, moment: Moment, least: int, random: Chance = None) -> Candidates:
        quotas = NominatorSettings(towers=0, affinity=0, followers=0)
        return nominate(self._state, moment, np.zeros(0, np.int32), quotas, least)

    def scores(self, moment: Moment, candidates: Candidates, *, given: bool) -> Scores:
        return Scores(trending_logits(self._state.store, moment, candidates.rows))


class Newest(Trending):
    name = "newest"

    def nominate(self, moment: Moment, least: int, random: Chance = None) -> Candidates:
        quotas = NominatorSettings(
            towers=0, affinity=0, followers=0, trending=1, newest=max(least, 50)
        )
        return nominate(self._state, moment, np.zeros(0, np.int32), quotas, least)

    def scores(self, moment: Moment, candidates: Candidates, *, given: bool) -> Scores:
        articles = self._state.store.articles
        return Scores(
            -np.array([traits.log_age(articles[row], moment.time) for row in candidates.rows])
        )


@kernel
def trending_logits(store: Store, moment: Moment, rows: Array) -> Array:
    site = store.site[0]
    decay = traits.decay_at(site, traits.feature_time(site.clock, moment.time))
    total = site.clicks[layout.W_1H] * decay[layout.W_1H] + 1
    logits = np.empty(len(rows))
    for place, row in enumerate(rows):
        article = store.articles[row]
        clicks = article.clicks[layout.W_1H] * decay[layout.W_1H]
        clicks += 1e-3 * article.clicks[layout.W_7D] * decay[layout.W_7D]
        clicks += 1e-4 / (1 + traits.log_age(article, moment.time))
        logits[place] = np.log(clicks / total)
    return logits
