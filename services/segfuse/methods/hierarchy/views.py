"""The views of an image: mirrored, turned and scaled copies, in which the networks err anew."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class View(NamedTuple):
    scale: float
    """Of its sides, against the working size."""
    is_mirrored: bool = False
    is_transposed: bool = False

    @property
    def name(self) -> str:
        turn = [["", "mirrored"], ["transposed", "rotated"]][self.is_transposed][self.is_mirrored]
        return (turn if self.scale == 1 else f"{turn} x{self.scale}".strip()) or "original"

    def turned(self, image: NDArray[Any]) -> NDArray[Any]:
        image = cv2.transpose(image) if self.is_transposed else image
        return cv2.flip(image, 1) if self.is_mirrored else image

    def turned_back(self, image: NDArray[Any]) -> NDArray[Any]:
        image = image[:, ::-1] if self.is_mirrored else image
        return np.ascontiguousarray(image.swapaxes(0, 1) if self.is_transposed else image)


# Unlike scales help most. Small views come first and pay for the large ones, so that the first n
# take no longer than n originals.
_EIGHT = (
    View(1),
    View(0.85, is_mirrored=True),
    View(0.6),
    View(1.25, is_mirrored=True),
    View(0.5, is_mirrored=True),
    View(0.9, is_transposed=True),
    View(0.5, is_mirrored=True, is_transposed=True),
    View(1.4),
)
VIEWS = (*_EIGHT, *(view._replace(is_mirrored=not view.is_mirrored) for view in _EIGHT))
