"""A hash table on a GPU, from pairs of numbers to rows of integers, that all threads can fill."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.cuda import cuda, cuda_step, download, zeros
from segfuse._runtime.jit import inline

FREE = 0
PROBES = 128  # a pair that finds no slot within so many makes the table count as full
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class Table(NamedTuple):
    """Open addressing, with linear probing."""

    keys: NDArray[np.int64]
    rows: NDArray[np.int32]
    is_full: NDArray[np.bool_]


def filled(slots: int, width: int, fill: Callable[[Table], None]) -> Table:
    """A table that a kernel has filled. If it ran out of slots, it starts again with more."""
    table = Table(zeros(slots, np.int64), zeros((slots, width), np.int32), zeros(1, np.bool_))
    fill(table)
    return filled(4 * slots, width, fill) if download(table.is_full)[0] else table


@cuda_step
def insert(table: Table, first: int, second: int) -> int:
    """A pair's slot, whose row at first is zeros."""
    key = _key(first, second)
    for probe in range(PROBES):
        slot = _slot(table, key, probe)
        held = table.keys[slot] or cuda.atomic.cas(table.keys, slot, FREE, key)
        if held in (FREE, key):
            return slot
    table.is_full[0] = True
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
def pair_at(table: Table, slot: int) -> tuple[int, int]:
    """The first is -1 where the slot is free."""
    return (table.keys[slot] >> 32) - 1, table.keys[slot] & 0xFFFFFFFF


@inline
def _key(first: int, second: int) -> int:
    return (first + 1) << 32 | second


@inline
def _slot(table: Table, key: int, probe: int) -> int:
    """Fibonacci hashing."""
    hashed = np.uint32(np.uint64(key) * GOLDEN_RATIO >> np.uint64(32))
    return int((np.int64(hashed) * table.keys.size >> 32) + probe) % table.keys.size
