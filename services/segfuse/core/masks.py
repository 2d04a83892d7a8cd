"""Binary masks that may overlap, each as COCO's run lengths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segfuse.core.arrays import Bools, Longs
from segfuse.core.limits import Limits
from segfuse.errors import InputError, LimitError

LAYERS = 16  # how many images of the largest size one stack's masks may cover


@dataclass(frozen=True, eq=False)
class Mask:
    """One binary mask, no larger in memory than its outline.

    Attributes
    ----------
    height, width : int
        The size of its image.
    counts : ndarray of int64
        Lengths of outside and inside in turn, down one column after another.
    score : float or None
        The model's confidence: COCO's `score` or SAM's `predicted_iou`.
    category : int or None
        COCO's `category_id`.
    name : str or None
        The name of that category, if the file gives it.
    area : int
        The number of its pixels.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> mask = segfuse.Mask.of(np.eye(2, dtype=bool))
    >>> mask.area, mask.decode().tolist()
    (2, [[True, False], [False, True]])
    """

    height: int
    width: int
    counts: Longs
    score: float | None = None
    category: int | None = None
    name: str | None = None

    @classmethod
    def of(cls, inside: Bools) -> "Mask":
        """The mask that an (H, W) array holds."""
        changes = np.flatnonzero(np.diff(inside.T.ravel(), prepend=False))
        height, width = inside.shape
        return cls(height, width, np.diff(changes, prepend=0, append=inside.size).astype(np.int64))

    @property
    def area(self) -> int:
        return int(self.counts[1::2].sum())

    def decode(self) -> Bools:
        """The (H, W) mask."""
        is_inside = np.arange(len(self.counts)) % 2 == 1
        return np.repeat(is_inside, self.counts).reshape(self.width, self.height).T


Masks = Sequence[Mask]


def check_masks(masks: Masks, limits: Limits) -> None:
    """Refuse masks that cannot be painted on one canvas, or whose few runs would take too long."""
    for index, mask in enumerate(masks):
        try:
            check_same_size(masks[0], mask)
            check_counts(mask.counts, mask.height, mask.width)
        except InputError as error:
            raise InputError(f"mask {index}: {error}") from None
    if (area := sum(mask.area for mask in masks)) > LAYERS * limits.max_pixels:
        raise LimitError(
            f"the masks cover {area:,} pixels in all, past {LAYERS} times the limit of "
            f"{limits.max_pixels:,}: use fewer masks, or raise max_pixels (SEGFUSE_MAX_PIXELS)"
        )


def check_counts(counts: Longs, height: int, width: int) -> None:
    if counts.min(initial=0) < 0 or counts.sum(dtype=float) != height * width:
        raise InputError(f"its counts do not add up to its size, {width} x {height} pixels")


def check_same_size(first: Mask, mask: Mask) -> None:
    if (mask.height, mask.width) != (first.height, first.width):
        raise InputError(
            f"it is {mask.width} x {mask.height} pixels, and the first is "
            f"{first.width} x {first.height}: give the masks of one image"
        )
