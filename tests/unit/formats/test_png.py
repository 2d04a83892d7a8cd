"""Our PNG writer, against two other libraries' readers."""

import io

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from segfuse.io import png


@pytest.mark.parametrize("shape", [(1, 1), (700, 401), (3, 2**17 + 1), (500, 300, 3), (9, 5, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_any_pixels_come_back_exactly(shape, dtype):
    pixels = np.random.default_rng(0).integers(2**16, size=shape).astype(dtype)[::-1]
    pixels[:, : shape[1] // 2] = 7
    file = png.encode(pixels)
    Image.open(io.BytesIO(file)).verify()
    read = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    order = [2, 1, 0, 3][: shape[-1]] if len(shape) == 3 else slice(None)
    assert_array_equal(read[..., order], pixels, strict=True)
