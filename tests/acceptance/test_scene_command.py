"""`segfuse segment --working-size full`, as a user types it."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal

import segfuse
from segfuse.methods.tiling import steps, tile
from segfuse.outputs import SCENE_OUTPUTS
from tests.command import run_command
from tests.rasters import UTM, geotiff

FULL = ("scene.tif", "-o", "out", "--working-size", "full", "--tile-size", "128")
TILES = 3 * 4


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scene(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    geotiff("scene.tif", segfuse.read_image(photo)[:300, :400].astype(np.uint16) * 9 + 1, nodata=0)


@pytest.fixture
def segment(capsys, monkeypatch):
    return partial(run_command, capsys, monkeypatch, "segment")


@pytest.fixture
def analysed(monkeypatch):
    """The tiles so far."""
    done = []
    monkeypatch.setattr(steps, "segment_tile", lambda *a: done.append(a) or tile.segment_tile(*a))
    return done


def library(**options):
    return segfuse.segment("scene.tif", working_size="full", tile_size=128, **options)


def test_it_writes_the_librarys_regions_in_their_place(segment):
    cut = "--level", "0.05", "--min-area", "80"
    (entry,) = json.loads(segment(*FULL, *cut, "--outputs", "all", "--json").out)
    expected = library(level=0.05, min_area=80)
    assert (entry["regions"], entry["outputs"].keys()) == (
        expected.region_count,
        SCENE_OUTPUTS.keys(),
    )
    with rasterio.open("out/scene.labels.tif") as file:
        assert (file.crs, file.transform) == (UTM["crs"], UTM["transform"])
        assert_array_equal(file.read(1), expected.labels)
    assert pyogrio.read_info("out/scene.regions.gpkg")["features"] == expected.region_count
    assert "done before" in segment(*FULL, *cut).out


def test_a_failed_run_resumes_and_another_cut_needs_no_analysis(segment, analysed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(steps, "join", lambda *_: Path("gone").read_bytes())
        assert segment(*FULL, "--threads", "1").status == 1
    assert len(analysed) == 4 + 2  # a row, and the rest of the first block
    assert segment(*FULL).status == 0
    assert segment(*FULL, "--regions", "9", "--outputs", "labels.png,overlay.png").status == 0
    assert len(analysed) == TILES
    assert_array_equal(segfuse.read_labels("out/scene.labels.png"), library(regions=9).labels)


def test_only_the_last_runs_tiles_are_kept_and_force_makes_them_again(segment, analysed):
    for flags in ([], ["--seed", "1"], ["--seed", "1", "--force"]):
        assert segment(*FULL, *flags).status == 0
    assert len(analysed) == 3 * TILES
    assert len(list(Path("out/.segfuse/scene.tiles").rglob("*.pieces.npz"))) == TILES


def test_a_scene_has_its_own_limit(segment, analysed):
    small = "--max-pixels", "1000", "--max-bytes", "1000"
    assert "past the limit of 9,999 pixels" in segment(*FULL, "--max-scene-pixels", "9999").err
    assert "overlay.png is made in memory" in segment(*FULL, *small, "--outputs", "overlay.png").err
    assert not analysed
    assert segment(*FULL, *small).status == 0
    assert [path.name for path in Path("out").glob("scene.*")] == ["scene.labels.tif"]


def test_a_vast_file_is_refused_from_its_header(segment):
    tifffile.imwrite("scene.tif", shape=(200_000, 100_000), dtype=np.uint8)  # sparse
    assert "past the limit of 10,000,000,000 pixels" in segment(*FULL).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((*FULL, "--method", "fmbfm"), "only for the method hierarchy"),
        ((*FULL, "--outputs", "ensemble.png"), "unknown output"),
        (("scene.tif", "-o", "out", "--tile-size", "256"), "is for --working-size full"),
    ],
)
def test_wrong_usage_is_told_before_any_work(segment, flags, message):
    refused = segment(*flags)
    assert (refused.status, Path("out").exists()) == (2, False)
    assert message in refused.err
