"""Files as people really bring them, from bytes to labels."""

import json
import re

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage.measure import label as pieces

import segfuse
from segfuse.image import Picture
from segfuse.outputs import SEGMENTATION_OUTPUTS
from tests.command import run_command
from tests.files import npy, saved, scene, tiff
from tests.hierarchies import noisy, segment_by_model

RGB = scene(96, 128)
GREY = RGB[..., 0].copy()


def labels_of(data):
    return segfuse.segment(segfuse.read_image(data)).labels


def assert_is_a_segmentation(labels, shape):
    assert labels.shape == shape
    assert np.unique(labels[labels > 0]).tolist() == list(range(1, labels.max() + 1))
    assert pieces(labels, connectivity=1).max() == labels.max()


def assert_shows_the_scene(labels):
    red, yellow, blue = labels[4:42, 4:36], labels[70:92, 70:124], labels[4:58, 48:124]
    assert [len(np.unique(area)) for area in (red, yellow, blue)] == [1, 1, 1]
    assert len({red[0, 0], yellow[0, 0], blue[0, 0]}) == 3


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP", "AVIF"])
def test_labels_line_up_with_the_upright_picture(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    labels = labels_of(saved(np.rot90(RGB), format, exif=exif))
    assert_is_a_segmentation(labels, (96, 128))
    assert_shows_the_scene(labels)


@pytest.mark.parametrize(
    "data",
    [
        saved(GREY.astype(np.uint16) * 257, "PNG"),
        saved((GREY / 255 * 403 + 291).round().astype(np.uint16), "PNG"),
        tiff(GREY.astype(np.int16) * 40 - 5000),
        tiff(GREY / np.float32(255)),
    ],
    ids=["16-bit", "dim", "signed", "float"],
)
def test_deep_grey_is_segmented_as_in_8_bits(data):
    np.testing.assert_array_equal(labels_of(data), labels_of(saved(GREY, "PNG")))


@pytest.mark.parametrize("shape", [(96, 128), (600, 800)], ids=["small", "past the working size"])
def test_transparent_and_nan_pixels_are_label_0_whatever_they_hide(shape):
    rgb, hidden = scene(*shape), np.zeros(shape, bool)
    hidden[:, 60:63] = hidden[11, 13] = hidden[80:, :30] = True
    alpha = ~hidden * np.uint8(255)
    other = np.where(hidden[..., None], rgb[::-1], rgb)

    labels = labels_of(saved(np.dstack([rgb, alpha]), "PNG"))
    np.testing.assert_array_equal(labels == 0, hidden)
    assert_is_a_segmentation(labels, shape)
    np.testing.assert_array_equal(labels_of(saved(np.dstack([other, alpha]), "PNG")), labels)
    np.testing.assert_array_equal(
        labels_of(npy(np.where(hidden[..., None], np.nan, rgb / 255))), labels
    )


def test_a_wholly_transparent_image_has_no_regions():
    assert not labels_of(saved(np.zeros((20, 20, 4), np.uint8), "PNG")).any()


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "TIFF"), ("P", "GIF"), ("1", "PNG")])
def test_other_colour_models_are_segmented_as_they_look(mode, format):
    image = Image.fromarray(RGB).convert(mode, dither=Image.Dither.NONE)
    as_rgb = saved(image.convert("RGB"), "PNG")
    np.testing.assert_array_equal(labels_of(saved(image, format)), labels_of(as_rgb))


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (1, 3000), (3000, 1)], ids=str)
def test_tiny_and_thin_images_get_a_label_map_of_their_size(shape):
    labels = labels_of(saved(scene(*shape), "PNG"))
    assert_is_a_segmentation(labels, shape)
    assert labels.min() == 1


def test_one_flat_colour_is_one_region_with_no_nan():
    image = np.full((40, 60, 3), 90, np.uint8)
    for result in segfuse.segment(image), segment_by_model(noisy(image)):
        assert (result.labels == 1).all()
        assert np.isfinite([*result.weights, *result.energy, result.boundaries.sum()]).all()
        for name, output in SEGMENTATION_OUTPUTS.items():
            content = output.render(result, Picture.of(image))
            if name.endswith("json"):
                json.loads(content, parse_constant=pytest.fail)


def test_black_and_white_meet_at_column_7():
    image = np.zeros((20, 20), np.uint8)
    image[:, 7:] = 255
    for labels in labels_of(saved(image, "PNG")), segment_by_model(noisy(image)).labels:
        assert labels.max() == 2
        np.testing.assert_array_equal(labels == labels[0, 0], image == 0)


def test_the_edge_of_a_noisy_disc_of_12_megapixels_is_within_3_pixels():
    y, x = np.ogrid[:3000, :4000]
    outside_by = np.hypot(y - np.float32(1480), x - np.float32(2030)) - 1000
    image = np.random.default_rng(0).integers(0, 50, (3000, 4000, 3), np.uint8)
    image += np.array([(40, 70, 150), (190, 110, 50)], np.uint8)[(outside_by < 0).view(np.uint8)]
    labels = segfuse.segment(image).labels

    inner, outer = np.bincount(labels[outside_by < -3]), np.bincount(labels[outside_by > 3])
    assert not set(np.flatnonzero(inner)) & set(np.flatnonzero(outer))


def test_maps_of_different_sizes_are_refused_naming_both_files_and_sizes(
    tmp_path, capsys, monkeypatch
):
    segfuse.write_labels(tmp_path / "wide.png", np.ones((4, 6), int))
    segfuse.write_labels(tmp_path / "tall.png", np.ones((6, 4), int))
    monkeypatch.chdir(tmp_path)
    run = run_command(capsys, monkeypatch, "evaluate", "wide.png", "--truth", "tall.png")
    assert run.status == 1
    assert re.search(r"wide\.png is 6 ?x ?4 .*tall\.png is 4 ?x ?6", run.err)
