"""The largest one-to-one matching of two sets of pixels, in which near pairs come first.

The Berkeley code asks a randomised solver for the largest matching of least total length. Only
which pixels are matched enters a score, so here the nearest pairs are taken first, and chains of
swaps then make the matching as large as it can be. A swap never frees a pixel.

Along a curve, a plain search finds each chain fastest. In a dense web of boundaries every search
would cross the whole image, but there a chain can head straight for a free pixel. What is still
left goes to Goldberg and Tarjan's push-relabel method, in which one search guides all chains.

A *single* is one of the other pixels that has no partner, and a *free* pixel is an indexed one.
"""

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Ints, Longs, stable_order
from segfuse.core.components import find_root
from segfuse.metrics.pixel_index import PixelIndex, Places

NOBODY = -1
UNREACHABLE = 2**30
PATIENCE = 8  # steps of plain search for each pixel; photographs need about 2
SLICE = 2**24  # rows or pixels that one call of a kernel looks at: nothing can interrupt it
JAMMED = 0.9  # the share of walks that fail, past which no more are begun in squares of that size
NEAREST = 64  # places of the disc that are always tried in order; BSDS's disc has 61


def match(index: PixelIndex, others: Ints, patience: int = PATIENCE) -> Ints:
    """For each indexed pixel, the number of its partner among the (y, x) `others`, or NOBODY."""
    corners = index.grid.corners(others)
    partner = np.full(index.corners.size, NOBODY, np.int32)
    single = _pair_nearest(index, corners, partner)
    near = 1 + index.grid.disc.size * partner.size // index.grid.size  # pixels in a disc
    steps = min(patience * len(others), SLICE // (near + len(index.grid.disc_rows)))
    single = _search(index, corners, single, partner, steps)
    earlier = np.inf
    while 0 < (at_stake := min(single.size, int((partner == NOBODY).sum()))) < earlier / 2:
        single, earlier = _head_for_free(index, others, corners, single, partner), at_stake
    if at_stake:
        _push_relabel(index, PixelIndex.of(others, index.grid), partner)
    return partner


def _pair_nearest(index: PixelIndex, corners: Places, partner: Ints) -> Places:
    """Pair greedily by distance, for a few looks at each place. Return the singles."""
    disc, single = index.grid.disc, np.arange(corners.size, dtype=np.uint32)
    done, looks_left = 0, 4 * index.grid.size
    while single.size and done < disc.size and (done < NEAREST or looks_left > 0):
        steps = disc[done : done + min(NEAREST, 1 + SLICE // single.size)]
        single = _pair_at(steps, index, corners, single, partner)
        done, looks_left = done + steps.size, looks_left - steps.size * single.size
    return single


@kernel
def _pair_at(
    steps: Places, index: PixelIndex, corners: Places, single: Places, partner: Ints
) -> Places:
    before, after = index.before, index.before[1:]
    for step in steps:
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

    Return the singles whose search had not ended after `patience` steps.
    """
    before, after, rows = index.before, index.before[1:], index.grid.disc_rows
    unseen, root = -1, -2
    came_from = np.full(partner.size, unseen, np.int32)
    queue = np.empty(partner.size, np.int32)
    for turn, start in enumerate(single):
        corner, source, arrived = corners[start], root, False
        head = tail = 0
        while True:
            if tail >= patience:
                return single[turn:]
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


def _head_for_free(
    index: PixelIndex, others: Ints, corners: Places, single: Places, partner: Ints
) -> Places:
    """Send each single to a free pixel of its own in the same square, in ever larger squares."""
    grid, side = index.grid, 2 * len(index.grid.disc_rows)
    while single.size and side < 2 * max(grid.width, grid.size // grid.width):
        free = np.column_stack(np.divmod(index.corners[partner == NOBODY], grid.width))
        seats, free_seats = (_seats(each, side, grid.width) for each in (others[single], free))
        _, sent, goals = np.intersect1d(seats, free_seats, assume_unique=True, return_indices=True)
        walkers, ends = single[sent], free[goals].astype(np.int32)
        stuck, at_once = [np.delete(single, sent)], 1 + SLICE // (side * len(grid.disc_rows))
        for start in range(0, sent.size, at_once):
            some = slice(start, start + at_once)
            stuck.append(_walk(index, others, corners, walkers[some], ends[some], partner))
            if stuck[-1].size > JAMMED * at_once:
                stuck.append(walkers[some.stop :])
                break
        single, side = np.concat(stuck), 2 * side
    return single


def _seats(pixels: Ints, side: int, width: int) -> Longs:
    """A key for each pixel, from its square and its turn among the pixels of that."""
    squares = (pixels[:, 0] // side * width + pixels[:, 1] // side).astype(np.int64)
    order = stable_order(squares)
    turns = np.arange(order.size) - squares[order].searchsorted(squares[order])
    squares[order] += turns << 32
    return squares


@kernel
def _walk(
    index: PixelIndex, others: Ints, corners: Places, single: Places, goals: Ints, partner: Ints
) -> Places:
    """Each single takes a free pixel, or unseats the partner nearest to its goal, who goes on.

    Return the singles that can come no nearer.
    """
    before, rows, left = index.before, index.grid.disc_rows, 0
    for turn in range(single.size):
        other, y, x = np.int64(single[turn]), goals[turn, 0], goals[turn, 1]
        while other != NOBODY:
            corner, best = corners[other], np.int64(NOBODY)
            least = _squared_distance(others, other, y, x)
            for row in range(len(rows)):
                for pixel in range(before[corner + rows[row, 0]], before[corner + rows[row, 1]]):
                    rival = partner[pixel]
                    distance = -1 if rival == NOBODY else _squared_distance(others, rival, y, x)
                    if distance < least:
                        best, least = np.int64(pixel), distance
                if least < 0:
                    break
            if best == NOBODY:
                single[left] = other
                left += 1
                break
            other, partner[best] = partner[best], other
    return single[:left]


@inline
def _squared_distance(pixels: Ints, pixel: np.int64, y: int, x: int) -> int:
    down, across = pixels[np.uint32(pixel), 0] - y, pixels[np.uint32(pixel), 1] - x
    return int(down * down + across * across)


def _push_relabel(index: PixelIndex, others: PixelIndex, partner: Ints) -> None:
    """The counts of swaps grow stale, so they are renewed after as much work as that costs."""
    work = 2 * others.corners.size * len(index.grid.disc_rows)
    while True:
        swaps, single = _swaps_to_free(index, others, partner)
        if not single.size:
            return
        for done in range(0, work, SLICE):
            single = _push(index, others.corners, single, partner, swaps, min(SLICE, work - done))


def _swaps_to_free(index: PixelIndex, others: PixelIndex, partner: Ints) -> tuple[Ints, Places]:
    """The fewest swaps that would free each pixel, and the singles that some chain would match.

    It is one search, from all free pixels at once.
    """
    swaps = np.full(partner.size, UNREACHABLE, np.int32)
    matched, pixel_of = np.flatnonzero(partner != NOBODY), np.full(others.corners.size, NOBODY)
    pixel_of[partner[matched]] = matched
    next_unseen = np.arange(pixel_of.size + 1, dtype=np.int32)
    at_once = 1 + SLICE // len(index.grid.disc_rows)
    front, singles = np.flatnonzero(partner == NOBODY), [np.empty(0, np.uint32)]
    while front.size:
        swaps[front] = len(singles) - 1
        parts = np.array_split(index.corners[front], 1 + front.size // at_once)
        near = np.sort(np.concat([_newly_near(others, part, next_unseen) for part in parts]))
        singles.append(near[pixel_of[near] == NOBODY])
        front = pixel_of[near[pixel_of[near] != NOBODY]]
    return swaps, np.concat(singles)


@kernel
def _newly_near(index: PixelIndex, corners: Places, next_unseen: Ints) -> Places:
    """The unseen pixels in some discs. The seen are skipped, so a disc costs only its rows."""
    before, rows = index.before, index.grid.disc_rows
    found, count = np.empty(index.corners.size, np.uint32), 0  # untouched pages cost nothing
    for corner in corners:
        for row in range(len(rows)):
            pixel = find_root(next_unseen, before[corner + rows[row, 0]])
            while pixel < before[corner + rows[row, 1]]:
                found[count], next_unseen[pixel] = pixel, pixel + 1
                count += 1
                pixel = find_root(next_unseen, pixel + 1)
    return found[:count]


@kernel
def _push(
    index: PixelIndex, corners: Places, single: Places, partner: Ints, swaps: Ints, work: int
) -> Places:
    """Each single takes the near pixel that is fewest swaps from free, and unseats its partner.

    Return the singles that are left when so much `work` is done, with the next in turn first.
    """
    before, rows = index.before, index.grid.disc_rows
    while single.size:
        left = 0
        for turn, other in enumerate(single):
            if work <= 0:
                return np.concatenate((single[turn:], single[:left]))
            corner, best, fewest = corners[other], np.int64(NOBODY), UNREACHABLE
            for row in range(len(rows)):
                start, end = before[corner + rows[row, 0]], before[corner + rows[row, 1]]
                work -= 1 + int(np.int64(end - start))
                for pixel in range(start, end):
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
