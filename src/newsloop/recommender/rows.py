"""The themes that a page's rows can have."""

from collections import defaultdict

import numpy as np

from newsloop.features import similarity
from newsloop.features.jit import Array
from newsloop.features.state import FeatureState
from newsloop.features.text import plain
from newsloop.features.traits import Moment
from newsloop.recommender.candidates import Candidates
from newsloop.recommender.scorers import trending_logits

TOP_PICKS, SHORTEST_ROW = "Top picks", 3


def themes(state: FeatureState, moment: Moment, candidates: Candidates, k: int) -> dict[str, Array]:
    """For each possible title, which candidates belong under it."""

    def best(scores: Array) -> Array:
        return np.argsort(np.argsort(-scores, kind="stable")) < 3 * k

    found = {"Trending": best(trending_logits(state.store, moment, candidates.rows))}
    last = state.store.readers["history"][moment.reader, :1].copy()
    if last[0]:
        likeness = similarity.cosines(state.store, last, candidates.rows)[0]
        title = state.catalogue.title(state.articles.ids[last[0]]) or "your last article"
        found[f"Because you read {title}"] = best(likeness) & (likeness > 0)
    members, spellings = defaultdict(list), dict[str, str]()
    for place, item in enumerate(candidates.ids):
        description = state.catalogue.descriptions.get(item, {})
        for topic in filter(None, description.get("topics") or [description.get("section")]):
            members[spellings.setdefault(plain(topic), topic)].append(place)
    for topic, places in members.items():
        if len(places) >= min(k, SHORTEST_ROW):
            found[f"More on {topic}"] = np.isin(np.arange(len(candidates)), places)
    return found


def appeal(logits: Array, k: int) -> float:
    """Of a row made of the best of these, whose first slots count most."""
    best = np.sort(logits)[::-1][:k]
    return float(np.logaddexp.reduce(best - np.log1p(np.arange(len(best))), initial=-np.inf))
