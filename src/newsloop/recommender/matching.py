"""Search, and "more like this article": how well each article fits what was asked for."""

import numpy as np

from newsloop.features import layout, similarity, text
from newsloop.features.availability import is_open
from newsloop.features.boards import raise_on
from newsloop.features.fold import link_key
from newsloop.features.jit import Array, kernel
from newsloop.features.layout import Store
from newsloop.features.pairs import find
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender.candidates import MATCH, Candidates
from newsloop.recommender.messages import Request

# In logits. Matching one more word outweighs taste; likeness competes with it.
_WORD_WEIGHT, _LIKENESS_WEIGHT = 20.0, 8.0
_SEARCH_SHORTLIST, _LIKENESS_SHORTLIST = 200, 30


class Matcher:
    def __init__(self, state: FeatureState, request: Request) -> None:
        self._state = state
        self._words = np.array(text.word_tokens(request.query)[: layout.WORDS], np.int32)
        self._like = state.articles.get(request.similar_to, 0)
        self._shortlist = _SEARCH_SHORTLIST if request.query else _LIKENESS_SHORTLIST

    def nominate(self, moment: Moment, least: int) -> Candidates:
        state = self._state
        best = np.zeros(max(self._shortlist, least), layout.PLACE)
        # People search for what they have read, too.
        reader = 0 if len(self._words) else moment.reader
        _search(
            state.store, reader, moment.time, self._words, self._like, len(state.articles.ids), best
        )
        rows = best["article"][best["article"] > 0]
        return Candidates.at(state, rows, np.full(len(rows), MATCH, np.int32))

    def bonuses(self, candidates: Candidates) -> Array:
        """What to add to the candidates' logits: 0 for the best fit, and less for the rest."""
        fits = _fits(self._state.store, self._words, self._like, candidates.rows)
        bonuses: Array = fits - fits.max()
        return bonuses


@kernel
def _fits(store: Store, words: Array, like: int, rows: Array) -> Array:
    fits = np.zeros(len(rows))
    for place, row in enumerate(rows):
        for word in words:
            found = False
            for own in range(layout.WORDS):
                found |= store.words[row, own] == word
            fits[place] += _WORD_WEIGHT * found
    if like:
        near = layout.BESIDE + 1
        total = find(store.pairs, store.slots, link_key(like, 0)).values[near]
        for place, row in enumerate(rows):
            if row and (fits[place] or not len(words)):
                # Being read together says more than audience sketches can, when it is known.
                together = find(store.pairs, store.slots, link_key(like, row)).values[near]
                likeness = similarity.cosine(store, like, row) + (together / total if total else 0)
                fits[place] += _LIKENESS_WEIGHT * likeness
    return fits


@kernel
def _search(
    store: Store, reader: int, time: float, words: Array, like: int, articles: int, best: Array
) -> None:
    # Among equal fits, the later article wins.
    rows: Array = np.arange(articles - 1, 0, -1).astype(np.int32)
    fits = _fits(store, words, like, rows)
    for place, row in enumerate(rows):
        if fits[place] > best[-1].score and row != like and is_open(store, reader, row, time):
            raise_on(best, row, fits[place])
