"""Over HTTP, the outputs of a GeoTIFF are the library's."""

import numpy as np
import pytest
import rasterio

import segfuse
from segfuse.inputs import read_coarse_mask
from segfuse_client import Client
from tests.cluster import WAIT
from tests.files import npy, scene
from tests.rasters import UTM, geotiff

NAMES = "labels.tif", "regions.gpkg", "regions.geojson", "regions.csv"


@pytest.fixture
def file(tmp_path):
    return geotiff(tmp_path / "a.tif", np.dstack([scene(), scene()[::-1, :, :2]]).astype("i2") * 9)


def check_same(remote, local, file):
    path = file.with_name("out")
    for name, options in [*((name, {}) for name in NAMES), ("regions.gpkg", {"simplify": 2})]:
        segfuse.save(path, local, file, output=name, **options)
        assert remote.job.download(name, **options) == path.read_bytes(), name
    segfuse.save(path, remote, output="labels.tif")
    assert path.read_bytes() == remote.job.download("labels.tif")
    with pytest.raises(segfuse.InputError, match="simplify"):
        remote.job.download("labels.tif", simplify=2)


def test_a_segmentation(service, file):
    with Client(str(service.client.base_url)) as client:
        check_same(client.segment(file), segfuse.segment(file), file)


def test_a_refined_mask_lies_where_the_image_does(api, file):
    path = api.submit(file.read_bytes(), headers=WAIT)["links"]["self"]
    answer = api.post(f"{path}/refined.tif", content=npy(np.eye(6, 8, dtype=bool)))
    refined = read_coarse_mask(answer.raise_for_status().content, "", None, segfuse.Limits())
    assert refined.geometry.to_json() == segfuse.segment(file).geometry.to_json()


def test_a_fusion_of_placed_maps_needs_no_image(service, tmp_path):
    diagonals = np.indices((48, 64), np.uint8).sum(axis=0, dtype=np.uint8)
    maps = [geotiff(tmp_path / f"{step}.tif", diagonals // step) for step in (30, 31, 33)]
    local = segfuse.fuse(maps, kind="classes")
    with Client(str(service.client.base_url)) as client:
        job = client.fuse(maps, kind="classes").job
        for name in ("labels.tif", "probabilities.tif", "regions.gpkg", "regions.geojson"):
            segfuse.save(tmp_path / name, local)
            assert job.download(name) == (tmp_path / name).read_bytes(), name
    with rasterio.open(tmp_path / "probabilities.tif") as placed:
        assert (placed.crs, placed.transform) == (*UTM.values(),)


def test_a_fusion(service, file):
    maps = [np.indices((48, 64)).sum(axis=0) // step for step in (30, 31, 33)]
    options = {"image": file, "names": ["a", "b", "c"]}
    with Client(str(service.client.base_url)) as client:
        check_same(client.fuse(maps, **options), segfuse.fuse(maps, **options), file)
