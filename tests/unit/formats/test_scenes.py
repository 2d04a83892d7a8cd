"""Reading by windows gives what reading the whole file does."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segfuse import InputError, LimitError, Limits
from segfuse.image import Picture, Scene
from segfuse.image import scene as scenes
from segfuse.io import open_scene, read_picture
from segfuse.io.decoders import blocks
from tests.files import npy, saved, tiff
from tests.rasters import geotiff

RNG = np.random.default_rng(0)
DEEP = (RNG.integers(300, 400, (75, 91, 5)) + np.arange(91)[:, None] * 5).astype(np.uint16)
DEEP[40:, :40] = 0
RGB = (DEEP[..., :3] // 4).astype(np.uint8)
PLANAR = np.moveaxis(DEEP, 2, 0)
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 16}
ALL = slice(None), slice(None)


def gdal(values, **profile):
    return lambda folder: geotiff(folder / "a.tif", values, **profile)


FILES = {
    "strips": gdal(DEEP, blockysize=7, compress="lzw", predictor=2),
    "plain": gdal(DEEP, endianness="big"),
    "plain planes": gdal(DEEP, interleave="band"),
    "bigtiff": gdal(DEEP, bigtiff="yes", compress="zstd", interleave="band", **TILES),
    "sparse": gdal(DEEP[..., 0].astype("f4"), nodata=0, sparse_ok=True, **TILES),
    "jpeg": gdal(RGB, mask=RGB[..., 0] > 0, compress="jpeg", photometric="ycbcr", **TILES),
    "jpeg strips": gdal(RGB, compress="jpeg", blockysize=16),
    "bgra": gdal(DEEP[..., :4], colours="blue green red alpha"),
    "bits": gdal(RGB[..., 0] % 2, nbits=1, blockysize=8),
    "ome": lambda _: tiff(PLANAR, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
    "turned": lambda _: tiff(RGB, extratags=[(274, "H", 1, 6)]),
    "npy": lambda _: npy(DEEP.astype(">f4")),
    "fortran": lambda _: npy(np.asfortranarray(DEEP)),
    "png": lambda _: saved(RGB, "PNG"),
}


@pytest.mark.parametrize("kind", FILES)
def test_any_window_is_that_part_of_the_whole_picture(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "PLAIN_BLOCK_BYTES", 2000)
    source = FILES[kind](tmp_path)
    whole = read_picture(source)
    corners = np.sort(RNG.integers(75, size=(20, 2, 2))) + np.array([0, 1])
    windows = [ALL, (slice(70, 999), slice(60, 999)), *([slice(*s) for s in c] for c in corners)]
    with open_scene(source) as scene, ThreadPoolExecutor(4) as pool:
        assert scene.shape == whole.rgb.shape[:2]
        parts = list(pool.map(lambda window: scene.window(*window), windows))
    valid = np.ones(scene.shape, bool) if whole.valid is None else whole.valid
    for (rows, columns), part in zip(windows, parts, strict=True):
        assert_array_equal(part.rgb, whole.rgb[rows, columns])
        assert_array_equal(True if part.valid is None else part.valid, valid[rows, columns])
        if whole.bands:
            assert_array_equal(part.bands.values, whole.bands.values[rows, columns])


def test_options_pick_the_same_part():
    for data, options in [(npy(PLANAR), {"bands": [4, 0]}), (npy(PLANAR), {"page": 3})]:
        with open_scene(data, **options) as scene:
            assert_array_equal(scene.window(*ALL).rgb, read_picture(data, **options).rgb)


def test_a_window_knows_its_place(tmp_path):
    with open_scene(geotiff(tmp_path / "a.tif", DEEP)) as scene:
        part = scene.window(slice(2, 5), slice(3, 9))
    assert part.geometry.affine[:2, 2].tolist() == [500_035, 6_199_975]
    assert part.name == "a.tif"


def test_a_large_scenes_scale_has_room_for_its_one_bright_spot(monkeypatch):
    monkeypatch.setattr(scenes, "WINDOW_VALUES", 500)
    monkeypatch.setattr(scenes, "SAMPLE_SIZE", 200)
    values = DEEP[..., 0].copy()
    values[17, 33] = 1500
    with open_scene(tiff(values)) as scene:
        assert_array_equal(scene.window(*ALL).rgb, Picture.of(values).rgb)


def test_a_large_scenes_bands_are_mixed_much_as_the_wholes(monkeypatch):
    monkeypatch.setattr(scenes, "WINDOW_VALUES", 2000)
    monkeypatch.setattr(scenes, "SAMPLE_SIZE", 10_000)
    with open_scene(npy(DEEP)) as scene:
        assert np.abs(scene.window(*ALL).rgb - Picture.of(DEEP).rgb.astype(int)).mean() < 5


class Counted(io.BytesIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


def test_with_a_stored_look_only_the_window_is_read():
    values = RNG.integers(999, size=(512, 512), dtype=np.uint16)
    data, window = tiff(values, tile=(64, 64)), (slice(100, 120), slice(300, 310))
    with open_scene(data) as scene:
        look, expected = json.loads(json.dumps(scene.look)), scene.window(*window)
    with open_scene(stream := Counted(data), look=look) as scene:
        assert_array_equal(scene.window(*window).rgb, expected.rgb)
    assert 0 < stream.count < len(data) / 20
    assert not stream.closed


@pytest.mark.parametrize("data", [tiff(RGB, tile=(16, 16)), npy(RGB)], ids=["tiff", "npy"])
def test_a_scene_has_its_own_limit(data):
    with open_scene(data, limits=Limits(max_pixels=1000, max_bytes=10)) as scene:
        assert_array_equal(scene.window(*ALL).rgb, RGB)
    limits = Limits(max_scene_pixels=75 * 91 - 1)
    with pytest.raises(LimitError, match="max_scene_pixels"), open_scene(data, limits=limits):
        pass
    with pytest.raises(InputError, match=r"^a: .*cut short"), open_scene(data[:9000], name="a"):
        pass


def test_a_damaged_tile_names_the_file_and_the_callers_own_errors_pass():
    data = bytearray(tiff(RGB, tile=(16, 16), compression="zlib"))
    data[-40:] = bytes(40)
    with open_scene(data, name="a") as scene, pytest.raises(InputError, match=r"^a: .*damaged"):
        scene.window(*ALL)
    with pytest.raises(KeyError), open_scene(data):
        raise KeyError


def test_an_array_is_a_scene():
    part = Scene.of(DEEP).window(slice(5, 9), slice(1, 80))
    assert_array_equal(part.rgb, Picture.of(DEEP).rgb[5:9, 1:80])
    assert_array_equal(part.bands.values, DEEP[5:9, 1:80])
