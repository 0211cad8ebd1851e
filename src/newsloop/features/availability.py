"""Whether an article is out, and whether a reader has had it."""

import numpy as np

from newsloop.features import layout
from newsloop.features.jit import Array, Record, kernel, leaf_kernel
from newsloop.features.layout import Store
from newsloop.features.pairs import find, pair_key


@kernel
def has_expired(article: Record, time: float) -> bool:
    return bool(0 < article.expires_at <= time)


@kernel
def is_live(article: Record, time: float) -> bool:
    """A preview's click does not lift an embargo."""
    undated = article.first_event > 0 or article.is_listed
    exists = article.published_at <= time if article.published_at else undated
    return bool(exists) and not has_expired(article, time)


@leaf_kernel
def is_open(store: Store, reader: int, article: int, time: float) -> bool:
    """Live, and not read or disliked by this reader."""
    met = find(store.pairs, store.slots, pair_key(layout.READER_ARTICLE, reader, article))
    return is_live(store.articles[article], time) and not met.values[layout.TIMES_READ]


@kernel
def available(store: Store, reader: int, rows: Array, time: float, given: bool) -> Array:
    """What the site itself offers drops out only when it has expired."""
    mask = np.empty(len(rows), np.bool_)
    for place, row in enumerate(rows):
        if given:
            mask[place] = not has_expired(store.articles[row], time)
        else:
            mask[place] = is_open(store, reader, row, time)
    return mask
