"""Compile or load the Numba kernels now, so that no request has to wait for them."""

import numpy as np

from newsloop.config.pipeline import MemorySettings
from newsloop.features import ranking, similarity
from newsloop.features.quantiles import Quantiles
from newsloop.features.replay import observe
from newsloop.features.state import FeatureState
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Request
from newsloop.recommender.rules import NewRule, Rule
from newsloop.recommender.search_index import SearchIndex


def warm_up() -> None:
    """In the order that the pipeline's stages need them."""
    state, rows = FeatureState(), np.array([1, 2], np.int32)
    state.describe([{"item_id": item, "title": item} for item in "ab"], live=True)
    moment = state.moment(1e9, None, None, None)
    table = ranking.candidate_features(state.store, moment, rows, np.arange(2, dtype="f4"), True)
    Quantiles.learn(table, ranking.NAMES).normalise(table)
    SearchIndex(2).nearest(state.store, moment, np.zeros(2, np.float32), 1)
    similarity.cosines(state.store, rows, rows)
    click = {"timestamp": 1e9, "event": "click", "user_id": "reader", "item_id": "a"}
    observe(state, [click], MemorySettings())
    recommender, rules = Recommender(state, None), [Rule(1, NewRule(action="cap", limit=1))]
    for request in (Request(explain=True), Request(query="a"), Request(candidates=["a"])):
        recommender.recommend(request, rules)


if __name__ == "__main__":
    warm_up()
