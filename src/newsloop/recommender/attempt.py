"""One scorer's try at one request: nominate, check, score, compose."""

import math
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from newsloop.config.live import ListSettings
from newsloop.features.jit import Array
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender import time_budget
from newsloop.recommender.candidates import SITE, Candidates
from newsloop.recommender.composition import Sampling, compose, reading_costs
from newsloop.recommender.matching import Matcher
from newsloop.recommender.messages import MAX_CANDIDATES, Choice, Decision, PageRequest, Request
from newsloop.recommender.reasons import reason
from newsloop.recommender.rows import SHORTEST_ROW, TOP_PICKS, appeal, themes
from newsloop.recommender.rules import Rulebook
from newsloop.recommender.scorers import Personalised, Scorer

_MOST_NOMINATED, _ROW_CHOICE = 50_000, 4
_FREE, _NOTHING = np.zeros(0, np.int64), np.zeros(0)


class _Scored(NamedTuple):
    candidates: Candidates
    own: Array  # the scorer's logits
    logits: Array  # with what editors, a search and a time budget add
    perturbed: Array

    def where(self, kept: Array) -> "_Scored":
        perturbed = self.perturbed[kept] if len(self.perturbed) else _NOTHING
        return _Scored(self.candidates.where(kept), self.own[kept], self.logits[kept], perturbed)


class _Composed(NamedTuple):
    places: Array
    propensities: Array
    chances: Array
    credits: Array
    pins: Array


class Retraced(NamedTuple):
    candidates: Candidates
    logits: Array
    places: Array  # of the shown articles, as far down as they are candidates
    chances: Array  # of each candidate at each of those slots, and at the next if one follows


class Attempt:
    def __init__(
        self,
        state: FeatureState,
        scorer: Scorer,
        request: Request,
        moment: Moment,
        rules: Rulebook,
        settings: ListSettings,
        random: np.random.Generator,
    ) -> None:
        self._state, self._scorer, self._request, self._moment = state, scorer, request, moment
        self._rules, self._settings, self._random = rules, settings, random
        self._given = request.candidates is not None
        # With an unknown article there is nothing to be like, and the usual list stands in.
        matching = request.query or request.similar_to in state.articles
        self._matcher = Matcher(state, request) if matching else None

    def decide(self, release: str) -> Decision:
        request, sampling = self._request, self._sampling(explore=self._request.explore)
        if isinstance(request, PageRequest):
            scored, credits = self._nominate_enough(_ROW_CHOICE * request.rows * request.k), None
            items, rows = self._page(scored, sampling, request.rows)
        else:
            scored, rows = self._nominate_enough(), None
            items, credits = self._list(scored, sampling)
        return Decision(
            release=release,
            time=self._moment.time,
            items=items,
            candidates=scored.candidates.ids,
            logits=scored.logits,
            sources=scored.candidates.sources,
            settings=sampling._asdict(),
            rules=sorted(self._rules.applied),
            fallback=None if self._scorer.name == release else self._scorer.name,
            credits=credits,
            rows=rows,
        )

    def _list(
        self, scored: _Scored, sampling: Sampling, *, pinning: bool = True
    ) -> tuple[list[Choice], list[float] | None]:
        request, candidates = self._request, scored.candidates
        if not len(candidates):
            return [], None
        composed = self._compose(scored, sampling, self._random.random(request.k), pinning=pinning)
        places = composed.places
        chosen = (places.tolist(), scored.own[places].tolist(), composed.propensities.tolist())
        items = [
            Choice(item_id=candidates.ids[place], score=_chance(logit), propensity=propensity)
            for place, logit, propensity in zip(*chosen, strict=True)
        ]
        for slot, item in enumerate(items if request.explain else ()):
            asked = (self._state, self._moment, request, item["item_id"])
            item["reason"] = reason(
                *asked, candidates.sources[places[slot]], pinned=composed.pins[slot] >= 0
            )
        return items, composed.credits.tolist() if len(scored.perturbed) else None

    def _page(
        self, scored: _Scored, sampling: Sampling, most: int
    ) -> tuple[list[Choice], list[tuple[str, int]]]:
        """Each row is the theme whose best unplaced articles are best. Pins go in the first."""
        k, candidates = self._request.k, scored.candidates
        items, _ = self._list(scored, sampling)
        rows = [(TOP_PICKS, len(items))] if items else []
        waiting = themes(self._state, self._moment, candidates, k) if items else {}
        while waiting and len(rows) < most:
            unplaced = ~candidates.among({item["item_id"] for item in items})
            title = max(
                waiting, key=lambda title: appeal(scored.logits[waiting[title] & unplaced], k)
            )
            row, _ = self._list(
                scored.where(waiting.pop(title) & unplaced), sampling, pinning=False
            )
            if len(row) >= min(k, SHORTEST_ROW):
                items += row
                rows.append((title, len(row)))
        return items, rows

    def retrace(
        self, shown: list[str], offered: list[str] | None, logits: Array | None
    ) -> Retraced:
        if offered is None:
            scored = self._nominate_enough()
        else:
            named = Candidates.named(self._state, offered, SITE)
            scored = (
                self._score(named) if logits is None else _Scored(named, logits, logits, _NOTHING)
            )
        candidates, chances = scored.candidates, np.zeros((0, 0))
        known = takewhile(candidates.id_set.__contains__, shown)
        places = np.array(list(map(candidates.ids.index, known)), np.int64)
        if len(candidates):
            forced, draws = np.append(places, 0)[: len(shown)], np.zeros(self._request.k)
            sampling = self._sampling(explore=self._request.explore)
            chances = self._compose(scored, sampling, draws, forced).chances
        return Retraced(candidates, scored.logits, places, chances)

    def _nominate_enough(self, wanted: int = 0) -> _Scored:
        """Nominate more widely until the rules leave enough for a full list."""
        request, moment = self._request, self._moment
        excluded = {*(request.exclude or ()), *filter(None, [request.similar_to])}
        least = max(request.k, min(wanted, MAX_CANDIDATES)) + len(excluded)
        while True:
            offered = self._nominate(least)
            exhausted = self._given or len(offered) < least or least >= _MOST_NOMINATED
            least = 3 * max(least, len(offered))
            flags = {"given": self._given, "rereads": bool(request.query)}
            candidates = offered.where(self._rules.eligible(moment, offered, excluded, **flags))
            if exhausted or len(candidates) >= request.k:
                scored = self._score(candidates)
                if exhausted or not self._rules.has_caps or self._fills_list(scored):
                    return scored

    def _nominate(self, least: int) -> Candidates:
        if self._request.candidates is not None:
            return Candidates.named(self._state, self._request.candidates, SITE)
        if self._matcher:
            matches = self._matcher.nominate(self._moment, least)
            if self._request.query or len(matches) >= least:
                return matches
            return matches.joined(self._scorer.nominate(self._moment, least))
        random = self._random if self._request.explore else None
        offered = self._scorer.nominate(self._moment, least, random)
        return self._rules.nominate(self._moment, offered, self._request.k)

    def _score(self, candidates: Candidates) -> _Scored:
        if not len(candidates):
            return _Scored(candidates, _NOTHING, _NOTHING, _NOTHING)
        own, perturbed = self._scorer.scores(self._moment, candidates, given=self._given)
        if not math.isfinite(own.sum()):
            raise FloatingPointError("a score is not a finite number")
        logits = own + self._rules.boosts(candidates)
        if self._matcher:
            logits += self._matcher.bonuses(candidates)
        else:
            logits += self._planned(candidates, logits)
        if perturbed is None or not self._request.explore:
            return _Scored(candidates, own, logits, _NOTHING)
        return _Scored(candidates, own, logits, perturbed + logits - own)

    def _planned(self, candidates: Candidates, logits: Array) -> Array | float:
        """An estimated budget orders the top of the list. A stated one also ends it."""
        scorer, store = self._scorer, self._state.store
        if not isinstance(scorer, Personalised) or not scorer.release.budget_agent:
            return 0
        usual = (
            None if self._given else time_budget.usual_budget(store.readers[self._moment.reader])
        )
        if not (budget := self._request.time_budget_seconds or usual):
            return 0
        costs = reading_costs(store, candidates.rows)
        return time_budget.bonuses(
            scorer.release.budget_agent, logits, costs, budget, self._request.k
        )

    def _fills_list(self, scored: _Scored) -> bool:
        # Tried without chance: redrawing a short list would falsify its propensities.
        sampling = self._sampling(explore=False)._replace(time_budget=math.inf)
        places = self._compose(scored, sampling, np.zeros(self._request.k)).places
        return len(places) == self._request.k

    def _compose(
        self,
        scored: _Scored,
        sampling: Sampling,
        draws: Array,
        forced: Array = _FREE,
        *,
        pinning: bool = True,
    ) -> _Composed:
        pinning = pinning and not (self._matcher or self._request.after)
        rules = self._rules.constraints(scored.candidates, self._request.k, pinning=pinning)
        scene = (
            self._state.store,
            self._moment,
            scored.candidates.rows,
            scored.logits,
            scored.perturbed,
        )
        return _Composed(*compose(*scene, rules, sampling, self._given, draws, forced), rules.pins)

    def _sampling(self, *, explore: bool) -> Sampling:
        request, settings = self._request, self._settings
        return Sampling(
            diversity=float(settings.diversity if request.diversity is None else request.diversity),
            exploration=float(settings.exploration * explore),
            pool=settings.exploration_pool,
            new_article_chance=float(settings.new_article_chance * (explore and not self._matcher)),
            time_budget=request.time_budget_seconds or math.inf,
        )


def _chance(logit: float) -> float:
    return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))
