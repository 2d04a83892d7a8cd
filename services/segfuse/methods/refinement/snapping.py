"""Weighing each pixel's own shares against the picture's evidence."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from scipy.ndimage import find_objects

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Bools, Floats, Ints
from segfuse.core.label_map import VOID
from segfuse.methods.refinement.evidence import Evidence, gather
from segfuse.methods.refinement.shares import WHOLE, Share, likeliest, widened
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
    snapped = _likeliest((Share(WHOLE, plane) for plane in scores), leaves.shape)
    np.copyto(scores, shares, where=_kept(given, snapped, leaves))
    return scores


def snap_classes(shares: Iterable[Share], result: Segmentation) -> Ints:
    """The likeliest classes of `snap`, in memory that does not grow with their number."""
    given, leaves, evidence = _study(shares, result)
    # Outside its window a class has no share, and its score depends on the leaf alone.
    outside = evidence.coarseness * evidence.nearby + evidence.roughness * evidence.support
    classes, best = outside.argmax(axis=0).astype(np.int32)[leaves], outside.max(axis=0)[leaves]
    snapped = likeliest(_scores(shares, leaves, evidence, 1), classes, best)
    np.copyto(snapped, given, where=_kept(given, snapped, leaves))
    return snapped


def _study(shares: Iterable[Share], result: Segmentation) -> tuple[Ints, Ints, Evidence]:
    """Each pixel's likeliest class and its leaf, and the evidence."""
    tree = result._tree
    leaves = tree.leaves.decode()
    given = _likeliest(shares, leaves.shape)
    return given, leaves, gather(shares, given, leaves, tree, result.boundaries)


def _likeliest(shares: Iterable[Share], shape: tuple[int, ...]) -> Ints:
    return likeliest(shares, np.zeros(shape, np.int32), np.zeros(shape, np.float32))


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
    kept: Bools = leaves == VOID
    lost = given != snapped
    reach = math.ceil(MOST_RETREAT * math.sqrt(given.size))
    frame = np.concatenate([given[0], given[-1], given[:, 0], given[:, -1]])
    has_background = 2 * np.count_nonzero(frame) < frame.size
    for number, box in enumerate(find_objects((given + 1) * lost)):
        if box is None or (number == 0 and has_background):
            continue
        window = widened(box, reach)
        own = given[window] == number
        gone = own & lost[window]
        far = gone & ~_within(reach, own ^ gone)
        if far.any():
            kept[window] |= gone & _within(reach, far)
    return kept


def _within(reach: int, pixels: Bools) -> Bools:
    """A dilation by a square, in time that does not grow with its size."""
    square = 2 * reach + 1, 2 * reach + 1
    return cv2.boxFilter(pixels.view(np.uint8), -1, square, normalize=False) > 0
