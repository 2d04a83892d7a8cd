"""Every band of a raster counts."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

import segfuse
from segfuse.image import Picture
from segfuse.io import read_picture
from tests.files import scene
from tests.rasters import geotiff


def squares(count, dtype="f4"):
    """Noisy bands in unlike units, each with one square that no other band shows."""
    truth = np.zeros((128, 160), int)
    for band in range(count):
        top, left = 8 + band // 4 * 40, 6 + band % 4 * 40
        truth[top : top + 28, left : left + 28] = band + 1
    values = np.eye(count + 1)[truth][..., 1:]
    values += np.random.default_rng(0).normal(1, 0.02, values.shape)
    return (values * np.resize([9000, 100, 700], count)).astype(dtype), truth


def worst_iou(result, truth):
    labels = result.cut(regions=truth.max() + 1)
    pairs = ((truth == n, labels == np.median(labels[truth == n])) for n in np.unique(truth))
    return min((a & b).sum() / (a | b).sum() for a, b in pairs)


@pytest.mark.parametrize(
    ("count", "dtype"), [(2, "f8"), (3, "i2"), (4, "u2"), (8, "f4"), (12, "i4")]
)
def test_what_one_band_alone_shows_is_found(count, dtype, tmp_path):
    values, truth = squares(count, dtype)
    image = segfuse.read_image(geotiff(tmp_path / "a.tif", values))
    assert worst_iou(segfuse.segment(image), truth) > 0.85


def test_infrared_counts_beside_named_colours_unless_bands_picks(tmp_path):
    infrared = np.where(np.arange(64) % 32 < 16, 40, 200).astype(np.uint8) * np.ones((48, 1), "u1")
    values = np.dstack([np.full((48, 64, 3), 90, np.uint8), infrared])
    file = geotiff(tmp_path / "a.tif", values, photometric="rgb")
    assert segfuse.segment(segfuse.read_image(file)).region_count == 4
    assert segfuse.segment(segfuse.read_image(file, bands=[0, 3])).region_count == 4
    assert segfuse.segment(segfuse.read_image(file, bands=[0, 1, 2])).region_count == 1


def test_bands_of_noise_do_not_drown_the_one_that_shows_something():
    values, truth = squares(1)
    noise = np.random.default_rng(1).random((*truth.shape, 20), np.float32)
    assert worst_iou(segfuse.segment(np.dstack([noise, values])), truth) > 0.85


def test_three_bands_in_one_unit_are_rgb(tmp_path):
    values = scene().astype(np.uint16) * 9
    assert_array_equal(segfuse.read_image(geotiff(tmp_path / "a.tif", values)), values)


@pytest.mark.parametrize("no_data", [-9999, np.nan, np.finfo("f4").min])
def test_a_pixel_has_a_value_if_any_band_has_as_in_gdal(no_data, tmp_path):
    values, truth = squares(5)
    values[:4], values[..., 4], values[100:, :, 2] = no_data, no_data, no_data
    file = geotiff(tmp_path / "a.tif", values, nodata=no_data)
    picture = read_picture(file)
    with rasterio.open(file) as dataset:
        assert_array_equal(picture.valid, dataset.dataset_mask() > 0)
    colours = [picture.rgb[4:100][truth[4:100] == n].mean(axis=0) for n in range(5)]
    assert np.abs(colours[1:] - colours[0]).max(axis=1).min() > 50


def test_alpha_after_many_bands_is_no_evidence(tmp_path):
    values, _ = squares(5, "u2")
    alpha = np.random.default_rng(0).integers(0, 9, values.shape[:2], np.uint16)
    colours = "gray undefined undefined undefined undefined alpha"
    picture = read_picture(geotiff(tmp_path / "a.tif", np.dstack([values, alpha]), colours=colours))
    masked = np.ma.array(values, mask=np.dstack([alpha == 0] * 5))
    assert_array_equal(picture.pixels, Picture.of(masked).pixels)


def test_a_few_glints_neither_dull_a_sensors_picture_nor_are_clipped():
    random = np.random.default_rng(0)
    values = (np.linspace(400, 900, 200) + random.normal(0, 5, (200, 200))).astype(np.uint16)
    values[:10, :10], values[:10, 10:20] = 2000, 3500
    grey = Picture.of(values).rgb[..., 0].astype(int)
    assert np.ptp(grey[10:]) > 175
    assert grey[10:].max() + 5 < grey[0, 0] < grey[0, 10] - 15
    assert np.median(grey[10:, 50]) > 0.45 * grey[10:].max()  # a quarter of the light


def test_the_noise_behind_a_few_cells_is_not_brought_out():
    values = np.random.default_rng(0).normal(500, 60, (200, 200)).astype(np.uint16)
    values[:10, :10] = 3500
    assert np.ptp(Picture.of(values).rgb[10:]) < 40
