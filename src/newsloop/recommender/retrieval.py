"""The two towers at work on live state."""

from typing import TypeAlias

import numpy as np

from newsloop.features.jit import Array, kernel
from newsloop.features.layout import with_rows
from newsloop.features.similarity import dot
from newsloop.features.state import FeatureState
from newsloop.features.towers import TowerInputs
from newsloop.features.traits import Moment
from newsloop.recommender.search_index import SearchIndex
from newsloop.releases.models import TowerModels

_BATCH = 20_000
Chance: TypeAlias = np.random.Generator | None


class Retrieval:
    """Holds a vector for each article that the towers know by id or by content."""

    def __init__(self, state: FeatureState, models: TowerModels) -> None:
        self._state, self._models = state, models
        self._inputs = TowerInputs(state, models.vocabulary)
        self._start_over()
        self._catch_up()

    def reader_vector(self, moment: Moment) -> Array:
        self._catch_up()
        vector: Array = self._models.reader(self._inputs.reader(moment)._asdict())[0]
        return vector

    def nearest(self, reader_vector: Array, moment: Moment, count: int) -> Array:
        return self._index.nearest(self._state.store, moment, reader_vector, count)

    def nominate(self, moment: Moment, count: int, random: Chance) -> Array:
        return self.nearest(self.reader_vector(moment), moment, count)

    def scores(self, reader_vector: Array, rows: Array) -> Array:
        """NaN for an article that the towers know nothing of."""
        return _scores(self._index.vectors, self._places, reader_vector, rows)

    def _start_over(self) -> None:
        self._described, self._changes_seen, self._rows_seen = self._state.described, 0, 1
        self._index = SearchIndex(self._encode(np.zeros(1, int)).shape[1])
        self._places = np.zeros(1, np.int32)

    def _catch_up(self) -> None:
        state = self._state
        if state.described is not self._described:
            self._start_over()
        seen = len(state.described), len(state.articles.ids)
        if seen == (self._changes_seen, self._rows_seen):
            return
        changed = np.array(state.described[self._changes_seen :], int)
        rows = np.union1d(changed, np.arange(self._rows_seen, seen[1]))
        known = self._inputs.numbers()[rows] > 0
        if self._models.vocabulary.has_content:
            known |= state.store.articles["has_content"][rows]
        rows = rows[known]
        self._places = with_rows(self._places, seen[1])
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            self._places[batch] = self._index.put(self._places[batch], batch, self._encode(batch))
        self._index.maintain()
        self._changes_seen, self._rows_seen = seen

    def _encode(self, rows: Array) -> Array:
        return self._models.article(self._inputs.articles(rows)._asdict())


@kernel
def _scores(vectors: Array, places: Array, reader_vector: Array, rows: Array) -> Array:
    scores = np.full(len(rows), np.nan, np.float32)
    for at, row in enumerate(rows):
        if places[row]:
            scores[at] = dot(vectors[places[row]], reader_vector)
    return scores
