"""Smoothing the vote on a mask in a volume.

Raters draw slice by slice, and a majority of few has pits where they happen to stray together.
"""

from itertools import product

import numpy as np

from segfuse.core.arrays import NONE, group_sums
from segfuse.core.run_kernels import labels_beside, pixels_of, repainted
from segfuse.core.runs import Runs
from segfuse.fusion.ballots import Ballots

ENOUGH = 0.46  # a little under half, since blurring lowers the votes on any convex surface


def smoothed(fused: Runs, ballots: Ballots) -> Runs:
    """Add each voxel that a minority marked, if it touches the mask and its neighbours are marked.

    Nothing is taken away, so thin parts and ties stay. Maps of several classes stay as they are.
    """
    if ballots.background == NONE or ballots.ids.size != 3:
        return fused
    inside, atoms = 3 - ballots.background, ballots.atoms
    atom, choice, share, _ = ballots.tally
    votes = group_sums(
        atom, share * (choice == inside), atoms.areas.size + 1
    )  # the last is `NONE`'s
    voxels = pixels_of(atoms.runs, ((votes > 0) & (votes < 0.5))[atoms.runs.labels])
    blurred, most = np.zeros((2, voxels.size))
    for offset in product((-1, 0, 1), repeat=3):
        beside = votes[labels_beside(atoms.runs, voxels, *offset)]
        blurred += beside / (8 << np.count_nonzero(offset))  # the binomial filter
        np.maximum(most, beside, out=most)
    return repainted(fused, voxels[(blurred >= ENOUGH) & (most > 0.5)], inside)
