"""How large an input may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from segfuse.core.runs import check_pixel_count, size_text
from segfuse.errors import LimitError

BANDS_PER_PIXEL = 4  # what the pixel limit allows for: RGBA


@dataclass(frozen=True)
class Limits:
    """The largest input to read. Readers check a file's header before they decode it.

    Parameters
    ----------
    max_pixels : int, default 125,000,000
        Pixels in one image or label map. Past four bands, each four values count as a pixel,
        and so do four voxels of a volume.
    max_bytes : int, default 100 MiB
        Bytes in one file. That of a volume may be larger, if its voxels are within the limit.
    max_scene_pixels : int, default 10,000,000,000
        Pixels in a TIFF or .npy file that is segmented at full size, and so read by windows.
        Bands count as they do for `max_pixels`. Its bytes are not limited.

    Examples
    --------
    >>> import segfuse
    >>> segfuse.read_image("examples/coffee.jpg", limits=segfuse.Limits(max_pixels=1000))
    Traceback (most recent call last):
    segfuse.errors.LimitError: examples/coffee.jpg: 481 x 321 pixels is past the limit of 1,000 ...
    """

    max_pixels: int = 125_000_000
    max_bytes: int = 100 * 2**20
    max_scene_pixels: int = 10_000_000_000

    def check_bytes(self, count: int) -> None:
        """Refuse a file of too many bytes."""
        if count > self.max_bytes:
            raise LimitError(
                f"the file is past the limit of {self.max_bytes:,} bytes: "
                "send a smaller one, or raise max_bytes (SEGFUSE_MAX_BYTES)"
            )

    def check_pixels(self, height: int, width: int, bands: int = 1) -> None:
        """Refuse a raster of too many pixels. Past four bands, each four count as a pixel."""
        if height * width * max(bands, BANDS_PER_PIXEL) > self.max_pixels * BANDS_PER_PIXEL:
            in_bands = f" in {bands:,} bands" if bands > BANDS_PER_PIXEL else ""
            raise self.too_many_pixels(f"{width} x {height} pixels{in_bands}")

    def check_scene(self, height: int, width: int, bands: int = 1) -> None:
        """Refuse a scene of too many pixels."""
        if height * width * max(bands, BANDS_PER_PIXEL) > self.max_scene_pixels * BANDS_PER_PIXEL:
            in_bands = f" in {bands:,} bands" if bands > BANDS_PER_PIXEL else ""
            raise LimitError(
                f"{width} x {height} pixels{in_bands} is past the limit of "
                f"{self.max_scene_pixels:,} pixels for a scene: use a smaller input, or raise "
                "max_scene_pixels (SEGFUSE_MAX_SCENE_PIXELS)"
            )

    def check_shape(self, shape: Sequence[int]) -> None:
        """Refuse a map or a volume of too many values."""
        self.check_pixels(*shape[-2:])
        if counted_pixels(shape) > self.max_pixels:
            raise self.too_many_pixels(f"{size_text(shape)} voxels, at four to a pixel,")
        check_pixel_count(shape)

    def too_many_pixels(self, what: str) -> LimitError:
        """The error to raise for something that is past `max_pixels`."""
        return LimitError(
            f"{what} is past the limit of {self.max_pixels:,} pixels: "
            "use a smaller input, or raise max_pixels (SEGFUSE_MAX_PIXELS)"
        )


def counted_pixels(shape: Sequence[int]) -> int:
    """What a map or a volume counts for against a limit."""
    return max(math.prod(shape[-2:]), math.prod(shape) // BANDS_PER_PIXEL)


DEFAULT_LIMITS = Limits()
NO_LIMITS = Limits(max_pixels=2**40, max_bytes=2**40, max_scene_pixels=2**50)
"""For files whose size another process has already accepted, or will judge."""
