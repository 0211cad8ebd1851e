"""Ranking metrics of one list. Each takes `hits`: whether each item, in order, was clicked."""

from collections.abc import Collection, Iterable

import numpy as np

from newsloop.features.jit import Array


def hits_of(ranked: Iterable[str], clicked: Collection[str]) -> Array:
    """An article listed twice counts once.

    >>> hits_of(["a", "b", "a"], {"a"}).tolist()
    [True, False]
    """
    return np.array([item in clicked for item in dict.fromkeys(ranked)], bool)


def auc(hits: Array) -> float:
    """The share of clicked and unclicked pairs that are in the right order."""
    misses = ~hits
    return 1 - float(np.cumsum(misses)[hits].sum() / (hits.sum() * misses.sum()))


def reciprocal_rank(hits: Array) -> float:
    return 1 / (int(hits.argmax()) + 1) if hits.any() else 0.0


def ndcg(hits: Array, relevant: int, k: int) -> float:
    """`relevant` counts every clicked article, on the list or not."""
    discounts = 1 / np.log2(np.arange(2, k + 2))
    return float(discounts[: len(hits)] @ hits[:k] / discounts[:relevant].sum())


def hit_rate(hits: Array, k: int) -> float:
    return float(hits[:k].any())


def diversity(cosines: Array) -> float:
    """One less the mean cosine between different articles of the list."""
    return 1 - float((cosines.sum() - cosines.trace()) / (len(cosines) * (len(cosines) - 1)))


def spread(vectors: Array) -> float:
    """How much of the rows' length lies in their differences: 0 if all are the same.

    >>> spread(np.array([[1.0, 0.0], [-1.0, 0.0]])), spread(np.ones((3, 2)))
    (1.0, 0.0)
    """
    return float(np.linalg.norm(vectors - vectors.mean(axis=0)) / (np.linalg.norm(vectors) or 1))
