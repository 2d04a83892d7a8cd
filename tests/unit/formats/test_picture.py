import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from segfuse import InputError
from segfuse.image import Picture
from tests.files import scene

RGB = scene()


def test_an_rgb_array_is_not_copied():
    picture = Picture.of(RGB)
    assert np.shares_memory(picture.rgb, RGB)
    assert picture.valid is None


@pytest.mark.parametrize(
    "encoded",
    [
        RGB.astype(np.uint16) * 257,
        RGB.astype(np.uint16) << 8,
        RGB.astype(np.uint16) << 4,
        (RGB / 255 * 4095).round().astype(">u2"),
        (RGB / 255 * 403 + 291).round().astype(np.uint16),
        RGB.astype(np.int16) * 40 - 5000,
        (RGB.astype(np.int16) - 128).astype(np.int8),
        RGB.astype(np.uint32) * 0x01010101,
        RGB.astype(np.int64),
        RGB.astype(np.float32),
        (RGB / 255).astype(np.float16),
        RGB / 255,
        RGB / 127.5 - 1,
        RGB * 1e-9,
    ],
    ids=lambda array: f"{array.dtype}-to-{array.max():.3g}",
)
def test_any_encoding_gives_the_8_bit_picture(encoded):
    np.testing.assert_array_equal(Picture.of(encoded).rgb, RGB)


def test_data_that_fills_most_of_its_encoding_is_not_stretched():
    muted = RGB // 4 * 3 + 20
    for encoded in (muted / 255, muted.astype(np.uint16) * 257, muted.astype(int)):
        np.testing.assert_array_equal(Picture.of(encoded).rgb, muted)


def test_a_hot_pixel_does_not_flatten_a_dim_image():
    dim = scene(200, 200)[..., 0].astype(np.uint16) + 300
    dim[5, 5] = 65535
    grey = Picture.of(dim).rgb[..., 0]
    assert np.median(grey[:100, :60]) - np.median(grey[:100, 100:]) > 190


def test_hidden_colours_change_nothing():
    alpha = np.full(RGB.shape[:2], 255, np.uint16)
    alpha[:, 40:] = 0
    first = np.dstack([RGB.astype(np.uint16) + 300, alpha])
    second = first.copy()
    second[:, 40:, :3] = 65535
    a, b = Picture.of(first), Picture.of(second)
    np.testing.assert_array_equal(a.rgb, b.rgb)
    np.testing.assert_array_equal(a.valid, alpha > 0)
    assert not a.rgb[:, 40:].any()


def test_nan_infinite_and_masked_pixels_have_no_value():
    image = np.ma.masked_array(RGB / 255)
    image[1, 2, 0], image[3, 4, 2], image[5, 6] = np.nan, np.inf, np.ma.masked
    picture = Picture.of(image)
    assert np.argwhere(~picture.valid).tolist() == [[1, 2], [3, 4], [5, 6]]
    np.testing.assert_array_equal(picture.rgb, RGB * picture.valid[..., None])


def test_an_image_with_no_value_anywhere_is_black():
    picture = Picture.of(np.full((4, 4), np.nan))
    assert not picture.valid.any()
    assert not picture.rgb.any()


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i1", "u2", ">i2", "i4", "u8", "f2", "f4"]),
        st.tuples(st.integers(1, 6), st.integers(1, 6), st.integers(1, 4)),
    ),
    st.sampled_from([np.asfortranarray, np.flip, lambda a: a[::2], lambda a: a[..., 0].T]),
)
@pytest.mark.filterwarnings("error")
def test_any_array_is_accepted_whatever_its_layout_and_never_changed(array, arranged):
    view = arranged(array)
    view.flags.writeable = False
    before = view.tobytes()
    picture, of_copy = Picture.of(view), Picture.of(view.copy())
    assert view.tobytes() == before
    assert picture.rgb.shape == (*view.shape[:2], 3)
    assert picture.rgb.dtype == np.uint8
    assert picture.rgb.flags.c_contiguous
    np.testing.assert_array_equal(picture.rgb, of_copy.rgb)
    np.testing.assert_array_equal(picture.valid, of_copy.valid)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((3, 20, 30)), r"\(3, 20, 30\).*moveaxis"),
        (np.zeros((5, 20, 30)), "one slice"),
        (np.zeros((2, 20, 30, 3)), "one image at a time"),
        (np.zeros((0, 5)), "no pixels"),
        (np.zeros((5, 5), complex), "complex128"),
        ("photo.jpg", "read_image"),
    ],
)
def test_what_is_no_image_gets_the_cure(image, message):
    with pytest.raises(InputError, match=message):
        Picture.of(image)
