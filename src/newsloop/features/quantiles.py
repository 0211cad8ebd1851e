"""Quantile normalisation: each feature becomes its place in the training distribution."""

from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from newsloop.features import ranking
from newsloop.features.jit import Array, kernel

# Finer at the top, where the few articles that win most clicks differ.
LEVELS = (0, 0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97, 0.99, 1)
# Known values lie between this and 1. Unknown is 0, set apart from the lowest.
LOWEST = 0.2
_SAMPLE_ROWS = 200_000


class Curve(BaseModel):
    values: list[float]
    levels: list[float]


class Quantiles(BaseModel):
    """One curve for each feature that varied in training, by name, so features can be added."""

    curves: dict[str, Curve]

    @classmethod
    def learn(cls, table: Array, names: list[str]) -> Self:
        curves = {}
        for name, column in zip(names, table[:: len(table) // _SAMPLE_ROWS + 1].T, strict=True):
            known = np.sort(column[np.isfinite(column)])
            if not len(known) or (known[0] == known[-1] and len(known) == len(column)):
                continue
            values = np.unique(np.quantile(known, LEVELS, method="nearest"))
            # Counts of 1e-30 and 1e-31 are the same thing, and their slope would overflow.
            values = values[np.diff(values, prepend=-np.inf) > 1e-12]
            ranks = np.searchsorted(known, values) + np.searchsorted(known, values, side="right")
            levels = (ranks - ranks[0]) / max(ranks[-1] - ranks[0], 1)
            curves[name] = Curve(values=values.tolist(), levels=levels.tolist())
        return cls(curves=curves)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def normalise(self, table: Array) -> Array:
        """Take columns in the order of `ranking.NAMES`; return them in the order of `curves`."""
        return _interpolate(table, *self._segments)

    @cached_property
    def _segments(self) -> tuple[Array, Array, Array, Array]:
        shape = (len(LEVELS) - 1, len(self.curves))
        starts, widths, slopes = (np.zeros(shape, np.float32) for _ in range(3))
        for column, curve in enumerate(self.curves.values()):
            count = len(curve.values) - 1
            starts[:count, column] = curve.values[:-1]
            widths[:count, column] = np.diff(curve.values)
            slopes[:count, column] = (1 - LOWEST) * np.diff(curve.levels) / np.diff(curve.values)
        return np.array([ranking.NAMES.index(n) for n in self.curves], int), starts, widths, slopes


@kernel
def _interpolate(
    table: Array, columns: Array, starts: Array, widths: Array, slopes: Array
) -> Array:
    """Sum every segment's part instead of searching for one: that runs on vector instructions."""
    levels = np.empty((len(table), len(columns)), np.float32)
    values, zero = np.empty(len(table), np.float32), np.float32(0)
    sums = np.empty(len(table), np.float32)
    for place, column in enumerate(columns):
        for row in range(len(table)):
            values[row] = table[row, column]
            sums[row] = LOWEST
        for segment in range(len(starts)):
            start, width = starts[segment, place], widths[segment, place]
            slope = slopes[segment, place]
            for row in range(len(table) if slope else 0):
                part = values[row] - start
                part = part if part > zero else zero
                sums[row] += slope * (part if part < width else width)
        for row in range(len(table)):
            levels[row, place] = sums[row] if values[row] == values[row] else zero
    return levels
