"""What one view found, as a member of the ensemble, and what the fusion takes from it again."""

from collections.abc import Sequence

import numpy as np

from segfuse.core.arrays import Floats, narrowed
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.run_kernels import relabel
from segfuse.core.runs import Runs
from segfuse.image.pyramid import picked, resized
from segfuse.methods.hierarchy.evidence import MAX_LOGIT
from segfuse.methods.segmentation import Member

STEPS_PER_LOGIT = 4  # of a member's edge map: finer ones add bytes, and nothing to the mean


def member_of(
    name: str, tree: Hierarchy, logits: Floats, level: float, shape: tuple[int, ...]
) -> Member:
    """The cut at a level, with the whole tree and the edge map as evidence, all in one shape."""
    leaves = _in_shape(tree.leaves, shape)
    cut = cut_in_shape(Hierarchy(leaves, tree.heights), level, shape)
    steps = np.rint(resized(logits, shape).clip(-MAX_LOGIT, MAX_LOGIT) * STEPS_PER_LOGIT)
    evidence = narrowed(leaves.lengths), narrowed(leaves.labels), tree.heights
    return Member(name, cut, (*evidence, steps.astype(np.int8)))


def hierarchy_in(member: Member) -> Hierarchy:
    lengths, labels, heights, _ = member.evidence
    return Hierarchy(Runs.from_lengths(member.runs.shape, lengths, labels), heights)


def mean_logits(own: Floats, members: Sequence[Member]) -> Floats:
    """The mean of an edge map and those of some members, in the shape of the first."""
    steps = sum(member.evidence[-1].astype(np.float32) for member in members)
    others = resized(np.asarray(steps) / STEPS_PER_LOGIT, own.shape)
    mean: Floats = (own + others) / (1 + len(members))
    return mean


def cut_in_shape(tree: Hierarchy, level: float, shape: tuple[int, ...]) -> Runs:
    return _in_shape(relabel(tree.leaves, tree.run_regions(level)), shape)


def _in_shape(runs: Runs, shape: tuple[int, ...]) -> Runs:
    return runs if runs.shape == shape[:2] else Runs.encode(picked(runs.decode(), shape[:2]))
