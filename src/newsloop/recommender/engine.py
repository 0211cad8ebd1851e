"""Nominate, score, compose: with the live release, or else the first fallback that works."""

import logging
import math
import time
from collections.abc import Collection
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from newsloop.config.live import ListSettings
from newsloop.features.jit import Array
from newsloop.features.state import FeatureState, reader_name
from newsloop.features.traits import Moment
from newsloop.recommender.candidates import SITE, Candidates
from newsloop.recommender.composition import Sampling, compose
from newsloop.recommender.matching import Matcher
from newsloop.recommender.messages import Choice, Context, Decision, Request
from newsloop.recommender.reasons import reason
from newsloop.recommender.rules import Rule, Rulebook
from newsloop.recommender.scorers import Newest, Personalised, Scorer, Trending
from newsloop.releases.models import Release

logger = logging.getLogger(__name__)
_NO_CONTEXT = Context()
_MOST_NOMINATED = 50_000
_FREE = np.zeros(0, np.int64)


class _Composed(NamedTuple):
    places: Array
    propensities: Array
    chances: Array
    pins: Array


class Retraced(NamedTuple):
    candidates: Candidates
    logits: Array
    places: Array  # of the shown articles, as far down as they are candidates
    chances: Array  # of each candidate at each of those slots, and at the next if one follows


class Recommender:
    def __init__(
        self,
        state: FeatureState,
        release: Release | None,
        settings: ListSettings | None = None,
        seed: int | None = None,
    ) -> None:
        self.state = state
        self.settings = settings or ListSettings()
        self.personalised = Personalised(state, release) if release else None
        self.scorers: list[Scorer] = [Trending(state), Newest(state)]
        if self.personalised:
            self.scorers.insert(0, self.personalised)
        self.release = self.scorers[0].name
        self.random = np.random.default_rng(seed)
        self._reported: set[str] = set()

    def moment(self, request: Request) -> Moment:
        now = request.timestamp or time.time()
        self.state.advance(now)
        context = request.context or _NO_CONTEXT
        reader = reader_name(request.user_id, request.session_id)
        # State cannot be wound back, so an earlier time reads as that of the newest event.
        return self.state.moment(max(now, self.state.clock), reader, context.device, context.region)

    def retrace(
        self,
        request: Request,
        rules: Collection[Rule],
        shown: list[str],
        offered: list[str] | None = None,
        logits: Array | None = None,
    ) -> Retraced:
        """The chances that this policy would have had at each slot of a list that was shown."""
        attempt = _Attempt(self, self.scorers[0], request, self.moment(request), rules)
        return attempt.retrace(shown, offered, logits)

    def recommend(self, request: Request, rules: Collection[Rule] = ()) -> Decision:
        moment = self.moment(request)
        for scorer in self.scorers[:-1]:
            try:
                return _Attempt(self, scorer, request, moment, rules).decide()
            except Exception:
                if scorer.name not in self._reported:
                    self._reported.add(scorer.name)
                    logger.exception("%s failed; falling back", scorer.name)
        return _Attempt(self, self.scorers[-1], request, moment, rules).decide()


class _Attempt:
    """One scorer's try at one request."""

    def __init__(
        self,
        owner: Recommender,
        scorer: Scorer,
        request: Request,
        moment: Moment,
        rules: Collection[Rule],
    ) -> None:
        self._owner, self._state, self._scorer = owner, owner.state, scorer
        self._request, self._moment = request, moment
        self._rules = Rulebook(owner.state, rules, moment.time)
        self._given = request.candidates is not None
        # With an unknown article there is nothing to be like, and the usual list stands in.
        matching = request.query or request.similar_to in owner.state.articles
        self._matcher = Matcher(owner.state, request) if matching else None

    def decide(self) -> Decision:
        request, sampling = self._request, self._sampling(explore=self._request.explore)
        candidates, logits = self._scored()
        items = []
        if len(candidates):
            draws = self._owner.random.random(request.k)
            places, propensities, _, pins = self._compose(candidates, logits, sampling, draws)
            chosen = zip(
                places.tolist(), logits[places].tolist(), propensities.tolist(), strict=True
            )
            items = [
                Choice(item_id=candidates.ids[place], score=_chance(logit), propensity=propensity)
                for place, logit, propensity in chosen
            ]
            for slot, item in enumerate(items if request.explain else ()):
                asked = (self._state, self._moment, request, item["item_id"])
                item["reason"] = reason(
                    *asked, candidates.sources[places[slot]], pinned=pins[slot] >= 0
                )
        return Decision(
            release=self._owner.release,
            time=self._moment.time,
            items=items,
            candidates=candidates.ids,
            logits=logits,
            settings=sampling._asdict(),
            rules=sorted(self._rules.applied),
            fallback=None if self._scorer is self._owner.scorers[0] else self._scorer.name,
        )

    def retrace(
        self, shown: list[str], offered: list[str] | None, logits: Array | None
    ) -> Retraced:
        if offered is None:
            candidates, logits = self._scored()
        else:
            candidates = Candidates.named(self._state, offered, SITE)
            logits = self._logits(candidates) if logits is None else logits
        known = takewhile(candidates.id_set.__contains__, shown)
        places = np.array(list(map(candidates.ids.index, known)), np.int64)
        if not len(candidates):
            return Retraced(candidates, logits, places, np.zeros((0, 0)))
        forced, draws = np.append(places, 0)[: len(shown)], np.zeros(self._request.k)
        sampling = self._sampling(explore=self._request.explore)
        chances = self._compose(candidates, logits, sampling, draws, forced).chances
        return Retraced(candidates, logits, places, chances)

    def _scored(self) -> tuple[Candidates, Array]:
        """Nominate more widely until the rules leave enough for a full list."""
        request, moment = self._request, self._moment
        excluded = {*(request.exclude or ()), *filter(None, [request.similar_to])}
        least = request.k + len(excluded)
        while True:
            offered = self._nominate(least)
            exhausted = self._given or len(offered) < least or least >= _MOST_NOMINATED
            least = 3 * max(least, len(offered))
            flags = {"given": self._given, "rereads": bool(request.query)}
            candidates = offered.where(self._rules.eligible(moment, offered, excluded, **flags))
            if exhausted or len(candidates) >= request.k:
                logits = self._logits(candidates)
                if exhausted or not self._rules.has_caps or self._fills_list(candidates, logits):
                    return candidates, logits

    def _nominate(self, least: int) -> Candidates:
        if self._request.candidates is not None:
            return Candidates.named(self._state, self._request.candidates, SITE)
        if self._matcher:
            matches = self._matcher.nominate(self._moment, least)
            if self._request.query or len(matches) >= least:
                return matches
            return matches.joined(self._scorer.nominate(self._moment, least))
        offered = self._scorer.nominate(self._moment, least)
        return self._rules.nominate(self._moment, offered, self._request.k)

    def _logits(self, candidates: Candidates) -> Array:
        if not len(candidates):
            return np.zeros(0)
        logits = self._scorer.logits(self._moment, candidates, given=self._given)
        if not np.isfinite(logits).all():
            raise FloatingPointError("a score is not a finite number")
        if self._matcher:
            logits += self._matcher.bonuses(candidates)
        return logits + self._rules.boosts(candidates)

    def _fills_list(self, candidates: Candidates, logits: Array) -> bool:
        # Tried without chance: redrawing a short list would falsify its propensities.
        sampling = self._sampling(explore=False)._replace(time_budget=math.inf)
        places, *_ = self._compose(candidates, logits, sampling, np.zeros(self._request.k))
        return len(places) == self._request.k

    def _compose(
        self,
        candidates: Candidates,
        logits: Array,
        sampling: Sampling,
        draws: Array,
        forced: Array = _FREE,
    ) -> _Composed:
        pinning = not (self._matcher or self._request.after)
        rules = self._rules.constraints(candidates, self._request.k, pinning=pinning)
        scene = (self._state.store, self._moment, candidates.rows, logits)
        places, propensities, table = compose(*scene, rules, sampling, self._given, draws, forced)
        return _Composed(places, propensities, table, rules.pins)

    def _sampling(self, *, explore: bool) -> Sampling:
        request, settings = self._request, self._owner.settings
        return Sampling(
            diversity=float(settings.diversity if request.diversity is None else request.diversity),
            exploration=float(settings.exploration * explore),
            pool=settings.exploration_pool,
            new_article_chance=float(settings.new_article_chance * (explore and not self._matcher)),
            time_budget=request.time_budget_seconds or math.inf,
        )


def _chance(logit: float) -> float:
    return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))
