"""The masks of one image as kernels take them, and how they overlap. No pixel is ever painted."""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Doubles, Longs
from segfuse.core.masks import Masks
from segfuse.errors import LimitError

MOST_OVERLAPS = 2_000_000  # in one image. Their number can grow as the square of the file's size


class Overlaps(NamedTuple):
    """Each pair of masks that share a pixel, with `first < second`."""

    first: Longs
    second: Longs
    shared: Longs
    iou: Doubles


class MaskStack(NamedTuple):
    """Mask i is `spans[offsets[i]:offsets[i + 1]]`. Pixels count down one column after another."""

    height: int
    spans: Longs
    """`[span, 2]`: its first pixel, and the one after its last."""
    offsets: Longs
    areas: Longs
    boxes: Longs
    """`[mask, 4]`: left, top, right, bottom. The last two lie outside."""

    @classmethod
    def of(cls, masks: Masks) -> "MaskStack":
        counts = np.concat([np.empty(0, np.int64), *(mask.counts for mask in masks)])
        spans, offsets = _spans(counts, np.array([mask.counts.size for mask in masks], np.int64))
        height = int(masks[0].height) if masks else 1
        return cls(height, spans, offsets, *_measure(spans, offsets, height))

    def unions(self, groups: Longs, count: int) -> "MaskStack":
        """A mask for each of `count` groups, with the pixels of all its members."""
        owners = np.repeat(groups, np.diff(self.offsets))
        order = np.lexsort((self.spans[:, 0], owners))
        spans, offsets = _joined(self.spans, owners, order, count)
        return MaskStack(self.height, spans, offsets, *_measure(spans, offsets, self.height))

    def overlaps(self) -> Overlaps:
        from_left = np.argsort(self.boxes[:, 0], kind="stable")
        first, second, shared = _overlaps(self, from_left, MOST_OVERLAPS).T
        if first.size > MOST_OVERLAPS:
            raise LimitError(
                f"over {MOST_OVERLAPS:,} pairs of its objects overlap: "
                "leave out those of the lowest scores"
            )
        iou = shared / (self.areas[first] + self.areas[second] - shared)
        return Overlaps(first, second, shared, iou)


@kernel
def _spans(counts: Longs, sizes: Longs) -> tuple[Longs, Longs]:
    spans, offsets = np.empty((counts.size // 2, 2), np.int64), np.zeros(sizes.size + 1, np.int64)
    read = found = 0
    for mask in range(sizes.size):
        pixel = 0
        for place in range(sizes[mask]):
            length = counts[read + place]
            if place % 2 and length:
                spans[found, 0], spans[found, 1] = pixel, pixel + length
                found += 1
            pixel += length
        read += sizes[mask]
        offsets[mask + 1] = found
    return spans[:found], offsets


@kernel
def _measure(spans: Longs, offsets: Longs, height: int) -> tuple[Longs, Longs]:
    areas, boxes = np.zeros(offsets.size - 1, np.int64), np.zeros((offsets.size - 1, 4), np.int64)
    for mask in range(areas.size):
        top, bottom = height, 0
        for span in range(offsets[mask], offsets[mask + 1]):
            length, row = spans[span, 1] - spans[span, 0], spans[span, 0] % height
            areas[mask] += length
            top = min(top, row) if row + length <= height else 0
            bottom = min(max(bottom, row + length), height)
        if areas[mask]:
            boxes[mask, 0], boxes[mask, 1] = spans[offsets[mask], 0] // height, top
            boxes[mask, 2] = (spans[offsets[mask + 1] - 1, 1] - 1) // height + 1
            boxes[mask, 3] = bottom
    return areas, boxes


@kernel
def _joined(spans: Longs, owners: Longs, order: Longs, count: int) -> tuple[Longs, Longs]:
    joined, offsets = np.empty_like(spans), np.zeros(count + 1, np.int64)
    found, owner = 0, -1
    for span in order:
        if owners[span] == owner and spans[span, 0] <= joined[found - 1, 1]:
            joined[found - 1, 1] = max(joined[found - 1, 1], spans[span, 1])
        else:
            joined[found, 0], joined[found, 1] = spans[span, 0], spans[span, 1]
            found, owner = found + 1, owners[span]
            offsets[owner + 1] += 1
    return joined[:found], offsets.cumsum()


@kernel
def _overlaps(stack: MaskStack, from_left: Longs, most: int) -> Longs:
    """A sweep from left to right, so that only masks whose boxes meet are compared."""
    boxes, found = stack.boxes, []
    for place, one in enumerate(from_left):
        for other in from_left[place + 1 :]:
            if boxes[other, 0] >= boxes[one, 2]:
                break
            if boxes[other, 1] < boxes[one, 3] and boxes[one, 1] < boxes[other, 3]:
                shared = _shared(stack.spans, stack.offsets, one, other)
                if shared:
                    found.append((min(one, other), max(one, other), shared))
        if len(found) > most:
            break
    table = np.empty((len(found), 3), np.int64)
    for row, pair in enumerate(found):
        table[row, 0], table[row, 1], table[row, 2] = pair
    return table


@inline
def _shared(spans: Longs, offsets: Longs, one: int, other: int) -> int:
    here, there, shared = offsets[one], offsets[other], 0
    while here < offsets[one + 1] and there < offsets[other + 1]:
        start, end = max(spans[here, 0], spans[there, 0]), min(spans[here, 1], spans[there, 1])
        shared += max(end - start, 0)
        if spans[here, 1] == end:
            here += 1
        else:
            there += 1
    return shared
