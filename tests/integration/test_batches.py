"""The ways to save requests and jobs: a batch of images, and an answer that is the output."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse.io import encode_png
from segfuse_client import Client, InputError, NotFoundError
from segfuse_shared.attempts import Attempt
from segfuse_shared.jobs import Failure, Queue
from segfuse_shared.store import Store
from tests.cluster import WAIT, photo_of_width, problem

PHOTOS = [photo_of_width(width) for width in range(60, 120, 5)]


@pytest.fixture
def client(api):
    with Client(str(api.base_url), trust_env=False) as client:
        yield client


def send_batch(api, photos, **options):
    files = [("images", (f"{number}.jpg", photo)) for number, photo in enumerate(photos)]
    return api.post("/v1/batches", files=files, data=options, headers=WAIT)


@pytest.mark.parametrize("options", [{"regions": 5, "views": 2}, {"method": "fastcon"}])
def test_the_small_images_of_a_list_share_jobs_and_get_the_librarys_results(client, options):
    photos = PHOTOS[:7]
    results = list(client.map(photos, concurrency=1, **options))
    assert [result.job.state.kind for result in results] == ["batch"] * 6 + ["segmentation"]
    for photo, result in zip(photos, results, strict=True):
        wanted = segfuse.segment(photo, **options)
        assert_array_equal(result.labels, wanted.labels, strict=True)
        np.testing.assert_allclose(result.boundaries, wanted.boundaries, atol=0.51 / 255)
        assert (result.energy, list(result.weights)) == (wanted.energy, list(wanted.weights))
        for member, own in zip(result.members, wanted.members, strict=True):
            assert member.name == own.name
            assert_array_equal(member.labels, own.labels, strict=True)
        assert (result.hierarchy is None) == (wanted.hierarchy is None)
        if wanted.hierarchy:
            assert_array_equal(result.cut(level=0.1), wanted.cut(level=0.1))
    with pytest.raises(NotFoundError):
        results[0].job.refresh()


def test_only_the_bad_image_of_a_batch_fails(client):
    photos = [*PHOTOS[:4], b"no image", PHOTOS[5], "missing.jpg", *PHOTOS[7:]]
    outcomes = list(client.map(photos, concurrency=2, return_errors=True))
    widths = [each.labels.shape[1] if hasattr(each, "job") else type(each) for each in outcomes]
    assert widths == [60, 65, 70, 75, InputError, 85, InputError, 95, 100, 105, 110, 115]
    with pytest.raises(NotFoundError, match="keep=True"):
        outcomes[0].select(include=[(9, 9)])

    results = client.map(photos, concurrency=2)
    assert [next(results).labels.shape[1] for _ in range(4)] == widths[:4]
    with pytest.raises(InputError):
        next(results)


def test_after_a_batch_that_is_too_large_each_image_gets_a_job(client):
    short_but_large = encode_png(np.zeros((2000, 2100), np.uint8))
    results = client.map([short_but_large] * 2 + PHOTOS[:2], concurrency=1)
    assert [result.job.state.kind for result in results] == ["segmentation"] * 4


def test_photos_that_are_heavy_together_go_in_smaller_batches(client):
    photo = encode_png(np.zeros((480, 640), np.uint8))
    results = list(client.map([photo] * 16, concurrency=1))
    assert [len(result.job.state.inputs) for result in results] == [4] * 16


def test_jobs_that_are_kept_are_not_shared(client):
    results = client.map(PHOTOS[:4], concurrency=1, keep=True)
    assert len({result.job.id for result in results}) == 4


def test_a_batch_tells_of_each_image_and_has_one_file(api):
    job = send_batch(api, PHOTOS[:2], regions=9000).raise_for_status().json()
    assert [image["width"] for image in job["result"]["images"]] == [60, 65]
    assert "not 9,000" in job["result"]["images"][1]["warning"]
    archive = np.load(io.BytesIO(api.get(job["links"]["segmentations.npz"]).content))
    assert archive.files == ["index", "lengths", "labels", "heights"]
    assert "segmentations.npz" in problem(api.get(job["links"]["self"] + "/labels.png"), 404)


def test_a_batch_that_is_bad_or_too_large_makes_no_job(api):
    assert "1.jpg" in problem(send_batch(api, [PHOTOS[0], b"no image"]), 422)
    assert "job of its own" in problem(send_batch(api, PHOTOS[:2], working_size="full"), 422)
    assert "a job for each" in problem(send_batch(api, [photo_of_width(481)] * 4, views=8), 413)
    assert "32 images" in problem(send_batch(api, [encode_png(np.eye(2, dtype=int))] * 33), 413)
    header_alone = encode_png(np.zeros((3000, 3000), np.uint8))[:1000]
    assert "a job for each" in problem(send_batch(api, [header_alone]), 413)


def test_the_answer_may_be_an_output(api):
    answer = api.send_image(PHOTOS[0], output="labels.png", regions=4)
    assert answer.content == api.get(answer.headers["Location"] + "/labels.png").content
    assert segfuse.read_labels(answer.content).max() == 4

    maps = [("maps", encode_png(np.eye(4, dtype=np.uint8)))] * 2
    answer = api.post("/v1/fusions", files=maps, data={"output": "labels.npy"})
    assert_array_equal(np.load(io.BytesIO(answer.content)), np.eye(4))
    assert "labels.png" in problem(api.send_image(PHOTOS[0], output="label.png"), 422)


def test_an_output_that_is_missing_is_an_error_that_tells_why_and_where_the_job_is(
    cluster, api_with
):
    api = api_with()
    headers = {"Prefer": "wait=0", "Idempotency-Key": "same"}
    answer = api.send_image(PHOTOS[0], headers, output="labels.png")
    assert "queued" in problem(answer, 409)
    assert api.get(answer.headers["Location"]).json()["status"] == "queued"

    attempt = Attempt.claim(Store(cluster.parsed_settings()), Queue.LIGHT, "test")
    attempt.fail(Failure(code="memory", message="out of memory"))
    assert "out of memory" in problem(api.send_image(PHOTOS[0], headers, output="labels.png"), 409)
