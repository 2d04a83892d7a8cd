"""Binary masks that may overlap, each as COCO's run lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
    spans : ndarray of int64
        (N, 2): where each run inside starts and ends, counting down the columns.
    box : tuple of int
        Its bounding box as x, y, width and height; all 0 if it is empty.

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

    @classmethod
    def placed(cls, inside: Bools, x: int, y: int, height: int, width: int) -> "Mask":
        """The mask of an array whose top left pixel is at (x, y) in the image, which clips it."""
        inside = inside[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
        columns = np.zeros((inside.shape[1], inside.shape[0] + 2), bool)
        columns[:, 1:-1] = inside.T
        changes = np.flatnonzero(columns[:, 1:] != columns[:, :-1])
        column, row = np.divmod(changes, inside.shape[0] + 1)
        spans = (column + max(x, 0)) * height + row + max(y, 0)
        return _of_spans(spans.reshape(-1, 2), height, width)

    @property
    def area(self) -> int:
        return int(self.counts[1::2].sum())

    @property
    def spans(self) -> Longs:
        spans = self.counts.cumsum()[: len(self.counts) // 2 * 2].reshape(-1, 2)
        return spans[spans[:, 0] < spans[:, 1]]

    @cached_property
    def box(self) -> tuple[int, int, int, int]:
        columns, rows = np.divmod(self.spans - [0, 1], self.height)
        if not columns.size:
            return 0, 0, 0, 0
        wraps = (columns[:, 0] != columns[:, 1]).any()
        top, bottom = (0, self.height - 1) if wraps else (int(rows.min()), int(rows.max()))
        left, right = int(columns[0, 0]), int(columns[-1, 1])
        return left, top, right - left + 1, bottom - top + 1

    def cropped(self) -> Bools:
        """The part of the mask that is within its box."""
        x, y, width, height = self.box
        spans = self.spans
        # A span that passes into the next column makes the box as high as the image.
        ends = spans - spans[:, :1] // self.height * (self.height - height) - (x * height + y)
        counts = np.concatenate([ends.ravel(), [height * width]])
        counts[1:] -= ends.ravel()
        return Mask(height, width, counts).decode()

    def decode(self) -> Bools:
        """The (H, W) mask."""
        is_inside = np.arange(len(self.counts)) % 2 == 1
        return np.repeat(is_inside, self.counts).reshape(self.width, self.height).T


Masks = Sequence[Mask]


def union(masks: Masks) -> Mask:
    """The pixels that are in any of one or more masks."""
    if len(masks) == 1:
        return masks[0]
    spans = np.concatenate([mask.spans for mask in masks])
    return _of_spans(spans[spans[:, 0].argsort()], masks[0].height, masks[0].width)


def _of_spans(spans: Longs, height: int, width: int) -> Mask:
    """From spans in the order of their starts, which may touch or overlap."""
    starts, ends = spans[:, 0], np.maximum.accumulate(spans[:, 1])
    gaps = np.flatnonzero(starts[1:] > ends[:-1])
    inner = np.column_stack([ends[gaps], starts[gaps + 1]]).ravel()
    counts = np.diff(np.concatenate([[0], starts[:1], inner, ends[-1:], [height * width]]))
    return Mask(height, width, counts if counts[-1] else counts[:-1])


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
