"""Answer with the live release, or else with the first fallback that works."""

import logging
import time
from collections.abc import Collection

import numpy as np

from newsloop.config.live import ListSettings
from newsloop.features.jit import Array
from newsloop.features.state import FeatureState, reader_name
from newsloop.features.traits import Moment
from newsloop.recommender.attempt import Attempt, Retraced
from newsloop.recommender.messages import Context, Decision, Request
from newsloop.recommender.rules import Rule, Rulebook
from newsloop.recommender.scorers import Newest, Personalised, Scorer, Trending
from newsloop.releases.models import Release

logger = logging.getLogger(__name__)
_NO_CONTEXT = Context()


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
        attempt = self._attempt(self.scorers[0], request, self.moment(request), rules)
        return attempt.retrace(shown, offered, logits)

    def recommend(self, request: Request, rules: Collection[Rule] = ()) -> Decision:
        moment = self.moment(request)
        for scorer in self.scorers[:-1]:
            try:
                return self._attempt(scorer, request, moment, rules).decide(self.release)
            except Exception:
                if scorer.name not in self._reported:
                    self._reported.add(scorer.name)
                    logger.exception("%s failed; falling back", scorer.name)
        return self._attempt(self.scorers[-1], request, moment, rules).decide(self.release)

    def _attempt(
        self, scorer: Scorer, request: Request, moment: Moment, rules: Collection[Rule]
    ) -> Attempt:
        rulebook = Rulebook(self.state, rules, moment.time)
        return Attempt(self.state, scorer, request, moment, rulebook, self.settings, self.random)
