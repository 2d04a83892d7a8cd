"""Guo and Hall's parallel thinning (1989), which is MATLAB's `bwmorph(mask, 'thin', Inf)`."""

import numpy as np

from segfuse._runtime.jit import kernel
from segfuse.core.arrays import Bools, Indices, Ints


def _removable(neighbourhood: int, half_turn: bool) -> bool:
    """Whether a pixel goes. Bit i is its i-th neighbour, anticlockwise from the east."""
    on = [bool(neighbourhood >> (i + 4 * half_turn) % 8 & 1) for i in range(9)]
    sides = (0, 2, 4, 6)
    crossings = sum(not on[i] and (on[i + 1] or on[i + 2]) for i in sides)
    spread = min(sum(on[i] or on[i + 1] for i in sides), sum(on[i + 1] or on[i + 2] for i in sides))
    return crossings == 1 and 2 <= spread <= 3 and not ((on[1] or on[2] or not on[7]) and on[0])


REMOVABLE = np.array([[_removable(code, turn) for code in range(256)] for turn in (False, True)])


def thin(mask: Bools) -> Ints:
    """The (y, x) of the pixels that are left when a mask is one pixel thick, in reading order."""
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), bool)
    padded[1:-1, 1:-1] = mask
    flat, width = padded.ravel(), padded.shape[1]
    pixels = np.flatnonzero(flat)
    _peel(flat, width, pixels.copy(), REMOVABLE)
    left = pixels[flat[pixels]].astype(np.int32)
    return np.stack(np.divmod(left - width - 1, width), axis=1)


@kernel
def _peel(mask: Bools, width: int, due: Indices, removable: Bools) -> None:
    """Alternate the two passes, each over the pixels whose neighbours changed in the last two."""
    steps = (1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1)
    looks_left = np.zeros(mask.size, np.uint8)
    looks_left[due] = 2
    doomed = np.empty_like(due)
    due_count, turn = due.size, 0
    while due_count:
        kept = removed = 0
        for pixel in due[:due_count]:
            neighbourhood = 0
            for bit in range(8):
                neighbourhood |= mask[pixel + steps[bit]] << bit
            looks_left[pixel] -= 1
            if removable[turn, neighbourhood]:
                doomed[removed] = pixel
                removed += 1
            elif looks_left[pixel]:
                due[kept] = pixel
                kept += 1
        mask[doomed[:removed]] = False
        for pixel in doomed[:removed]:
            for step in steps:
                if mask[pixel + step]:
                    if not looks_left[pixel + step]:
                        due[kept] = pixel + step
                        kept += 1
                    looks_left[pixel + step] = 2
        due_count, turn = kept, 1 - turn
