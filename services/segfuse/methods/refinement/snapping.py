"""Weighing each pixel's own shares against the picture's evidence."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from segfuse._runtime.jit import inline, kernel
from segfuse.core.arrays import Bools, Floats, Ints
from segfuse.core.label_map import VOID
from segfuse.image.pyramid import picked
from segfuse.methods.refinement.evidence import Evidence, gather
from segfuse.methods.refinement.shares import WHOLE, ClassShares, Share, update_argmax
from segfuse.methods.segmentation import Segmentation

MOST_RETREAT = 0.03  # of an outline, in sides of a square with the picture's area


def snap(shares: Floats, result: Segmentation, voters: float = 1) -> Floats:
    """The classes' shares with the picture's evidence.

    `shares` is (classes, H, W) at the picture's size and sums to 1 over the classes, as the answer
    does. Class 0 is the background, if there is one. The more `voters` the shares are the mean
    of, the less the picture counts.
    """
    planes = [Share(WHOLE, np.ascontiguousarray(plane, np.float32)) for plane in shares]
    given, leaves, evidence = _study(planes, result)
    scores = np.empty(shares.shape, np.float32)
    for number, score in enumerate(_scores(planes, leaves, evidence, voters)):
        scores[number] = score.values
    scores /= scores.sum(axis=0).clip(1e-9)
    snapped = _argmax((Share(WHOLE, plane) for plane in scores), leaves.shape)
    np.copyto(scores, shares, where=_kept(given, snapped, leaves))
    return scores


def snap_classes(coarse: Ints, result: Segmentation) -> Ints:
    """The same for a map of classes from 0, in memory that does not grow with their number."""
    shares = ClassShares(coarse, result.labels.shape)
    # The nearest class is the given one: a single pixel may nowhere be the likeliest.
    given, leaves, evidence = _study(shares, result, picked(coarse, shares.shape))
    # Outside its window a class has no share, and its score depends on the leaf alone.
    outside = evidence.coarseness * evidence.nearby + evidence.roughness * evidence.support
    classes, best = outside.argmax(axis=0).astype(np.int32)[leaves], outside.max(axis=0)[leaves]
    snapped = update_argmax(_scores(shares, leaves, evidence, 1), classes, best)
    np.copyto(snapped, given, where=_kept(given, snapped, leaves))
    return snapped


def snap_votes(shares: Iterable[Share], result: Segmentation, voters: float) -> Ints:
    """The same for a fusion, in which a pixel can take only a class that has a share of it."""
    given, leaves, evidence = _study(shares, result)
    scores = zip(_scores(shares, leaves, evidence, voters), shares, strict=True)
    possible = (Share(at, score * (share.values > 0)) for (at, score), share in scores)
    snapped = update_argmax(possible, given.copy(), np.zeros(given.shape, np.float32))
    np.copyto(snapped, given, where=_kept(given, snapped, leaves))
    return snapped


def _study(
    shares: Iterable[Share], result: Segmentation, given: Ints | None = None
) -> tuple[Ints, Ints, Evidence]:
    """Each pixel's class, by default its likeliest, and its leaf, and the evidence."""
    tree = result._tree
    leaves = tree.leaves.decode()
    given = _argmax(shares, leaves.shape) if given is None else given
    return given, leaves, gather(shares, given, leaves, tree, result.boundaries)


def _argmax(shares: Iterable[Share], shape: tuple[int, ...]) -> Ints:
    return update_argmax(shares, np.zeros(shape, np.int32), np.zeros(shape, np.float32))


def _scores(
    shares: Iterable[Share], leaves: Ints, evidence: Evidence, voters: float
) -> Iterator[Share]:
    for number, (window, values) in enumerate(shares):
        yield Share(window, _score(values, leaves[window], evidence, number, float(voters)))


@kernel
def _score(shares: Floats, leaves: Ints, evidence: Evidence, number: int, voters: float) -> Floats:
    """A share moves towards that nearby, and gains its leaf's support, as far as it is in doubt.

    It is in doubt if it is far from both 0 and 1, or if the outlines as a whole fit badly.
    """
    nearby, support = evidence.nearby[number], evidence.support[number]
    coarseness, roughness = np.float32(evidence.coarseness), np.float32(evidence.roughness)
    scores, weight = np.empty(shares.shape, np.float32), np.float32(1 / voters)
    for y in range(shares.shape[0]):
        for x in range(shares.shape[1]):
            share, leaf = shares[y, x], np.uint32(leaves[y, x])
            doubt = np.float32(4) * (share - share * share)
            pull = max(doubt, coarseness) * (nearby[leaf] - share)
            scores[y, x] = share + weight * (pull + max(doubt, roughness) * support[leaf])
    return scores


def _kept(given: Ints, snapped: Ints, leaves: Ints) -> Bools:
    """The pixels that stay as given: those without a value, and parts that would be lost.

    What a class loses far from all that it keeps is no rim, but a thin or a small part. The
    background alone may lose such parts, which are the holes in a mask.
    """
    lost = given != snapped
    frame = np.concatenate([given[0], given[-1], given[:, 0], given[:, -1]])
    if 2 * np.count_nonzero(frame) < frame.size:
        lost &= given != 0
    reach = math.ceil(MOST_RETREAT * math.sqrt(given.size))
    rim = _reached(given, ~lost, lost, reach)
    parts = lost & ~rim
    kept: Bools = parts | _reached(given, parts, rim, reach) | (leaves == VOID)
    return kept


@kernel
def _reached(classes: Ints, sources: Bools, ground: Bools, steps: int) -> Bools:
    """The ground within so many steps, straight or diagonal, of a source in its own class."""
    reached, queue, end = np.zeros_like(ground), np.empty((ground.sum(), 2), np.int32), 0
    for y, x in np.argwhere(ground):
        for beside in _around(y, x, classes):
            reached[y, x] |= sources[beside] and classes[beside] == classes[y, x]
        queue[end], end = (y, x), end + reached[y, x]

    start = 0
    for _ in range(steps - 1):
        front, start = queue[start:end], end
        for y, x in front:
            for beside in _around(y, x, classes):
                if ground[beside] and not reached[beside] and classes[beside] == classes[y, x]:
                    reached[beside], queue[end], end = True, beside, end + 1
    return reached


@inline
def _around(y: int, x: int, grid: Ints) -> tuple[tuple[int, int], ...]:
    up, down = max(y - 1, 0), min(y + 1, grid.shape[0] - 1)
    left, right = max(x - 1, 0), min(x + 1, grid.shape[1] - 1)
    y, x = y + 0, x + 0  # all one type
    corners = (up, left), (up, right), (down, left), (down, right)
    return (*corners, (up, x), (down, x), (y, left), (y, right))
