"""COCO's run-length masks: lengths of outside and inside in turn, down one column after another."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from segfuse.core.arrays import Bools, Indices, Ints, Longs, stable_order
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import runs_in_array
from segfuse.core.strips import batches, strips
from segfuse.errors import InputError

# As text, a count is its difference from the last of its kind, in signed digits of five bits.
BITS, MORE, SIGN, FIRST_CHARACTER = 5, 0x20, 0x10, 48
MOST_DIGITS = 8
VALUES = np.concatenate([(np.arange(MORE) ^ SIGN) - SIGN, np.arange(MORE)])  # the last has the sign


def segment_texts(label_map: LabelMap, segments: Indices) -> Iterator[list[bytes]]:
    """The compressed masks of some segments that have pixels, in rising order and in batches."""
    starts, owners = _column_runs(label_map)
    is_wanted = np.zeros(label_map.ids.size, bool)
    is_wanted[segments] = True
    order = stable_order(owners)
    order = order[is_wanted[owners[order]]]
    offsets = np.flatnonzero(np.diff(owners[order], prepend=-1, append=-1))
    for some in batches(offsets):
        firsts = offsets[some.start : some.stop + 1]
        runs, firsts = order[firsts[0] : firsts[-1]], firsts - firsts[0]
        yield _compress_all(*_counts(starts[runs], starts[runs + 1], firsts, int(starts[-1])))


def _column_runs(label_map: LabelMap) -> tuple[Longs, Ints]:
    """The bounds and the segments of the runs that go down one column after another."""
    labels = label_map.runs.decode()
    height, width = labels.shape
    starts, owners = [], []
    for columns in strips(width, height, least_rows=16):  # a line of the cache holds 16
        bounds, values = runs_in_array(labels[:, columns].T.reshape(1, -1))
        starts.append(bounds[:-1] + columns.start * height)
        owners.append(values)
    owner = np.concat(owners)
    is_new = np.append(True, owner[1:] != owner[:-1])  # a run may go on into the next strip
    return np.append(np.concat(starts)[is_new], labels.size), owner[is_new]


def _counts(starts: Longs, ends: Longs, firsts: Indices, size: int) -> tuple[Longs, Indices]:
    """The counts of masks, and where each one's begin. Mask i has the runs from `firsts[i]` on."""
    previous_ends = np.roll(ends, 1)
    previous_ends[firsts[:-1]] = 0
    counts = np.column_stack([starts - previous_ends, ends - starts]).ravel()
    rests = size - ends[firsts[1:] - 1]
    counts = np.insert(counts, 2 * firsts[1:][rests > 0], rests[rests > 0])
    return counts, 2 * firsts + np.cumulative_sum(rests > 0, include_initial=True)


def compress(counts: Longs) -> str:
    """Counts as pycocotools' text."""
    deltas = counts.copy()
    deltas[3:] -= counts[1:-2]
    return _digits(deltas)[0].decode()


def _compress_all(counts: Longs, offsets: Indices) -> list[bytes]:
    places = np.arange(counts.size) - offsets[:-1].repeat(np.diff(offsets))
    text, is_last = _digits(counts - np.roll(counts, 2) * (places > 2))
    ends = np.append(0, np.flatnonzero(is_last) + 1)[offsets].tolist()
    return [text[start:end] for start, end in pairwise(ends)]


def _digits(deltas: Longs) -> tuple[bytes, Bools]:
    """The text, and which of its characters end a number."""
    most = int(np.abs(deltas).max(initial=0)).bit_length() // BITS + 1
    shifted = deltas[:, None] >> BITS * np.arange(most)
    has_more = (shifted < -SIGN) | (shifted >= SIGN)
    is_needed = np.column_stack([np.ones(len(deltas), bool), has_more[:, :-1]])
    digits = ((shifted & MORE - 1) + MORE * has_more).astype(np.uint8)[is_needed]
    return (FIRST_CHARACTER + digits).tobytes(), digits < MORE


def decompress(text: str) -> Longs:
    """The counts in pycocotools' text."""
    return decompress_all([text.encode(errors="replace")])[0]


def decompress_all(texts: Sequence[bytes]) -> list[Longs]:
    """Those of one or more texts, in hardly more time than one takes."""
    digits = np.frombuffer(b"".join(texts), np.uint8) - np.uint8(FIRST_CHARACTER)
    is_cut = any(not text or (text[-1] - FIRST_CHARACTER) & MORE for text in texts)
    if is_cut or digits.max() >= 2 * MORE:
        raise InputError("its counts are not COCO's text: from Python, save counts.decode()")
    ends = (digits < MORE).nonzero()[0] + 1
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1]
    places = np.arange(digits.size) - starts.repeat(ends - starts)
    if places.max() >= MOST_DIGITS:
        raise InputError("its counts are longer than any image")

    deltas: Longs = np.add.reduceat(VALUES.take(digits) << BITS * places, starts)
    bounds = starts.searchsorted([0, *accumulate(map(len, texts))]).tolist()
    found = [deltas[first:end] for first, end in pairwise(bounds)]
    for counts in found:
        for alike in counts[1::2], counts[2::2]:
            np.add.accumulate(alike, out=alike)
    return found
