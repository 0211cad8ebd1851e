"""Keep state bounded, and erase readers."""

import numpy as np

from newsloop.config.pipeline import MemorySettings
from newsloop.data.erasure import reader_digest
from newsloop.features import layout
from newsloop.features.catalogue import Catalogue, Rows
from newsloop.features.jit import Array
from newsloop.features.pairs import FIRST_MASK, FIRST_SHIFT, KIND_SHIFT, SECOND_MASK, reindexed
from newsloop.features.state import FeatureState

# Trimming rebuilds every table, so it cuts well below the limit and is not needed again soon.
_KEPT_SHARE = 0.8
_PAIRS_AT_ONCE = 1_000_000


def erase_reader(state: FeatureState, digest: str, id_hash: int) -> None:
    """Find the reader by hashes of their id, which itself is stored nowhere any more."""
    ids = state.readers.ids
    for row in np.flatnonzero(state.store.readers["hash"][: len(ids)] == id_hash):
        if reader_digest(ids[row]) == digest:
            _erase_row(state, int(row))


def _erase_row(state: FeatureState, row: int) -> None:
    for contest in state.contests.values():
        contest.exposed.pop(state.readers.ids[row], None)
    del state.readers[state.readers.ids[row]]
    state.readers.ids[row] = ""
    state.store.readers[row] = np.zeros((), layout.READER)
    state.waiting["reader"][state.waiting["reader"] == row] = 0
    pairs = _used_pairs(state)
    owner = pairs["key"] >> FIRST_SHIFT
    for kind in (layout.READER_ARTICLE, layout.READER_TAG):
        pairs[owner == (kind << (KIND_SHIFT - FIRST_SHIFT) | row)] = np.zeros((), layout.PAIR)


def trim(state: FeatureState, limits: MemorySettings) -> None:
    """Forget the least recently active readers, articles and pairs that are past their limit."""
    store, pairs = state.store, _used_pairs(state)
    readers = store.readers[: len(state.readers.ids)]
    articles = store.articles[: len(state.articles.ids)]
    sizes = (len(readers), limits.readers), (len(articles), limits.articles)
    if all(size <= limit + 1 for size, limit in (*sizes, (len(pairs), limits.pairs))):
        return
    fields = ("published_at", "first_event", "last_click", "last_shown")
    article_activity = np.max([articles[field] for field in fields], axis=0)
    article_activity[articles["is_listed"] & (article_activity == 0)] = state.clock
    kept_readers = _most_recent(readers["last_active"], limits.readers)
    kept_articles = _most_recent(article_activity, limits.articles)
    reader_rows, article_rows = _renumbering(kept_readers), _renumbering(kept_articles)

    # In place and in parts, because a copy of the pairs would double the peak of memory.
    parts = np.array_split(pairs, len(pairs) // _PAIRS_AT_ONCE + 1)
    for part in parts:
        _renumber_pairs(part, reader_rows, article_rows)
    kept_pairs = pairs["key"] > 0
    kept_pairs[0] = True
    kept_pairs[kept_pairs] = _most_recent(pairs["touched"][kept_pairs], limits.pairs)
    _close_gaps(pairs, kept_pairs)
    tables = {name: getattr(store, name)[: len(articles)] for name in layout.ARTICLE_TABLES}
    store = store._replace(
        readers=readers[kept_readers],
        **{name: table[kept_articles] for name, table in tables.items()},
    )
    store.site["pair_count"] = kept_pairs.sum()
    for field in ("page", "recent"):
        store.site[field] = article_rows[store.site[field]]
    store.readers["history"] = article_rows[store.readers["history"]]
    for boards in (store.followers, store.trending[None], store.newest[None]):
        boards["article"] = article_rows[boards["article"]]
        order = np.argsort(boards["article"] == 0, axis=1, kind="stable")
        boards[:] = np.take_along_axis(boards, order, axis=1)
    state.waiting["reader"] = reader_rows[state.waiting["reader"]]
    state.waiting["article"] = article_rows[state.waiting["article"]]

    state.store = reindexed(store)
    forgotten = {state.readers.ids[row] for row in np.flatnonzero(~kept_readers)}
    for contest in state.contests.values():
        contest.exposed = {u: seen for u, seen in contest.exposed.items() if u not in forgotten}
    state.readers = Rows(state.readers.ids[row] for row in np.flatnonzero(kept_readers))
    state.articles = Rows(state.articles.ids[row] for row in np.flatnonzero(kept_articles))
    described = state.catalogue.descriptions
    state.catalogue = Catalogue({i: described[i] for i in state.articles.ids if i in described})
    state.described = []


def _used_pairs(state: FeatureState) -> Array:
    return state.store.pairs[: state.store.site["pair_count"][0]]


def _most_recent(activity: Array, limit: int) -> Array:
    kept = np.ones(len(activity), bool)
    if len(activity) > limit + 1:
        oldest_first = np.argsort(activity[1:], kind="stable") + 1
        kept[oldest_first[: len(oldest_first) - int(limit * _KEPT_SHARE)]] = False
    return kept


def _renumbering(kept: Array) -> Array:
    """Each row's new number, or 0 if it is dropped."""
    return np.where(kept, np.cumsum(kept) - 1, 0)


def _renumber_pairs(pairs: Array, reader_rows: Array, article_rows: Array) -> None:
    """A pair that has lost a side gets the key 0."""
    kind = pairs["key"] >> KIND_SHIFT
    first, second = (pairs["key"] >> FIRST_SHIFT) & FIRST_MASK, pairs["key"] & SECOND_MASK
    kept = kind > 0
    for side, rows, kinds in (
        (first, reader_rows, (layout.READER_ARTICLE, layout.READER_TAG)),
        (first, article_rows, (layout.ARTICLE_SEGMENT, layout.ARTICLE_ARTICLE)),
        (
            second,
            article_rows,
            (layout.READER_ARTICLE, layout.REQUEST_ARTICLE, layout.ARTICLE_ARTICLE),
        ),
    ):
        named = np.isin(kind, kinds) & (side > 0)
        side[named] = rows[side[named]]
        kept &= ~named | (side > 0)
    pairs["key"] = kept * (kind << KIND_SHIFT | first << FIRST_SHIFT | second)


def _close_gaps(pairs: Array, kept: Array) -> None:
    rows, count = pairs.view(np.uint8).reshape(len(pairs), -1), 0
    for start in range(0, len(rows), _PAIRS_AT_ONCE):
        part = rows[start : start + _PAIRS_AT_ONCE][kept[start : start + _PAIRS_AT_ONCE]]
        rows[count : count + len(part)] = part
        count += len(part)
    rows[count:] = 0
