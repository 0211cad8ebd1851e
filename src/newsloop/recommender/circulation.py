"""REINFORCE at work: it reweighs the articles that are in circulation now."""

import math

import numpy as np

from newsloop.features import layout, traits
from newsloop.features.availability import is_open
from newsloop.features.jit import Array, kernel
from newsloop.features.layout import Store
from newsloop.features.traits import Moment
from newsloop.recommender.retrieval import Chance, Retrieval

_NEIGHBOURS = 4


class PolicyRetrieval(Retrieval):
    """Frozen towers cannot know what is news, so their scores are added to live log counts."""

    def nominate(self, moment: Moment, count: int, random: Chance) -> Array:
        """The best half, and with `random` a softmax draw among the next best for the rest."""
        vector, store = self.reader_vector(moment), self._state.store
        rows = np.union1d(store.trending["article"], store.newest["article"])
        logits = _log_circulation(store, moment, rows) + np.nan_to_num(self.scores(vector, rows))
        order = np.argsort(-logits, kind="stable")
        order = _first_open(store, moment, rows, order, _NEIGHBOURS * count)
        if random is not None:
            others = order[count // 2 :]
            others[:] = others[np.argsort(-logits[others] - random.gumbel(size=len(others)))]
        return rows[order[:count]]


@kernel
def _log_circulation(store: Store, moment: Moment, rows: Array) -> Array:
    """Recent clicks. A new article counts as one, so that it has a chance."""
    site = store.site[0]
    time = traits.feature_time(site.clock, moment.time)
    decay, logs = traits.decay_at(site, time), np.empty(len(rows))
    for place, row in enumerate(rows):
        article = store.articles[row]
        clicks = article.clicks[layout.W_1H] * decay[layout.W_1H]
        clicks += 1e-3 * (1 + article.clicks[layout.W_7D] * decay[layout.W_7D])
        newness = math.exp((traits.born(article, time) - time) / layout.WINDOWS[layout.W_6H])
        logs[place] = math.log(clicks + newness)
    return logs


@kernel
def _first_open(store: Store, moment: Moment, rows: Array, order: Array, most: int) -> Array:
    kept, count = np.empty(most, np.int64), 0
    for place in order:
        if count < most and is_open(store, moment.reader, rows[place], moment.time):
            kept[count] = place
            count += 1
    return kept[:count]
