"""What a saved output knows of the image's file: a raster's own units, and the name."""

import csv
import json

import numpy as np
import pytest

import segfuse
from tests.command import run_command
from tests.files import saved, scene, tiff

RGB = scene()
ELEVATION = np.where(np.indices((48, 64))[1] < 20, 3119.25, 2800).astype(np.float32)
ELEVATION[:5] = -9999
NO_DATA = [(42113, "s", 0, "-9999")]
PIXEL_SCALE = [(33922, "d", 6, [0] * 6)]


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def means_of(rows):
    return [[float(row[name] or "nan") for name in row if "mean_" in name] for row in rows]


def test_an_elevation_model_is_measured_in_its_own_units(tmp_path, capsys, monkeypatch):
    (file := tmp_path / "dem.tif").write_bytes(tiff(ELEVATION, extratags=NO_DATA))
    image = segfuse.read_image(file)
    result = segfuse.segment(image)
    segfuse.save(tmp_path / "array.regions.csv", result, image)
    segfuse.save(tmp_path / "file.regions.csv", result, file)
    segfuse.save(tmp_path / "regions.json", result, file)
    command = "segment", str(file), "-o", str(tmp_path), "--outputs", "regions.csv"
    assert not run_command(capsys, monkeypatch, *command).status

    for route in ("array", "file", "dem"):
        assert sorted(means_of(table(tmp_path / f"{route}.regions.csv"))) == [[2800], [3119.25]]
    rows = json.loads((tmp_path / "regions.json").read_text())
    assert {row["mean_0"]: row["area"] for row in rows} == {3119.25: 43 * 20, 2800: 43 * 44}


def test_every_band_is_measured_where_it_has_a_value(tmp_path):
    bands = np.dstack([RGB, RGB[..., :2] * 1e-9])
    bands[::2, :, 3], bands[:, ::2, 3], bands[..., 4] = -9999, np.nan, np.nan
    data = tiff(bands, photometric="minisblack", planarconfig="contig", extratags=NO_DATA)
    result = segfuse.segment(segfuse.read_image(data, bands=[2, 1, 0]), "fastcon")
    segfuse.save(tmp_path / "regions.csv", result, data, bands=[2, 1, 0])
    known = np.ma.masked_invalid(np.where(bands == -9999, np.nan, bands))
    expected = [known[result.labels == n + 1].mean(axis=0) for n in range(result.region_count)]
    found = means_of(table(tmp_path / "regions.csv"))
    np.testing.assert_allclose(found, np.ma.array(expected).filled(np.nan), rtol=1e-8)


@pytest.mark.parametrize(
    ("image", "count"),
    [(RGB, 0), (saved(RGB, "JPEG"), 0), (tiff(RGB), 0), (tiff(RGB, extratags=PIXEL_SCALE), 3)],
    ids=["array", "jpeg", "tiff", "geotiff"],
)
def test_of_8_bit_images_only_rasters_get_the_columns(image, count, tmp_path):
    segfuse.save(tmp_path / "regions.csv", segfuse.segment(RGB, "fastcon"), image)
    columns = list(table(tmp_path / "regions.csv")[0])
    figures = (f"{name}_{n}" for name in ("mean", "std", "min", "max") for n in range(count))
    assert columns[12:] == ["boundary_strength", *figures]


def test_coco_names_the_images_file(tmp_path, photo):
    def file_name(*image, **more):
        segfuse.save(tmp_path / "x.coco.json", segfuse.segment(RGB, "fastcon"), *image, **more)
        return json.loads((tmp_path / "x.coco.json").read_text())["images"][0]["file_name"]

    assert file_name(photo) == file_name(str(photo)) == "coffee.jpg"
    assert file_name(photo, image_name="train/1.jpg") == "train/1.jpg"
