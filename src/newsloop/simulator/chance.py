"""Random numbers that belong to a reader and a moment, whatever a policy did before.

Two policies on one seed therefore meet the same luck, and their difference is far less noisy.
"""

import numpy as np

from newsloop.features.jit import Array


def uniform(seed: int, tick: int, readers: Array, count: int) -> Array:
    """`count` numbers between 0 and 1 for each reader, by the SplitMix64 finaliser."""
    start = np.random.SeedSequence([seed, tick, count]).generate_state(1, np.uint64)
    cells = readers.astype(np.uint64)[:, None] * np.uint64(count) + np.arange(count, dtype="u8")
    mixed = start + cells * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    numbers: Array = (((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2**52
    return numbers
