"""Jobs that name their input in a listed folder or bucket, and reach nothing else."""

import os

import numpy as np
import pytest

import segfuse
from segfuse.io import encode_png
from tests.cluster import WAIT, Cluster, problem
from tests.maps import mosaic

ODD_NAME = "a b, 100%25 猫?#.jpg"


@pytest.fixture
def listed(tmp_path, small_photo):
    """A folder with a photo, beside one whose name starts alike."""
    for name in ("in", "in-private"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "photo.jpg").write_bytes(small_photo)
    return tmp_path / "in"


def name(api, url, **more):
    return api.post("/v1/segmentations", params={"image_url": url}, **more)


def test_they_are_off_by_default(api_with, listed):
    answer = name(api_with(), f"file://{listed}/photo.jpg")
    assert "SEGFUSE_INPUT_URLS" in problem(answer, 422)
    assert answer.json()["type"] == "urn:segfuse:options"


def test_nothing_outside_the_list_is_read(cluster, api_with, listed, small_photo):
    api, private = api_with(input_urls=f"file://{listed}/"), listed.with_name("in-private")
    (listed / "link.jpg").symlink_to(private / "photo.jpg")
    (listed / "door").symlink_to(private)
    (listed / "inner.jpg").symlink_to("photo.jpg")
    (listed / "folder").mkdir()
    os.mkfifo(listed / "pipe")
    for url, cause in [
        (f"file://{private}/photo.jpg", "may not read there"),
        (f"file://{private}/missing.jpg", "may not read there"),
        (f"file://{listed}/link.jpg", "may not read there"),
        (f"file://{listed}/door/photo.jpg", "may not read there"),
        (f"file://{listed}/../in-private/photo.jpg", "without '.', '..'"),
        (f"file://{listed}/%2e%2e/in-private/photo.jpg", "No such file"),
        (f"file://{listed}/photo.jpg\0", "control characters"),
        (f"file://{listed}/missing.jpg", "No such file"),
        (f"file://{listed}/folder", "not a file"),
        (f"file://{listed}/pipe", "not a file"),
        (f"file://localhost{listed}/photo.jpg", "give s3://"),
        (f"http://localhost{listed}/photo.jpg", "give s3://"),
        ("photo.jpg", "give s3://"),
    ]:
        assert cause in problem(name(api, url), 422), url
    assert not cluster.stored_blobs()
    assert name(api, f"file://{listed}/inner.jpg").status_code == 202

    (blob,) = cluster.stored_blobs()
    wide = api_with(input_urls=f"file://{cluster.folder}")
    assert "may not read there" in problem(name(wide, f"file://{cluster.blobs}/{blob}"), 422)


def test_a_named_file_has_the_limits_of_an_upload_and_cannot_be_one_too(api_with, listed):
    api, url = api_with(input_urls=str(listed), max_bytes="20kB"), f"file://{listed}/photo.jpg"
    (listed / "long.jpg").write_bytes(bytes(20_001))
    assert "SEGFUSE_MAX_BYTES" in problem(name(api, f"file://{listed}/long.jpg"), 413)
    many = api.post("/v1/fusions", files=[("maps_url", (None, url))] * 300)
    assert "SEGFUSE_MAX_BYTES" in problem(many, 413)
    assert "only one" in problem(name(api, url, content=b"image"), 422)
    assert "either image or image_url" in problem(name(api, url, files={"image": b"a"}), 422)
    assert "2 files" in problem(name(api, [url, url]), 422)


def test_a_named_file_gives_the_result_of_its_upload(minio, tmp_path, listed, small_photo):
    with Cluster(tmp_path, "s3", input_urls=f"s3://inputs/open,file://{listed}") as cluster:
        api, bucket = cluster.api(), cluster.s3.bucket("inputs")
        maps = [mosaic(np.random.default_rng(seed), (30, 40)) for seed in range(2)]
        for path in (f"open/{ODD_NAME}", "open-not/photo.jpg"):
            bucket.put(path, small_photo)
        bucket.put("open/1.png", encode_png(maps[1]))
        (listed / "0.png").write_bytes(encode_png(maps[0]))

        url, key = f"s3://inputs/open/{ODD_NAME}", {"Idempotency-Key": "once"}
        job = name(api, url, headers=key).json()
        assert job["inputs"] == [{"field": "image", "name": url, "size": len(small_photo)}]
        assert name(api, url, headers=key).json()["id"] == job["id"]
        bucket.delete(f"open/{ODD_NAME}")  # the job has its own copy
        cluster.worker(queue="light")
        expected = segfuse.segment(segfuse.read_image(small_photo)).labels
        np.testing.assert_array_equal(api.labels(job), expected)

        urls = [f"file://{listed}/0.png", "s3://inputs/open/1.png"]
        form = [("maps_url", (None, each)) for each in urls]
        fusion = api.post("/v1/fusions", files=form, data={"weights": "1,3"}, headers=WAIT).json()
        assert [each["name"] for each in fusion["result"]["inputs"]] == urls
        np.testing.assert_array_equal(api.labels(fusion), segfuse.fuse(maps, weights=[1, 3]).labels)

        for url, cause in [
            (f"s3://inputs/open/{ODD_NAME}", "no such file"),
            ("s3://inputs/open-not/photo.jpg", "may not read there"),
            ("s3://inputs/open/../open-not/photo.jpg", "without '.', '..'"),
            ("s3://inputs/open/%2E%2E/open-not/photo.jpg", "no such file"),
            (f"s3://blobs/{min(cluster.stored_blobs())}", "may not read there"),
        ]:
            assert cause in problem(name(api, url), 422), url
        cluster.s3.process.kill()
        assert "does not answer" in problem(name(api, urls[1]), 503)
