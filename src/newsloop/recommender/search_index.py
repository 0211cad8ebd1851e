"""Nearest articles by dot product: exact for a news-sized catalogue, and Faiss beyond."""

import math
import threading
from typing import Any

import numpy as np

from newsloop.features.availability import is_open
from newsloop.features.boards import raise_on
from newsloop.features.jit import Array, kernel, leaf_kernel, vector_kernel
from newsloop.features.layout import PLACE, Store, with_rows
from newsloop.features.similarity import dot
from newsloop.features.traits import Moment

# From here exact search is a large part of a request (benchmarks/scale.py).
EXACT_LIMIT = 100_000
_TARGET_RECALL = 0.98
_BLOCK = 64


class SearchIndex:
    """Vectors by place; place 0 is unused. Those added since Faiss was built are searched too."""

    def __init__(self, width: int) -> None:
        self.vectors = np.zeros((1, width), np.float32)
        # The same in bytes, which are quicker to scan, and in blocks that are scored at once.
        self._blocks = np.zeros((1, width, _BLOCK), np.int8)
        self._steps = np.zeros((1, _BLOCK), np.float32)  # what one unit of those bytes stands for
        self._rows = np.zeros(1, np.int32)
        self._count = 1
        self._faiss: tuple[Any, int] = (None, 1)
        self.builder: threading.Thread | None = None

    def put(self, places: Array, rows: Array, vectors: Array) -> Array:
        """Store vectors at their places, giving a new place for each 0; return the places."""
        new = places == 0
        places[new] = self._count + np.arange(new.sum())
        self._count += int(new.sum())
        self.vectors = with_rows(self.vectors, self._count)
        self._rows = with_rows(self._rows, self._count)
        self._blocks = with_rows(self._blocks, self._count // _BLOCK + 1)
        self._steps = with_rows(self._steps, len(self._blocks))
        self.vectors[places], self._rows[places] = vectors, rows
        steps = np.abs(vectors).max(axis=1) / 127 + 1e-30
        blocks, lanes = np.divmod(places, _BLOCK)
        self._blocks[blocks, :, lanes] = np.rint(vectors / steps[:, None])
        self._steps[blocks, lanes] = steps
        return places

    def maintain(self) -> None:
        """Build Faiss in the background when exact search has too much to cover."""
        idle = not (self.builder and self.builder.is_alive())
        if idle and self._count - self._faiss[1] > EXACT_LIMIT:
            vectors = self.vectors[: self._count]
            self.builder = threading.Thread(target=self._build, args=(vectors,), daemon=True)
            self.builder.start()

    def nearest(self, store: Store, moment: Moment, query: Array, count: int) -> Array:
        """Rows of the best `count` articles that are open to this reader; 0 pads."""
        best = np.zeros(max(count, 1), PLACE)
        index, covered = self._faiss
        if index:
            # Faiss cannot tell what is read or expired, so it is asked for more.
            found = index.search(query[None], 4 * count + 50)[1][0]
            _offer_found(store, moment, query, self.vectors, self._rows, found, best)
        tables = self.vectors, self._blocks, self._steps, self._rows
        _offer_range(store, moment, query, *tables, covered, self._count, best)
        return best["article"]

    def _build(self, vectors: Array) -> None:
        import faiss

        cells = int(2 * math.sqrt(len(vectors)))
        width = vectors.shape[1]
        index = faiss.IndexIVFFlat(
            faiss.IndexFlatIP(width), width, cells, faiss.METRIC_INNER_PRODUCT
        )
        index.cp.max_points_per_centroid = 64
        index.train(vectors)
        index.add(vectors)
        # Probe as many cells as it takes to find the exact answers to sample queries.
        queries = vectors[np.random.default_rng(0).integers(1, len(vectors), 200)]
        exact = faiss.knn(queries, vectors, 20, faiss.METRIC_INNER_PRODUCT)[0][:, -1:]
        lowest = exact - 1e-5 * np.abs(exact)
        while index.nprobe < cells:
            if (index.search(queries, 20)[0] >= lowest).mean() >= _TARGET_RECALL:
                break
            index.nprobe = math.ceil(index.nprobe * 1.4)
        self._faiss = (index, len(vectors))


@leaf_kernel
def _offer(store: Store, moment: Moment, row: int, score: float, best: Array) -> float:
    """Returns the score that the next article has to beat."""
    if is_open(store, moment.reader, row, moment.time):
        raise_on(best, row, score)
    return float(best[-1].score) if best[-1].article else -1e30


@kernel
def _offer_found(
    store: Store,
    moment: Moment,
    query: Array,
    vectors: Array,
    rows: Array,
    found: Array,
    best: Array,
) -> None:
    for place in found:
        if place > 0:
            _offer(store, moment, rows[place], dot(vectors[place], query), best)


@vector_kernel
def _offer_range(
    store: Store,
    moment: Moment,
    query: Array,
    vectors: Array,
    blocks: Array,
    steps: Array,
    rows: Array,
    start: int,
    stop: int,
    best: Array,
) -> None:
    """Exact: the bytes give each score's upper bound, and rule out only what cannot win."""
    bounds, rounding = np.empty(_BLOCK, np.float32), np.float32(0.51 * np.abs(query).sum())
    bar = np.float32(-1e30)
    # Newest first: they tend to score highest, which raises the bar early.
    for block in range((stop - 1) // _BLOCK, start // _BLOCK - 1, -1):
        bounds[:] = rounding
        for axis in range(len(query)):
            weight = query[axis]
            for lane in range(_BLOCK):
                bounds[lane] += weight * np.float32(blocks[block, axis, lane])
        hopeful = 0
        for lane in range(_BLOCK):
            bounds[lane] *= steps[block, lane]
            hopeful += bounds[lane] > bar
        for lane in range(_BLOCK if hopeful else 0):
            place = block * _BLOCK + lane
            if bounds[lane] > bar and start <= place < stop:
                score = dot(vectors[place], query)
                if score > bar:
                    bar = np.float32(_offer(store, moment, rows[place], score, best))
