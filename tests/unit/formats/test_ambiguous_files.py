"""Files that a plain reading would get wrong without a word."""

import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from scipy.io import savemat

import segfuse
from segfuse.image import Picture

CLASSES = np.arange(12).reshape(3, 4) % 4


def saved(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("dtype", "text"),
    [("f4", "-3.4028234663852886e+38"), ("f4", "-9999.9"), ("i2", "32767"), ("i4", "2147483647")],
)
def test_no_data_at_the_end_of_a_type_hides_those_pixels_alone(dtype, text):
    heights = np.where(CLASSES == 3, float(text), CLASSES).astype(dtype)
    file = saved(tifffile.imwrite, heights, extratags=[(42113, "s", 0, text, True)])
    assert_array_equal(Picture.of(segfuse.read_image(file)).valid, CLASSES != 3)


def test_a_stack_with_one_header_is_not_read_as_its_first_page():
    file = saved(tifffile.imwrite, np.zeros((5, 30, 40), "u1"), imagej=True, truncate=True)
    with pytest.raises(segfuse.InputError, match="stack"):
        segfuse.read_image(file)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_one_hot_bands_are_not_colours_or_alpha(classes):
    with pytest.raises(segfuse.InputError, match="band"):
        segfuse.read_labels(saved(np.save, np.eye(classes, dtype="u1")[CLASSES % classes]))


def test_the_second_band_of_an_array_is_not_alpha():
    assert Picture.of(segfuse.read_image(saved(np.save, np.zeros((5, 6, 2), "f4")))).valid is None


def test_unrelated_variables_are_not_annotators():
    with pytest.raises(segfuse.InputError, match="labels, image"):
        segfuse.read_truths(saved(savemat, {"labels": CLASSES, "image": CLASSES * 60}))
