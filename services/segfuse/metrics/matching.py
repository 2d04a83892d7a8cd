"""The largest one-to-one matching of two sets of pixels, in which near pairs come first.

The Berkeley code asks a randomised solver for the largest matching of least total length. Only
which pixels are matched enters a score, so here the nearest pairs are taken first, and chains of
swaps then make the matching as large as it can be.

Along a curve, a plain search finds each chain fastest. In a dense web of boundaries every search
would cross the whole image, so what is left after a while goes to Goldberg and Tarjan's
push-relabel method, in which one search guides all chains.
"""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Ints
from segfuse.metrics.pixel_index import PixelIndex, Places

NOBODY = -1
UNREACHABLE = 2**30
PATIENCE = 8  # steps of plain search for each pixel; photographs need about 2


def match(index: PixelIndex, others: Ints, patience: int = PATIENCE) -> Ints:
    """For each indexed pixel, the number of its partner among the (y, x) `others`, or NOBODY."""
    corners = index.grid.corners(others)
    partner = np.full(index.corners.size, NOBODY, np.int32)
    single = _pair_nearest(index, corners, partner)
    single = _search(index, corners, single, partner, patience * len(others))
    if single.size:
        other_index = PixelIndex.of(others, index.grid)
        while single.size:
            swaps = _swaps_to_free(index, other_index, partner)
            single = _push(index, corners, single, partner, swaps)
    return partner


@kernel
def _pair_nearest(index: PixelIndex, corners: Places, partner: Ints) -> Places:
    """Pair greedily by distance. Return the others that stay single."""
    before, after = index.before, index.before[1:]
    single = np.arange(corners.size).astype(np.uint32)
    for step in index.grid.disc:
        left = 0
        for other in single:
            place = corners[other] + step
            if after[place] > before[place] and partner[before[place]] == NOBODY:
                partner[before[place]] = other
            else:
                single[left] = other
                left += 1
        single = single[:left]
    return single


@kernel
def _search(
    index: PixelIndex, corners: Places, single: Places, partner: Ints, patience: int
) -> Places:
    """From each single, search breadth first for a chain of swaps that ends at a free pixel.

    Return the singles whose turn had not come after `patience` steps.
    """
    before, after, rows = index.before, index.before[1:], index.grid.disc_rows
    unseen, root = -1, -2
    came_from = np.full(partner.size, unseen, np.int32)
    queue = np.empty(partner.size, np.int32)
    for turn, start in enumerate(single):
        if patience <= 0:
            return single[turn:]
        corner, source, arrived = corners[start], root, False
        head = tail = 0
        while True:
            for row in range(len(rows)):
                for pixel in range(before[corner + rows[row, 0]], before[corner + rows[row, 1]]):
                    if came_from[pixel] == unseen:
                        came_from[pixel] = source
                        queue[tail] = pixel
                        tail += 1
                        arrived |= partner[pixel] == NOBODY
            if arrived or head == tail:
                break
            source = queue[head]
            corner = corners[partner[source]]
            head += 1
        patience -= tail
        if not arrived:
            continue  # What a failed search saw stays seen: no later chain can get out of it.

        for step in index.grid.disc:
            link = np.int64(before[corner + step])
            if after[corner + step] > link and partner[link] == NOBODY:
                break
        while came_from[link] != root:
            partner[link] = partner[came_from[link]]
            link = came_from[link]
        partner[link] = start
        for seen in queue[:tail]:
            came_from[seen] = unseen
    return single[:0]


@kernel
def _swaps_to_free(index: PixelIndex, others: PixelIndex, partner: Ints) -> Ints:
    """For each pixel, the fewest swaps that would free it: one search, from all free pixels."""
    before, rows = others.before, index.grid.disc_rows
    swaps = np.full(partner.size, UNREACHABLE, np.int32)
    unseen_pixel_of = np.full(others.corners.size, NOBODY, np.int32)
    queue = np.empty(partner.size, np.int32)
    head = tail = 0
    for pixel in range(partner.size):
        if partner[pixel] == NOBODY:
            swaps[pixel], queue[tail] = 0, pixel
            tail += 1
        else:
            unseen_pixel_of[partner[pixel]] = pixel
    while head < tail:
        corner, further = index.corners[queue[head]], swaps[queue[head]] + 1
        head += 1
        for row in range(len(rows)):
            for other in range(before[corner + rows[row, 0]], before[corner + rows[row, 1]]):
                pixel = unseen_pixel_of[other]
                if pixel != NOBODY:
                    unseen_pixel_of[other] = NOBODY
                    swaps[pixel], queue[tail] = further, pixel
                    tail += 1
    return swaps


@kernel
def _push(index: PixelIndex, corners: Places, single: Places, partner: Ints, swaps: Ints) -> Places:
    """Each single takes the near pixel that is fewest swaps from free, and unseats its partner.

    `swaps` grows stale, so return the singles left after as much work as a new count costs.
    """
    before, rows = index.before, index.grid.disc_rows
    work = 0
    while single.size and work < corners.size:
        work += single.size
        left = 0
        for other in single:
            corner, best, fewest = corners[other], np.int64(NOBODY), UNREACHABLE
            for row in range(len(rows)):
                for pixel in range(before[corner + rows[row, 0]], before[corner + rows[row, 1]]):
                    if swaps[pixel] < fewest:
                        best, fewest = np.int64(pixel), swaps[pixel]
            if best != NOBODY:
                unseated, partner[best] = partner[best], other
                swaps[best] += 1
                if unseated != NOBODY:
                    single[left] = unseated
                    left += 1
        single = single[:left]
    return single
