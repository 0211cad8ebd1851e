"""How alike articles are, by content and by who reads them."""

import math

import numpy as np

from newsloop.features import layout
from newsloop.features.jit import Array, Record, vector_kernel
from newsloop.features.layout import Store

RECENT_READS = 20


@vector_kernel
def dot(one: Array, other: Array) -> float:
    total = np.float32(0)
    for place in range(len(one)):
        total += np.float32(one[place]) * np.float32(other[place])
    return float(total)


@vector_kernel
def _accumulate(total: Array, vector: Array, weight: float) -> None:
    for place in range(len(total)):
        total[place] += np.float32(weight) * np.float32(vector[place])


@vector_kernel
def mean_content(store: Store, reader: Record) -> Array:
    total = np.zeros(layout.CONTENT_WIDTH, np.float32)
    count = min(RECENT_READS, reader.total_clicks)
    for article in reader.history[:count]:
        if store.articles[article].has_content:
            _accumulate(total, store.content[article], 1 / count)
    return total


@vector_kernel
def cosine(store: Store, one: int, other: int) -> float:
    """By content where both articles have some, and else by audience."""
    first, second = store.articles[one], store.articles[other]
    if first.has_content and second.has_content:
        return dot(store.content[one], store.content[other])
    lengths = math.sqrt(first.audience_square * second.audience_square)
    return dot(store.audience[one], store.audience[other]) / lengths if lengths else 0.0


@vector_kernel
def cosines(store: Store, ones: Array, others: Array) -> Array:
    table = np.empty((len(ones), len(others)))
    for row in range(len(ones)):
        for column in range(len(others)):
            table[row, column] = cosine(store, ones[row], others[column])
    return table
