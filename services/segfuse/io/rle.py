"""COCO's run-length masks: lengths of outside and inside in turn, down one column after another."""

from collections.abc import Iterator

import numpy as np

from segfuse.core.arrays import Indices, Longs
from segfuse.core.label_map import LabelMap
from segfuse.errors import InputError

# As text, a count is its difference from the last of its kind, in signed digits of five bits.
BITS, MORE, SIGN, FIRST_CHARACTER = 5, 0x20, 0x10, 48
MOST_DIGITS = 8
VALUES = np.concatenate([(np.arange(MORE) ^ SIGN) - SIGN, np.arange(MORE)])  # the last has the sign


def segment_counts(label_map: LabelMap, segments: Indices) -> Iterator[Longs]:
    """The counts of each of these segments' masks, from one pass over the map."""
    labels = label_map.runs.decode()
    height, width = labels.shape
    above, columns = np.divmod(np.flatnonzero(labels[1:] != labels[:-1]), width)
    tops = np.flatnonzero(labels[0, 1:] != labels[-1, :-1]) + 1
    starts = np.sort(np.concatenate([[0], tops * height, columns * height + above + 1]))
    owners = labels[starts % height, starts // height]

    order = np.argsort(owners, kind="stable")
    spans = np.column_stack([starts, np.append(starts[1:], labels.size)])[order]
    for first, end in owners[order].searchsorted(segments[:, None] + [0, 1]).tolist():
        counts = np.diff(spans[first:end].ravel(), prepend=0, append=labels.size)
        yield counts if counts[-1] else counts[:-1]


def compress(counts: Longs) -> str:
    """Counts as pycocotools' text."""
    deltas = counts.copy()
    deltas[3:] -= counts[1:-2]
    shifted = deltas[:, None] >> BITS * np.arange(MOST_DIGITS)
    has_more = (shifted < -SIGN) | (shifted >= SIGN)
    is_needed = np.column_stack([np.ones(len(deltas), bool), has_more[:, :-1]])
    characters = FIRST_CHARACTER + (shifted & MORE - 1) + MORE * has_more
    return str(characters[is_needed].astype(np.uint8).tobytes().decode())


def decompress(text: str) -> Longs:
    """The counts in pycocotools' text."""
    digits = np.frombuffer(text.encode(errors="replace"), np.uint8) - np.uint8(FIRST_CHARACTER)
    if digits.size == 0 or digits.max() >= 2 * MORE or digits[-1] & MORE:
        raise InputError("its counts are not COCO's text: from Python, save counts.decode()")
    ends = (digits < MORE).nonzero()[0] + 1
    starts = np.zeros_like(ends)
    starts[1:] = ends[:-1]
    places = np.arange(digits.size) - starts.repeat(ends - starts)
    if places.max() >= MOST_DIGITS:
        raise InputError("its counts are longer than any image")

    counts: Longs = np.add.reduceat(VALUES.take(digits) << BITS * places, starts)
    counts[1::2] = counts[1::2].cumsum()
    counts[2::2] = counts[2::2].cumsum()
    return counts
