"""Score models of lasting catalogues on reads that they were not given."""

from typing import Any

import numpy as np

from newsloop.evaluation import metrics
from newsloop.evaluation.intervals import Estimate, clustered_mean
from newsloop.features.jit import Array


def split_reads(reads: Any, shares: list[float], random: np.random.Generator) -> list[Any]:
    """Deal each reader's reads at random into parts of these shares, and one of the rest."""
    lengths = np.diff(reads.indptr)
    readers = np.repeat(np.arange(len(lengths)), lengths)
    ranks = np.empty(reads.nnz)
    ranks[np.lexsort((random.random(reads.nnz), readers))] = (
        np.arange(reads.nnz) - reads.indptr[readers]
    )
    part = np.searchsorted(np.cumsum(shares), (ranks + 0.5) / lengths[readers])
    parts = [reads.copy() for _ in range(len(shares) + 1)]
    for number, matrix in enumerate(parts):
        matrix.data *= part == number
        matrix.eliminate_zeros()
    return parts


def judge_scores(scores: Array, masked: Any, wanted: Any, k: int) -> dict[str, Estimate]:
    """Recall is of as many wanted articles as fit in `k`."""
    order = np.argsort(np.where(masked.toarray() > 0, np.inf, -scores), axis=1)[:, :k]
    hits, counts = np.take_along_axis(wanted.toarray() > 0, order, 1), np.diff(wanted.indptr)
    rows = [
        (metrics.ndcg(h, n, k), h.sum() / min(n, k)) for h, n in zip(hits, counts, strict=True) if n
    ]
    return dict(
        zip((f"ndcg@{k}", f"recall@{k}"), map(clustered_mean, np.array(rows).T), strict=True)
    )
