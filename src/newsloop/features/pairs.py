"""A hash table of counters about pairs: reader and article, reader and topic, and so on."""

import numpy as np

from newsloop.features.instructions import prefetch
from newsloop.features.jit import Array, Record, kernel, leaf_kernel
from newsloop.features.layout import Store, with_rows

KIND_SHIFT, FIRST_SHIFT = 60, 31
FIRST_MASK, SECOND_MASK = (1 << 29) - 1, (1 << 31) - 1
# A slot holds a row number below part of its key's hash, so that a miss reads no row.
_ROW_MASK = (1 << 32) - 1
_MOST_PAIRS_PER_EVENT = 64


@leaf_kernel
def pair_key(kind: int, first: int, second: int) -> int:
    return (kind << KIND_SHIFT) | ((first & FIRST_MASK) << FIRST_SHIFT) | second


@leaf_kernel
def scrambled(key: int) -> int:
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(mixed ^ (mixed >> np.uint64(32)))  # type: ignore[return-value]


@leaf_kernel
def _slot(pairs: Array, slots: Array, key: int) -> int:
    hashed, mask = scrambled(key), len(slots) - 1
    slot = hashed & mask
    while slots[slot]:
        if (slots[slot] ^ hashed) >> 32 == 0 and pairs[slots[slot] & _ROW_MASK].key == key:
            break
        slot = (slot + 1) & mask
    return slot


@leaf_kernel
def prefetch_slot(slots: Array, key: int) -> None:
    prefetch(slots, scrambled(key) & (len(slots) - 1))


@leaf_kernel
def find(pairs: Array, slots: Array, key: int) -> Record:
    """The pair's row, or the empty row if it has none."""
    return pairs[slots[_slot(pairs, slots, key)] & _ROW_MASK]


@kernel
def find_rows(pairs: Array, slots: Array, keys: Array) -> Array:
    """Many rows' numbers at once, so that the waits for memory overlap. The key 0 has row 0."""
    rows, mask = np.zeros(len(keys), np.int64), len(slots) - 1
    for key in keys:
        if key:
            prefetch_slot(slots, key)
    for key in keys:
        if key:
            prefetch(pairs, slots[scrambled(key) & mask] & _ROW_MASK)
    for place, key in enumerate(keys):
        if key:
            rows[place] = slots[_slot(pairs, slots, key)] & _ROW_MASK
    return rows


@leaf_kernel
def touch(site: Record, pairs: Array, slots: Array, key: int, time: float) -> Record:
    """The pair's row, added if need be. The caller has made room."""
    slot = _slot(pairs, slots, key)
    if not slots[slot]:
        slots[slot] = (scrambled(key) & ~_ROW_MASK) | site.pair_count
        pairs[site.pair_count].key = key
        site.pair_count += 1
    pair = pairs[slots[slot] & _ROW_MASK]
    pair.touched = max(pair.touched, time)
    return pair


@kernel
def _index(pairs: Array, count: int, slots: Array) -> None:
    for row in range(1, count):
        prefetch_slot(slots, pairs[min(row + 16, count - 1)].key)
        key = pairs[row].key
        if key:
            slots[_slot(pairs, slots, key)] = (scrambled(key) & ~_ROW_MASK) | row


@leaf_kernel
def is_full(store: Store) -> bool:
    return bool(store.site[0].pair_count + _MOST_PAIRS_PER_EVENT > len(store.slots) // 2)


def reindexed(store: Store) -> Store:
    """The store with a new index, and room for more pairs."""
    count = int(store.site["pair_count"][0])
    slots = np.zeros(1 << (2 * (count + _MOST_PAIRS_PER_EVENT)).bit_length(), np.int64)
    pairs = with_rows(store.pairs, len(slots) // 2)
    _index(pairs, count, slots)
    return store._replace(pairs=pairs, slots=slots)
