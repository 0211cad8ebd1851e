"""Find articles worth scoring: by towers, trend, affinity, what lately followed, and age."""

import math

import numpy as np

from newsloop.config.pipeline import NominatorSettings
from newsloop.features import affinity, layout, traits
from newsloop.features.availability import is_open
from newsloop.features.boards import raise_on
from newsloop.features.jit import Array, kernel, leaf_kernel
from newsloop.features.layout import Store
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender import candidates as source
from newsloop.recommender.candidates import Candidates


def nominate(
    state: FeatureState, moment: Moment, retrieved: Array, settings: NominatorSettings, least: int
) -> Candidates:
    """Each nominator's best, and at least `least` articles if the catalogue has them."""
    quotas = (
        settings.towers,
        settings.trending,
        settings.affinity,
        settings.followers,
        settings.newest,
    )
    rows, sources = _gather(state.store, moment, retrieved, quotas, least, len(state.articles.ids))
    return Candidates.at(state, rows, sources)


@kernel
def _gather(
    store: Store,
    moment: Moment,
    retrieved: Array,
    quotas: tuple[int, ...],
    least: int,
    articles: int,
) -> tuple[Array, Array]:
    towers, trending, liked, followers, newest = quotas
    rows = np.empty(towers + trending + liked + 2 * followers + newest + least, np.int32)
    sources = np.zeros(articles, np.uint16)
    count = _take(
        store, moment, store.trending["article"], trending, source.TRENDING, sources, rows, 0
    )
    if liked:
        board = _by_affinity(store, moment, liked)
        count = _take(store, moment, board, liked, source.AFFINITY, sources, rows, count)
    history = store.readers[moment.reader].history
    for back in range(layout.LINKED_READS):
        board, quota = store.followers[history[back]]["article"], followers >> back
        count = _take(store, moment, board, quota, source.FOLLOWERS, sources, rows, count)
    count = _take(store, moment, retrieved, towers, source.TOWERS, sources, rows, count)
    count = _take(
        store, moment, store.newest["article"], newest, source.NEWEST, sources, rows, count
    )
    if count < least:
        rest = np.arange(articles - 1, 0, -1).astype(np.int32)
        for offered in np.concatenate((store.trending["article"], store.newest["article"], rest)):
            if not sources[offered] and is_open(store, moment.reader, offered, moment.time):
                rows[count], sources[offered] = offered, source.CATALOGUE
                count += 1
                if count == least:
                    break
    return rows[:count], sources[rows[:count]].astype(np.int32)


@kernel
def _by_affinity(store: Store, moment: Moment, count: int) -> Array:
    """The trending articles that are likeliest for this reader, by trend and affinity together."""
    reader, segments = store.readers[moment.reader], np.empty(traits.SEGMENTS, np.int64)
    traits.fill_segments(segments, reader, moment.device, moment.region, moment.time)
    leanings, best = np.empty(1, affinity.LEANING), np.zeros(count, layout.PLACE)
    affinity.describe(store, reader, segments, moment.time, leanings[0])
    for entry in store.trending:
        if entry.score > 0:
            score = affinity.score(store, leanings[0], affinity.WHOLE, entry.article)
            score += math.log(entry.score)
            is_hopeful = score > best[-1].score or not best[-1].article
            if is_hopeful and is_open(store, moment.reader, entry.article, moment.time):
                raise_on(best, entry.article, score)
    return best["article"]


@leaf_kernel
def _take(
    store: Store,
    moment: Moment,
    offered: Array,
    quota: int,
    bit: int,
    sources: Array,
    rows: Array,
    count: int,
) -> int:
    for article in offered:
        if not quota or not article:
            break
        if not sources[article]:
            if not is_open(store, moment.reader, article, moment.time):
                continue
            rows[count] = article
            count += 1
        sources[article] |= bit
        quota -= 1
    return count
