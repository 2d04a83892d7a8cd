"""A refined mask as a file of the kind that it came in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Labels
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import LabelMap
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.io.encoders import encode_array, encode_picture
from segfuse.io.label_writers import encode_png, encode_tiff, fits_png
from segfuse.methods.segmentation import Segmentation

REFINED = "refined.png", "refined.tif", "refined.npy"


@dataclass(frozen=True, eq=False)
class Refined:
    given: LabelMap | ValueMap
    values: NDArray[Any]
    """Ids, the probability of one class, or (classes, H, W) probabilities."""
    geometry: Geometry | None

    @classmethod
    def of(cls, given: LabelMap | ValueMap, result: Segmentation) -> "Refined":
        if isinstance(given, LabelMap):
            values = result.refine(given.decode(), kind="classes")
        else:
            planes = given.decode()
            values = result.refine(planes[0] if len(planes) == 1 else planes)
        own = given.geometry if given.shape == values.shape[-2:] else None
        return cls(given, values, own or result.geometry)

    @property
    def kind(self) -> str:
        return "classes" if isinstance(self.given, LabelMap) else "probabilities"

    @property
    def labels(self) -> Labels:
        """Each pixel's likeliest class."""
        if self.kind == "classes":
            return self.values
        if self.values.ndim > 2:
            return np.asarray(self.values.argmax(axis=0))
        return (self.values > 0.5).astype(np.uint8)

    @property
    def name(self) -> str:
        """Of the first file that loses nothing."""
        if self.values.ndim > 2:
            return "refined.npy"
        return "refined.png" if not self.geometry and fits_png(self._plane) else "refined.tif"

    def encode(self, name: str) -> bytes:
        if name == "refined.npy":
            return encode_array(self.values)
        if self.values.ndim > 2:
            raise InputError(f"{name} holds one plane: ask for refined.npy")
        plane = self._plane
        if name == "refined.tif":
            return encode_tiff(plane)
        is_grey = plane.dtype == np.uint8 and not plane.table
        return encode_picture(plane.decode().view(np.uint8)) if is_grey else encode_png(plane)

    @cached_property
    def _plane(self) -> LabelMap:
        """Booleans and probabilities become greys, with white for 1."""
        if isinstance(self.given, LabelMap) and self.values.dtype != bool:
            plane = self.given.with_labels(self.values)
        else:
            plane = LabelMap.of(np.rint(np.float32(255) * self.values).astype(np.uint8))
        return replace(plane, geometry=self.geometry)
