"""The outputs of a GeoTIFF lie where it does, as GDAL reads them."""

import json
import pickle

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.warp import transform_geom
from scipy import ndimage

import segfuse
from segfuse import Segmentation
from segfuse.io import gis, layer, outlines, read_picture
from segfuse.outputs import SCENE_OUTPUTS, segmentation_outputs
from tests.command import run_command
from tests.files import scene
from tests.rasters import UTM, geotiff

VALUES = scene().astype(np.uint16) * 9 + 1
VALUES[:6, :9] = 0
PLACES = {
    "utm": UTM,
    "rotated": {"transform": UTM["transform"] * Affine.rotation(25)},
    "south up": {"transform": UTM["transform"] * Affine.scale(1, -1)},
    "degrees": {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 9, 0, -1e-4, 56)},
    "own projection": {"crs": "+proj=laea +lat_0=12 +lon_0=-40 +ellps=GRS80 +units=ft"},
}


def voronoi(seed, shape=(48, 64), count=12):
    seeds = np.zeros(shape, np.int32)
    seeds.flat[np.random.default_rng(seed).choice(seeds.size, count, False)] = range(1, count + 1)
    return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_indices=True)[1])]


def result_of(labels):
    strength = np.random.default_rng(0).random(labels.shape, np.float32)
    return Segmentation(labels, strength, (), np.empty(0), ())


def read_vectors(source):
    meta, _, shapes, columns = pyogrio.raw.read(source)
    return meta["crs"], shapely.from_wkb(shapes), dict(zip(meta["fields"], columns, strict=True))


def burnt(shapes, labels, raster):
    return rasterize(zip(shapes, labels, strict=True), raster.shape, transform=raster.transform)


def check_placed(folder, stem, labels, file):
    with rasterio.open(file) as raster, rasterio.open(folder / f"{stem}.labels.tif") as written:
        assert (written.crs, written.profile["tiled"]) == (raster.crs, True)
        assert written.transform.almost_equals(raster.transform, 1e-7)
        assert_array_equal(written.read(1), labels)

        crs, shapes, fields = read_vectors(folder / f"{stem}.regions.gpkg")
        assert rasterio.CRS.from_user_input(crs) == raster.crs
        assert shapely.coverage_is_valid(shapes)
        assert_array_equal(burnt(shapes, fields["label"], raster), labels)
        assert_allclose(fields["map_area"], shapely.area(shapes), rtol=1e-6)

        document = json.loads((folder / f"{stem}.regions.geojson").read_text())
        assert "crs" not in document
        _, shapes, fields = read_vectors(folder / f"{stem}.regions.geojson")
        assert shapely.is_valid(shapes).all()
        assert shapely.coverage_is_valid(shapes)
        assert all(part.exterior.is_ccw for part in shapely.get_parts(shapes))
        back = [transform_geom("EPSG:4326", raster.crs, each) for each in shapes]
        assert_array_equal(burnt(back, fields["label"], raster), labels)


def save_all(folder, stem, result, *image):
    for name in ("labels.tif", "regions.gpkg", "regions.geojson", "regions.json"):
        segfuse.save(folder / f"{stem}.{name}", result, *image)


@pytest.mark.parametrize("place", PLACES)
def test_the_segmentation_of_a_file_is_placed_at_any_working_size(place, tmp_path):
    file = geotiff(tmp_path / "a.tif", VALUES, nodata=0, **PLACES[place])
    result = pickle.loads(pickle.dumps(segfuse.segment(file, working_size=32)))
    save_all(tmp_path, "a", result)
    check_placed(tmp_path, "a", result.labels, file)
    with rasterio.open(tmp_path / "a.labels.tif") as written:
        assert_array_equal(written.dataset_mask() > 0, VALUES.any(axis=2))
    segfuse.save(tmp_path / "a.coco.json", result)
    assert json.loads((tmp_path / "a.coco.json").read_text())["images"][0]["file_name"] == "a.tif"


def test_the_file_places_the_segmentation_of_its_array(tmp_path):
    file, labels = geotiff(tmp_path / "a.tif", VALUES), voronoi(0)
    save_all(tmp_path, "a", result_of(labels), file)
    check_placed(tmp_path, "a", labels, file)
    with pytest.raises(segfuse.InputError, match="the image that was segmented"):
        segfuse.save(tmp_path / "b.tif", result_of(labels[1:]), file)


def test_the_commands_place_their_outputs(tmp_path, capsys, monkeypatch):
    file = geotiff(tmp_path / "a.tif", voronoi(0) * 500)
    flags = "-o", str(tmp_path / "out"), "--outputs", "labels.tif,regions.gpkg,regions.geojson"
    maps = [str(geotiff(tmp_path / f"{n}.tif", voronoi(n // 2))) for n in range(3)]
    points = []
    for more in ("--simplify", "2"), ():
        assert not run_command(capsys, monkeypatch, "segment", str(file), *flags, *more).status
        assert not run_command(capsys, monkeypatch, "fuse", *maps, *flags, *more).status
        layers = (read_vectors(tmp_path / f"out/{s}.regions.gpkg")[1] for s in ("a", "consensus"))
        points.append([shapely.get_num_coordinates(each).sum() for each in layers])
    check_placed(tmp_path / "out", "a", segfuse.segment(file).labels, file)
    check_placed(tmp_path / "out", "consensus", segfuse.fuse(maps).labels, file)
    assert np.less(*points).all()


def test_a_fusion_takes_the_place_of_its_image_and_measures_it(tmp_path):
    file = geotiff(tmp_path / "a.tif", VALUES)
    consensus = segfuse.fuse([voronoi(0), voronoi(0), voronoi(1)], image=file)
    save_all(tmp_path, "a", consensus)
    check_placed(tmp_path, "a", consensus.labels, file)
    segfuse.save(tmp_path / "regions.json", consensus, file)
    for row in json.loads((tmp_path / "regions.json").read_text()):
        assert row["map_area"] == 100 * row["area"]
        assert row["max_1"] == VALUES[consensus.labels == row["label"], 1].max()


def test_the_table_has_each_bands_figures_in_the_files_units(tmp_path):
    values = np.random.default_rng(0).normal([1e9, 0, 5], [0.5, 1e-9, 2], (48, 64, 3))
    values[::3, :, 1] = -9999
    file, labels = geotiff(tmp_path / "a.tif", values, nodata=-9999), voronoi(0)
    save_all(tmp_path, "a", result_of(labels), file)
    fields = read_vectors(tmp_path / "a.regions.gpkg")[2]
    for n, row in enumerate(json.loads((tmp_path / "a.regions.json").read_text())):
        own = np.ma.masked_equal(values[labels == row["label"]], -9999)
        assert row["map_area"] == 100 * len(own)
        for name in ("mean", "std", "min", "max"):
            found = [row[f"{name}_{band}"] for band in range(3)]
            assert_allclose(found, getattr(own, name)(axis=0), rtol=1e-7)
            assert found == [fields[f"{name}_{band}"][n] for band in range(3)]


def test_polygons_are_cut_at_the_antimeridian(tmp_path):
    place = {"crs": "EPSG:32660", "transform": Affine(1000, 0, 790_000, 0, -1000, 1_000_000)}
    file, labels = geotiff(tmp_path / "a.tif", VALUES, **place), voronoi(0)
    segfuse.save(tmp_path / "a.geojson", result_of(labels), file)
    _, shapes, _ = read_vectors(tmp_path / "a.geojson")
    west, _, east, _ = shapely.bounds(shapely.get_parts(shapes)).T
    assert (west.min(), east.max()) == (-180, 180)
    assert (east - west).max() < 1
    assert shapely.area(shapes).sum() == pytest.approx(48 * 64 / 110.3**2, rel=0.01)


@given(st.integers(0, 999), st.sampled_from([0.5, 2, 50]))
def test_simplified_polygons_leave_no_gap_and_do_not_overlap(seed, tolerance):
    labels = voronoi(seed, (20, 24))
    labels.flat[np.random.default_rng(seed).integers(labels.size, size=30)] = [0, 1, 2] * 10
    document = SCENE_OUTPUTS["regions.geojson"].render(result_of(labels), simplify=tolerance)
    _, shapes, fields = read_vectors(document)
    assert fields["label"].tolist() == np.unique(labels)[1:].tolist()
    assert shapely.is_valid(shapes).all()
    y, x = np.nonzero(labels)
    assert shapely.union_all(shapes).equals(shapely.union_all(shapely.box(x, y, x + 1, y + 1)))
    assert shapely.area(shapes).sum() == pytest.approx(len(x))


class InWindows(Segmentation):
    """A result that has no array."""

    def __init__(self, whole):
        self.whole = whole

    shape = property(lambda self: self.whole.labels.shape)
    region_count = property(lambda self: self.whole.region_count)

    def window(self, rows, columns):
        return self.whole.labels[rows, columns]

    def boundaries_in(self, rows, columns):
        return self.whole.boundaries[rows, columns]


@pytest.mark.parametrize("rows", [1, 7])
def test_outputs_written_in_strips_are_those_of_the_whole(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(layer, "STRIP_PIXELS", 64 * rows)
    monkeypatch.setattr(outlines, "LONGEST_EDGE", 5)
    file, labels = geotiff(tmp_path / "a.tif", VALUES, nodata=0), voronoi(0, count=30)
    labels[[3, 20, 40], [5, 6, 60]] = 0, 1, 1
    whole, picture = result_of(labels), read_picture(file)
    save_all(tmp_path, "a", InWindows(whole), file)
    check_placed(tmp_path, "a", labels, file)
    for name in ("labels.tif", "regions.csv"):
        output = SCENE_OUTPUTS[name]
        assert output.render(InWindows(whole), picture) == output.render(whole, picture)


@given(st.integers(0, 999), st.sampled_from([1, 3, 50]))
def test_polygons_are_simplified_as_they_come_and_still_tile(seed, tolerance):
    labels, random = voronoi(seed, (60, 24), count=30), np.random.default_rng(seed)
    labels.flat[random.integers(labels.size, size=60)] = [0, *range(31, 90)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layer, "STRIP_PIXELS", 24 * 5)
        strips = layer.Layer.of_windows(labels.shape, 89, lambda *window: labels[window], None)
        (whole,) = gis.simplified(strips, tolerance)
        patch.setattr(gis, "BATCH_POINTS", 1)
        batches = list(gis.simplified(strips, tolerance))
    assert len(batches) > 3
    assert sorted(np.concat([each.segments for each in batches])) == sorted(whole.segments)
    assert sum(len(each.points) for each in batches) < 1.15 * len(whole.points)
    shapes = np.concat(list(map(gis._shapes, batches)))
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.union_all(shapes).equals(shapely.union_all(gis._shapes(whole)))


@pytest.mark.parametrize("simplify", [0, 1])
def test_a_geopackage_of_nothing_is_empty_and_always_the_same(simplify):
    result, output = result_of(np.zeros((4, 5), np.int32)), SCENE_OUTPUTS["regions.gpkg"]
    content = output.render(result, simplify=simplify)
    assert len(read_vectors(content)[1]) == 0
    assert content == output.render(result, simplify=simplify)


def test_without_the_extra_labels_are_placed_and_polygons_say_what_to_install(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(gis, "find_spec", lambda name: None)
    result = segfuse.segment(geotiff(tmp_path / "a.tif", VALUES))
    segfuse.save(tmp_path / "labels.tif", result)
    with rasterio.open(tmp_path / "labels.tif") as written:
        assert written.crs == UTM["crs"]
    assert "regions.gpkg" not in segmentation_outputs(has_hierarchy=True)
    for name in ("a.gpkg", "a.geojson"):
        with pytest.raises(segfuse.InputError, match=r"segfuse\[geo\]"):
            segfuse.save(tmp_path / name, result)
    assert len(list(tmp_path.iterdir())) == 2
