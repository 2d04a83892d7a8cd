"""A scene over HTTP: the library's labels and files, whatever befalls the workers."""

import io
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
from PIL import Image
from redis import RedisError

import segfuse
from segfuse.outputs import SCENE_OUTPUTS
from segfuse_client import Client
from segfuse_shared.attempts import Attempt
from segfuse_shared.jobs import Queue
from segfuse_shared.pieces import PIECE_BYTES
from segfuse_shared.store import LostBlobError, Store
from segfuse_worker import scenes
from segfuse_worker.lease import Lease
from segfuse_worker.rounds import take_step
from tests.cluster import PHOTO, WAIT, Cluster, problem, until
from tests.command import run_command
from tests.files import npy
from tests.rasters import UTM, geotiff

FULL = {"working_size": "full", "tile_size": 128}
RETRIED = 'segfuse_jobs_retried_total{reason="lease_expired"}'
TILES, BLOCKS = 3 * 4, 3 * 4 + 4 + 1


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Four bands of 16 bits, with a corner that has no data."""
    rgb = segfuse.read_image(PHOTO).astype(np.uint16) * 7 + 1
    bands = np.dstack([rgb, rgb[..., 0] + rgb[..., 1]])
    bands[:140, :150] = 0
    folder = tmp_path_factory.mktemp("scene")
    return geotiff(folder / "a.tif", bands, nodata=0, tiled=True, photometric="minisblack")


@pytest.fixture(scope="module")
def local(file):
    return segfuse.segment(file, **FULL)


@pytest.fixture(scope="module")
def client(api):
    with Client(str(api.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def remote(client, file):
    return client.segment(file, **FULL)


def labels_of(api, job):
    job = api.ended(job)
    assert job["status"] == "succeeded", job
    return segfuse.read_labels(api.get(job["links"]["labels.tif"]).raise_for_status().content)


def test_each_file_is_the_librarys(remote, local, tmp_path):
    assert (remote.shape, remote.region_count) == (local.shape, local.region_count)
    assert remote.geometry.crs == UTM["crs"]
    assert remote.job.state.tasks == {"done": TILES, "total": TILES}
    cuts = {"regions": 7}, {"level": 0.3, "min_area": 200, "simplify": 2}
    for name, cut in [*((name, {}) for name in SCENE_OUTPUTS), *(("a.gpkg", cut) for cut in cuts)]:
        remote.save(ours := tmp_path / "remote" / name, **cut)
        segfuse.save(theirs := tmp_path / name, local, **cut)
        assert ours.read_bytes() == theirs.read_bytes(), (name, cut)
    with rasterio.open(tmp_path / "remote" / "labels.tif") as labels:
        assert (labels.crs, labels.transform, labels.nodata) == (*UTM.values(), 0)
    assert pyogrio.read_info(tmp_path / "remote" / "regions.gpkg")["crs"] == UTM["crs"]


def test_it_offers_only_what_suits_any_size(api, remote):
    links = remote.job.state.links
    assert links.keys() == {"self", "events", "preview.png", "overview.png", *SCENE_OUTPUTS}
    for name in ("labels.npy", "hierarchy.json", "members.npz", "mask.png?include=1,1"):
        assert "scene" in problem(api.get(f"{links['self']}/{name}"), 404)
    assert "scene" in problem(api.post(f"{links['self']}/fuse"), 404)
    listed = api.get("/v1/methods").json()["methods"]
    methods = {each["name"]: each["scene_options"] for each in listed}
    assert "tile_size" in methods.pop("hierarchy")["properties"]
    assert not any(methods.values())


def test_a_long_scene_is_stored_in_pieces_and_has_an_overview(service, api):
    """Its upload is past the limit for any other, and only its right half has values."""
    values = np.full((100, 2100, 5), np.nan)
    values[:, 1050:] = np.random.default_rng(0).normal(size=(100, 1050, 5))
    values[:, 1600:] += 40
    data, strict = npy(values), service.api(max_bytes=10**6)
    assert len(data) > PIECE_BYTES
    assert "SEGFUSE_MAX_BYTES" in problem(strict.send_image(data[: 2 * 10**6]), 413)
    job = api.ended(strict.submit(data, working_size="full", regions=2))
    strict.process.kill()
    expected = segfuse.segment(data, working_size="full", regions=2).labels
    np.testing.assert_array_equal(labels_of(api, job), expected)

    assert job["result"]["overview"] == {"width": 1050, "height": 50}
    plain, outlined = (
        np.asarray(Image.open(io.BytesIO(api.get(job["links"][name]).content)))
        for name in ("preview.png", "overview.png")
    )
    assert (plain[..., 3] > 0).tolist() == (expected[::2, ::2] > 0).tolist()
    changed = np.flatnonzero((plain != outlined)[:, 540:].any(axis=(0, 2))) + 540
    assert 795 < changed.min() <= 800 <= changed.max() < 805


def test_a_scene_past_a_limit_makes_no_job(api_with, api, file):
    data = file.read_bytes()
    for setting, value in {"max_scene_pixels": 100_000, "max_scene_bytes": 1000}.items():
        detail = problem(api_with(**{setting: value}).send_image(data, **FULL), 413)
        assert f"SEGFUSE_{setting.upper()}" in detail
    boundless, length = api_with(max_scene_bytes=2**60), {"Content-Length": str(2**59)}
    assert "disk" in problem(boundless.send_image(data, length, **FULL), 503)
    assert "cut short" in problem(api.send_image(data[:-5000], **FULL), 422)
    assert "hierarchy" in problem(api.send_image(data, method="nmf", working_size="full"), 422)

    vast = geotiff(file.with_name("vast.tif"), np.ones((1, 1), np.uint8))
    profile = {"width": 99_000, "height": 99_000, "count": 1, "dtype": "uint8", **UTM}
    blocks = {"tiled": True, "blockxsize": 1024, "blockysize": 1024, "sparse_ok": True}
    rasterio.open(vast, "w", "GTiff", **profile, **blocks).close()
    idle = api_with()
    assert "tile_size" in problem(idle.send_image(vast.read_bytes(), **FULL), 413)
    assert idle.submit(vast.read_bytes(), working_size="full")["pixels"] == 99_000**2


@pytest.mark.parametrize("error", [RedisError, LostBlobError])
def test_a_failure_of_the_store_is_not_blamed_on_the_scene(cluster, api_with, file, error):
    def failing(*asked):
        raise error

    api_with().submit(file.read_bytes(), **FULL)
    store = Store(cluster.parsed_settings())
    store.input = failing
    with pytest.raises(error):
        take_step(Lease(Attempt.claim(store, Queue.SCENE, "test/1")), scenes.segment, 1)


def kill_amid_a_task(cluster, worker, done):
    """Once it has done so many tasks. It is frozen first, to be sure that it holds a task."""

    def is_frozen_with_a_task():
        if len(worker.events("task done")) < done:
            return False
        worker.signal_all(signal.SIGSTOP)
        time.sleep(0.05)  # for Redis to answer what it has sent
        return cluster.redis.zcard("segfuse:running") or worker.signal_all(signal.SIGCONT)

    until(is_frozen_with_a_task)
    worker.kill()


def test_a_worker_that_is_killed_twice_costs_two_tasks(tmp_path, minio, file, local):
    """Its three lives share nothing but Redis and a bucket."""
    with Cluster(tmp_path, "s3", lease=2) as cluster:
        api, worker = cluster.api(), cluster.worker(queue="scene")
        job = api.submit(file.read_bytes(), **FULL)
        for lost in (1, 2):
            kill_amid_a_task(cluster, worker, 2 + len(worker.events("task done")))
            worker.start()
            until(lambda lost=lost: api.metric(RETRIED) == lost)
        np.testing.assert_array_equal(labels_of(api, job), local.labels)
        assert api.job(job)["attempts"] == 1
        assert len(worker.events("task started", stage="tiles")) <= BLOCKS + 1 + 2  # and linkage

        api.delete(job["links"]["self"])
        until(lambda: not cluster.stored_blobs())


def test_photos_pass_a_scene_and_cancel_stops_all_its_tiles(service, api, small_photo):
    noise = np.random.default_rng(0).integers(256, size=(2000, 2000), dtype=np.uint8)
    job = api.submit(npy(noise), **FULL)
    until(lambda: (now := api.job(job))["stage"] == "tiles" and now["tasks"]["done"])
    assert api.submit(small_photo, headers=WAIT)["status"] == "succeeded"
    assert "wait" in problem(api.get(f"{job['links']['self']}/preview.png"), 409)
    ended = api.post(job["links"]["cancel"]).json()
    assert (ended["status"], ended["tasks"]["total"]) == ("canceled", 16 * 16)
    assert 0 < ended["progress"] < 0.9
    assert api.metric('segfuse_queue_depth{queue="scene"}') == 0
    until(lambda: sum(job["id"] in path for path in service.stored_blobs()) == 1)  # the upload
    assert api.job(job) == ended


def test_a_worker_removes_the_temporary_files_of_a_process_that_was_killed(service):
    script = """
import tempfile, time
from segfuse_worker.scratch import scratch_folder
with scratch_folder():
    print(tempfile.mkdtemp(), flush=True)
    time.sleep(600)
"""
    living, killed = (service.start([sys.executable, "-c", script]) for _ in range(2))
    kept, left = (Path(until(each.log.read_text).strip()) for each in (living, killed))
    for folder in (kept, left):
        os.utime(folder.parent, (0, 0))
    killed.kill()
    until(lambda: not left.parent.exists())
    assert kept.exists()
    living.kill()


def test_the_command_writes_the_files_of_a_local_run(api, file, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asked = [str(file), "--working-size", "full", "--outputs", "labels.tif,regions.gpkg"]
    for more in (["-o", "local"], ["-o", "remote", "--server", str(api.base_url)]):
        assert run_command(capsys, monkeypatch, "segment", *asked, *more).status == 0
    for name in ("a.labels.tif", "a.regions.gpkg"):
        assert Path("remote", name).read_bytes() == Path("local", name).read_bytes()
