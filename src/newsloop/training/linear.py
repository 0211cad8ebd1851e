"""Linear models for catalogues that last. `reads` is a sparse matrix of ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from newsloop.errors import missing_extra
from newsloop.features.jit import Array

Scoring = Callable[[Any], Array]


def ease_weights(reads: Any, penalty: float) -> Array:
    """Steck 2019: a ridge regression of each article on all the others."""
    inverse = np.linalg.inv((reads.T @ reads).toarray() + penalty * np.eye(reads.shape[1]))
    weights: Array = (-inverse / inverse.diagonal()).astype(np.float32)
    np.fill_diagonal(weights, 0)
    return weights


def weighted_factors(reads: Any, seed: int) -> Scoring:
    """Hu, Koren and Volinsky 2008. A reader's factors are solved from the reads that are given."""
    try:
        from implicit.cpu.als import AlternatingLeastSquares
    except ImportError:
        raise missing_extra("The autoencoder stage", "catalogue") from None
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            64, regularization=30, alpha=3, iterations=20, random_state=seed
        )
        model.fit(reads, show_progress=False)
    return lambda given: (
        model.recalculate_user(np.arange(given.shape[0]), given) @ model.item_factors.T
    )


def low_pass_weights(reads: Any, *ranks: int) -> Array:
    """Shen et al. 2021: keep the broadest tastes in the graph of reads, at each rank."""
    lengths, counts = (np.asarray(reads.sum(axis=axis)).ravel() + 1 for axis in (1, 0))
    scaled = reads.multiply(lengths[:, None] ** -0.5).multiply(counts**-0.5).tocsr()
    broadest_last = np.linalg.eigh((scaled.T @ scaled).toarray())[1]
    tastes = np.hstack([broadest_last[:, -rank:] for rank in ranks])
    weights: Array = (tastes @ tastes.T) * (counts / counts[:, None]) ** 0.25
    return weights.astype(np.float32)
