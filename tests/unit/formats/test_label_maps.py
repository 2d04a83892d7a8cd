import io
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from segfuse import InputError, read_labels, read_truths, write_labels
from segfuse.io import encode_png
from segfuse.io.encoders import encode_array
from segfuse.io.label_writers import encode_tiff
from tests.files import ground_truth, mat, npy, saved, tiff

IDS = np.array([[0, 1], [2, 255]], np.uint8)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "GIF"])
def test_a_palette_file_gives_its_indices(format):
    image = Image.fromarray(IDS)
    image.putpalette([200, 10, 10] * 256)
    data = saved(image, format, optimize=False, transparency=255)
    np.testing.assert_array_equal(read_labels(data), IDS)


def test_a_16_bit_png_keeps_its_five_labels():
    ids = np.array([[0, 1, 255, 256, 300]], np.uint16)
    np.testing.assert_array_equal(read_labels(saved(ids, "PNG")), ids)


@pytest.mark.parametrize("write", [lambda rgb: saved(rgb, "PNG"), tiff, npy])
def test_an_rgb_mask_has_one_label_per_colour_and_a_grey_one_keeps_its_ids(write):
    colours = np.array([[(0, 0, 0), (1, 0, 0), (0, 1, 0), (3, 2, 255), (7, 7, 7)]], np.uint8)
    assert read_labels(write(colours)).tolist() == [[0, 1, 256, 0xFF0203, 0x070707]]
    np.testing.assert_array_equal(read_labels(write(np.dstack([IDS] * 3))), IDS)


def test_transparent_pixels_are_one_label_apart_from_every_visible_one():
    red = np.array([[(9, 9, 0, 0), (1, 2, 3, 0), (5, 0, 0, 255)]], np.uint8)
    assert read_labels(saved(red, "PNG")).tolist() == [[0, 0, 5]]
    black = np.array([[(0, 0, 0, 0), (0, 0, 0, 255)]], np.uint8)
    assert read_labels(saved(black, "PNG")).tolist() == [[-1, 0]]


def test_how_a_tiff_is_displayed_changes_no_id():
    np.testing.assert_array_equal(read_labels(tiff(IDS, photometric="miniswhite")), IDS)


@pytest.mark.parametrize("write", [tiff, npy, lambda ids: mat(labels=ids)])
@pytest.mark.parametrize(
    "ids",
    [
        np.array([[0, 2_000_000_000]] * 2, np.int32),
        np.array([[0, 4_000_000_000]] * 2, np.uint32),
        np.array([[-1, 0]] * 2, np.int16),
        np.array([[-1, 3]] * 2, np.float32),
        np.array([[0, 2**40]] * 2, np.float64),
        np.array([[True, False]] * 2),
    ],
    ids=lambda ids: str(ids.dtype),
)
def test_any_whole_numbers_are_exact(ids, write):
    labels = read_labels(write(ids))
    assert labels.dtype.kind in "ui"
    assert labels.tolist() == ids.tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved(IDS, "JPEG"), "lossy.*export it as PNG"),
        (saved(IDS, "WEBP"), "lossy.*export it as PNG"),
        (tiff(IDS, compression="jpeg"), "lossy.*export it as PNG"),
        (npy(np.array([[0, 0.5]])), "whole numbers, and this has probabilities"),
        (npy(np.array([[0, np.nan]])), "whole numbers, and this has nan"),
        (npy(np.arange(12).reshape(2, 2, 3) * 100), "not 8-bit colours"),
        (ground_truth([IDS, IDS]), "2 label maps.*option page"),
        (ground_truth([IDS])[:-20], "cut short"),
        (mat(note="text"), "no label map"),
        (b"MATLAB 7.3 MAT-file".ljust(600), "save it with -v7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_exact_label_map_is_refused_with_the_cure(data, message):
    with pytest.raises(InputError, match=f"^mask: .*{message}"):
        read_labels(data, name="mask")


@pytest.mark.parametrize("write", [npy, lambda ids: tiff(ids, photometric="minisblack")])
def test_a_stack_is_a_volume_unless_a_page_is_picked(write):
    volume = np.arange(3 * 8 * 8, dtype=np.uint8).reshape(3, 8, 8)
    np.testing.assert_array_equal(read_labels(write(volume)), volume, strict=True)
    np.testing.assert_array_equal(read_labels(write(volume), page=2), volume[2])


def test_a_pickled_npy_is_refused_without_unpickling(monkeypatch):
    data = npy(np.array({"masks": IDS}))
    for loader in ("load", "loads"):
        monkeypatch.setattr(pickle, loader, lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(InputError, match=r"Cellpose.*PNG or TIFF"):
        read_labels(data)


def test_truths_are_all_annotators_of_a_mat_or_the_one_map_of_another_file():
    data = ground_truth([IDS, IDS.T])
    np.testing.assert_array_equal(read_truths(data), [IDS, IDS.T])
    np.testing.assert_array_equal(read_labels(data, page=1), IDS.T)
    np.testing.assert_array_equal(read_truths(saved(IDS, "PNG")), [IDS])


@given(arrays.arrays(arrays.integer_dtypes() | arrays.unsigned_integer_dtypes(), (3, 5)))
def test_tiff_and_npy_hold_any_ids(labels):
    for encode in (encode_tiff, encode_array):
        assert read_labels(encode(labels)).tolist() == labels.tolist()


@given(st.sampled_from([1, 2, 255, 256, 65535]), st.data())
def test_png_holds_ids_to_65535(greatest, data):
    labels = data.draw(arrays.arrays(np.int32, (3, 5), elements=st.integers(0, greatest)))
    labels[0, 0] = greatest
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode_png(labels))), labels)
    np.testing.assert_array_equal(read_labels(encode_png(labels)), labels)


def test_a_png_of_up_to_255_labels_shows_each_in_its_own_bright_colour():
    image = Image.open(io.BytesIO(encode_png(np.arange(1, 256).reshape(1, -1))))
    colours = np.asarray(image.convert("RGB"))[0]
    assert len(np.unique(colours, axis=0)) == 255
    assert colours.max(axis=1).min() > 128


@pytest.mark.parametrize("labels", [np.array([[1, 65536]]), np.array([[-1, 1]])])
def test_png_refuses_ids_that_it_cannot_hold(labels, tmp_path):
    with pytest.raises(InputError, match=r"write TIFF or \.npy"):
        write_labels(tmp_path / "labels.png", labels)
    assert not list(tmp_path.iterdir())


def test_write_labels_follows_the_suffix(tmp_path):
    for name in ("a.PNG", "new/b.tiff", "c.npy"):
        write_labels(tmp_path / name, IDS)
        np.testing.assert_array_equal(read_labels(tmp_path / name), IDS)
    with pytest.raises(InputError, match=r"must end in \.png"):
        write_labels(tmp_path / "d.jpg", IDS)
