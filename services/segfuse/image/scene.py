"""An image that is looked at window by window, because it may not fit in memory."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.geometry import Geometry
from segfuse.image.contrast import SAMPLE_SIZE
from segfuse.image.picture import Channels, Look, Picture
from segfuse.image.spectra import has_value

WINDOW_VALUES = 1 << 24  # what one step of a pass over the scene may hold


class Scene:
    """An image whose windows all share one scale of contrast. Any thread may ask for one."""

    def __init__(
        self,
        shape: tuple[int, int],
        read: Callable[[slice, slice], Channels],
        geometry: Geometry | None = None,
        name: str = "",
        look: Look | None = None,
    ) -> None:
        self.shape, self.geometry, self.name = shape, geometry, name
        self._read, self._look = read, None if look is None else Look(*look)
        self._fitting = threading.Lock()

    @classmethod
    def of(cls, image: "NDArray[Any] | Picture | Scene") -> "Scene":
        """The scene of an image in memory."""
        if isinstance(image, Scene):
            return image
        picture = image if isinstance(image, Picture) else Picture.measured(image)

        def read(*window: slice) -> Channels:
            valid, bands = picture.valid, picture.bands
            return Channels(
                picture.rgb[window],
                None if valid is None else valid[window],
                bands and bands._replace(values=bands.values[window]),
            )

        height, width = picture.rgb.shape[:2]
        return cls((height, width), read, picture.geometry, picture.name)

    @property
    def look(self) -> Look:
        """The scale. Unless it was given or the scene is in 8 bits, finding it takes one pass."""
        with self._fitting:
            if self._look is None:
                self._look = Look.of(self._sample())
            return self._look

    def window(self, rows: slice, columns: slice) -> Picture:
        """The picture of a part. As in NumPy, a slice may reach past the end."""
        rows, columns = (
            slice(*span.indices(side)[:2])
            for span, side in zip((rows, columns), self.shape, strict=True)
        )
        geometry = self.geometry and self.geometry.from_pixel(rows.start, columns.start)
        picture = self.look.picture(self._read(rows, columns))
        return replace(picture, geometry=geometry, name=self.name)

    def _sample(self) -> Channels:
        """All of a small scene. Of a large one, neighbouring pixels as an image two wide."""
        height, width = self.shape
        corner = self._read(slice(0, 1), slice(0, 1))
        if corner.is_8_bit_picture:
            return corner
        bands = corner.values.shape[2]
        if height * width * bands <= WINDOW_VALUES:
            return self._read(slice(0, height), slice(0, width))

        step = 1 + height * width * bands // SAMPLE_SIZE
        while math.gcd(step, width) > 1:  # or it would see only some columns
            step += 1
        pairs, extremes = [], []
        for part in self._parts(WINDOW_VALUES // bands):
            flat = part.values.reshape(-1, bands)
            known = flat if part.valid is None else flat.compress(part.valid.ravel(), axis=0)
            pairs.append(np.stack([known[:-1:step], known[1::step]], axis=1))
            extremes.append(_extremes(known, part.no_data))
        pairs.append(np.stack([_extremes(np.concat(extremes), corner.no_data)] * 2, axis=1))
        sample = np.concat(pairs)
        return corner._replace(values=sample, valid=None) if sample.size else corner

    def _parts(self, pixels: int) -> Iterator[Channels]:
        height, width = self.shape
        rows = max(1, pixels // width)
        for top in range(0, height, rows):
            for left in range(0, width, pixels):
                yield self._read(
                    slice(top, min(top + rows, height)), slice(left, min(left + pixels, width))
                )


def _extremes(pixels: NDArray[Any], no_data: float | None) -> NDArray[Any]:
    """Those of (n, bands) pixels that are the least or the greatest in some band."""
    found = []
    for band in pixels.T:
        known = has_value(band, no_data)
        if (values := band[known]).size:
            found += [(band == values.min()).argmax(), (band == values.max()).argmax()]
    return pixels[np.array(found, np.intp)]
