"""Grow regions over unlabelled pixels, best match first, so that they meet on the image's edges.

A region spreads from *seeds*, its pixels next to the unlabelled ones. A seed's claim on a pixel
costs their difference in colour plus their distance, and the cheapest claim is granted first.
"""

from typing import NamedTuple

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bytes, Indices, Ints

STEP_COST = 4  # of a pixel's distance, in colour levels: without contrast, regions meet halfway
COSTS = 1024
END = 0  # claims count from 1

# The columns of `Flood.seeds` and `Flood.claims`.
Y, X, LABEL, RED, GREEN, BLUE = range(6)
SEED, COST, NEXT = range(2, 5)


class Flood(NamedTuple):
    labels: Ints
    """Above 0 where granted, 0 where unclaimed, else minus the pixel's cheapest claim."""
    rgb: Bytes
    seeds: Ints
    claims: Ints
    latest: Ints
    """For each cost, the head of a list of claims."""


@kernel
def flood(labels: Ints, rgb: Bytes, seed_pixels: Indices, unlabelled: int) -> None:
    """Label in place the pixels that are 0, of which there are `unlabelled`, from some others."""
    state = Flood(
        labels,
        rgb,
        np.empty((seed_pixels.size, 6), np.int32),
        np.empty((4 * unlabelled + 1, 5), np.int32),  # at most one claim from each side
        np.zeros(COSTS, np.int32),
    )
    state.claims[END, COST] = COSTS  # what an unclaimed pixel's rival bids
    for seed, pixel in enumerate(seed_pixels):
        _plant(state, seed, pixel // labels.shape[1], pixel % labels.shape[1])
    count = 0
    for seed in range(seed_pixels.size):
        count, _ = _claim_neighbours(state, seed, state.seeds[seed, Y], state.seeds[seed, X], count)

    cost = 0
    while cost < COSTS:
        claim = state.latest[cost]
        if claim == END:
            cost += 1
            continue
        state.latest[cost] = state.claims[claim, NEXT]
        y, x, seed = state.claims[claim, Y], state.claims[claim, X], state.claims[claim, SEED]
        if labels[y, x] == -claim:
            labels[y, x] = state.seeds[seed, LABEL]
            count, cheapest = _claim_neighbours(state, seed, y, x, count)
            cost = min(cost, cheapest)


@kernel
def snap_boundaries(labels: Ints, rgb: Bytes, boundary: Indices, reach: int) -> None:
    """Move the `boundary` pixels of `labels` onto edges within reach: clear a band, and flood it.

    A region that lies wholly in the band disappears.
    """
    height, width = labels.shape
    band, cleared = np.empty(min(labels.size, boundary.size * 4 * reach**2) + 1, np.intp), 0
    for pixel in boundary:
        middle_y, middle_x = divmod(pixel, width)
        for y in range(max(middle_y + 1 - reach, 0), min(middle_y + 1 + reach, height)):
            for x in range(max(middle_x + 1 - reach, 0), min(middle_x + 1 + reach, width)):
                band[cleared] = y * width + x
                cleared += labels[y, x] != 0
                labels[y, x] = 0

    shore, seeds = np.empty(4 * cleared, np.intp), 0
    for pixel in band[:cleared]:
        for y, x in _neighbours(pixel // width, pixel % width):
            if 0 <= y < height and 0 <= x < width and labels[y, x]:
                shore[seeds] = y * width + x
                seeds += 1
    if cleared == labels.size:
        labels.fill(1)
    else:
        flood(labels, rgb, shore[:seeds], cleared)


@inline
def _neighbours(y: int, x: int) -> tuple[tuple[int, int], ...]:
    return (y + 0, x - 1), (y + 0, x + 1), (y - 1, x + 0), (y + 1, x + 0)  # + 0: all one type


@inline
def _plant(state: Flood, seed: int, seed_y: int, seed_x: int) -> None:
    """A seed has the mean colour of its region's pixels around it."""
    labels, row = state.labels, state.seeds[seed]
    row[Y], row[X], row[LABEL] = seed_y, seed_x, labels[seed_y, seed_x]
    red, green, blue, count = 0, 0, 0, 0
    for y in range(max(seed_y - 1, 0), min(seed_y + 2, labels.shape[0])):
        for x in range(max(seed_x - 1, 0), min(seed_x + 2, labels.shape[1])):
            if labels[y, x] == row[LABEL]:
                colour = state.rgb[y, x]
                red, green, blue, count = (
                    red + colour[0],
                    green + colour[1],
                    blue + colour[2],
                    count + 1,
                )
    row[RED], row[GREEN], row[BLUE] = red / count, green / count, blue / count


@inline
def _claim_neighbours(
    state: Flood, seed: int, from_y: int, from_x: int, count: int
) -> tuple[int, int]:
    """File a seed's claims around a pixel. Returns the new count of claims, and the lowest cost."""
    labels, claims, origin = state.labels, state.claims, state.seeds[seed]
    cheapest = COSTS
    for y, x in _neighbours(from_y, from_x):
        row, column = np.uintp(y), np.uintp(x)  # unsigned: -1 is too large, and indexing is quicker
        if row >= np.uintp(labels.shape[0]) or column >= np.uintp(labels.shape[1]):
            continue
        rival = -labels[row, column]
        if rival < 0:
            continue
        cost = STEP_COST * (abs(y - origin[Y]) + abs(x - origin[X]))
        for channel in range(3):
            cost += abs(origin[RED + channel] - np.int32(state.rgb[row, column, channel]))
        cost = min(cost, COSTS - 1)
        if cost < claims[np.uintp(rival), COST]:
            count += 1
            claim = claims[np.uintp(count)]
            claim[Y], claim[X], claim[SEED], claim[COST] = y, x, seed, cost
            claim[NEXT], state.latest[cost] = state.latest[cost], count
            labels[row, column] = -count
            cheapest = min(cheapest, cost)
    return count, cheapest
