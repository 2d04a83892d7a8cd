"""A hash table on a GPU, from pairs of numbers to rows of integers, that all threads can fill."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.cuda import clear, cuda, cuda_step, download, zeros
from segfuse._runtime.jit import inline

FREE = 0
PROBES = 128  # a pair that finds no slot within so many is refused
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)

PAIRS, REFUSALS = range(2)  # in `Table.counts`


class Table(NamedTuple):
    """Open addressing, with linear probing."""

    keys: NDArray[np.int64]
    rows: NDArray[np.int32]
    order: NDArray[np.int32]
    """The slots that are taken, in the order in which they were."""
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, slots: int, width: int) -> "Table":
        keys, rows = zeros(slots, np.int64), zeros((slots, width), np.int32)
        return cls(keys, rows, zeros(slots, np.int32), zeros(2, np.int64))

    def refilled(self, slots: int, fill: Callable[["Table"], None]) -> "Table":
        """What a kernel fills: this table, or a larger one if it has too few slots."""
        table = self if slots <= self.keys.size else Table.of(slots, self.rows.shape[1])
        clear(table.keys, table.rows, table.counts)
        fill(table)
        is_whole = download(table.counts)[REFUSALS] == 0
        return table if is_whole else table.refilled(2 * table.keys.size, fill)


@cuda_step
def insert(table: Table, first: int, second: int) -> int:
    """A pair's slot, whose row at first is zeros."""
    key = _key(first, second)
    for probe in range(PROBES):
        slot = _slot(table, key, probe)
        held = table.keys[slot] or cuda.atomic.cas(table.keys, slot, FREE, key)
        if held == FREE:
            table.order[cuda.atomic.add(table.counts, PAIRS, 1)] = slot
        if held in (FREE, key):
            return slot
    cuda.atomic.add(table.counts, REFUSALS, 1)
    return 0


@inline
def find(table: Table, first: int, second: int) -> int:
    """A pair's slot, or -1."""
    key = _key(first, second)
    for probe in range(PROBES):
        slot = _slot(table, key, probe)
        if table.keys[slot] == key:
            return slot
        if table.keys[slot] == FREE:
            break
    return -1


@inline
def entry(table: Table, number: int) -> tuple[int, int, int]:
    """One of the pairs, and then its slot."""
    slot = table.order[number]
    return (table.keys[slot] >> 32) - 1, table.keys[slot] & 0xFFFFFFFF, slot


@inline
def _key(first: int, second: int) -> int:
    return (first + 1) << 32 | second


@inline
def _slot(table: Table, key: int, probe: int) -> int:
    """Fibonacci hashing."""
    hashed = np.uint32(np.uint64(key) * GOLDEN_RATIO >> np.uint64(32))
    slot = int(np.int64(hashed) * table.keys.size >> 32) + probe
    return slot if slot < table.keys.size else slot % table.keys.size
