"""Outputs too costly for the API: a worker draws each once, and the same GET returns it."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import segfuse
from segfuse.image import Picture
from segfuse.io.label_writers import encode_tiff
from segfuse.outputs import SEGMENTATION_OUTPUTS
from segfuse_shared.attempts import Attempt
from segfuse_shared.drawings import KEPT
from segfuse_shared.files import Files
from segfuse_shared.jobs import Queue
from segfuse_shared.store import Store
from tests.cluster import WAIT, Cluster, photo_of_width, problem, until


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("drawings"), lease=2) as cluster:
        cluster.client, cluster.pool = cluster.api(), cluster.worker(queue="light")
        yield cluster


@pytest.fixture(scope="module")
def speckled():
    """A small file whose result has thousands of regions."""
    rgb = segfuse.read_image(photo_of_width(330))
    alpha = (np.random.default_rng(0).random(rgb.shape[:2]) < 0.4) * np.uint8(255)
    file = io.BytesIO()
    Image.fromarray(np.dstack([rgb, alpha])).save(file, "PNG")
    return file.getvalue()


def drawn(cluster):
    return len(cluster.pool.events("job started", kind="drawing"))


def test_a_costly_output_is_drawn_once_and_a_cheap_one_by_the_api(drawing, speckled):
    api, before = drawing.client, drawn(drawing)
    job = api.submit(speckled, headers=WAIT)
    image = segfuse.read_image(speckled)
    expected = segfuse.segment(image)
    np.testing.assert_array_equal(api.labels(job), expected.labels)
    assert drawn(drawing) == before

    with ThreadPoolExecutor(4) as clients:
        answers = list(clients.map(api.get, [job["links"]["regions.geojson"]] * 6))
    output = SEGMENTATION_OUTPUTS["regions.geojson"]
    assert {answer.content for answer in answers} == {output.render(expected, Picture.of(image))}
    assert answers[0].headers["Content-Type"].startswith(output.media_type)
    assert drawn(drawing) == before + 1

    (started, *_) = reversed(drawing.pool.events("job started", kind="drawing"))
    assert api.get(f"/v1/jobs/{started['job_id']}").status_code == 404
    assert api.get("/v1/jobs").json()["jobs"][0] == job


def test_an_etag_spares_the_download_and_the_drawing(drawing, speckled):
    api = drawing.client
    job, other = (api.submit(speckled, headers=WAIT) for _ in range(2))
    links = [job["links"][name] for name in ("labels.png", "coco.json", "preview.png")]
    links += [links[0] + "?level=0", other["links"]["labels.png"], job["links"]["members.npz"]]
    tags = [api.get(link).headers["ETag"] for link in links]
    assert len(set(tags)) == len(tags)
    for link, tag in zip(links, tags, strict=True):
        answer = api.get(link, headers={"If-None-Match": tag})
        assert (answer.status_code, answer.content, answer.headers["ETag"]) == (304, b"", tag)
    assert api.get(links[0], headers={"If-None-Match": tags[1]}).status_code == 200
    api.delete(job["links"]["self"])
    assert api.get(links[0], headers={"If-None-Match": tags[0]}).status_code == 404


def test_an_output_that_cannot_be_drawn_is_explained(drawing):
    negative = np.full((1800, 1800), -1, np.int32)
    negative[:900] = 5
    files = [("maps", encode_tiff(negative))] * 2
    job = drawing.client.post("/v1/fusions", files=files, data={"criterion": "vote"}).json()
    link, before = drawing.client.ended(job)["links"]["labels.png"], drawn(drawing)
    assert "write TIFF or .npy" in problem(drawing.client.get(link), 422)
    assert drawn(drawing) == before + 1


def test_a_kept_array_is_small_and_what_was_drawn_from_an_upload_is_kept_briefly(drawing):
    api, store = drawing.client, Store(drawing.parsed_settings())
    job = api.submit(photo_of_width(2400), headers=WAIT)

    def last_drawing():
        return store.get(drawing.pool.events("job started", kind="drawing")[-1]["job_id"])

    labels, kept = api.labels(job), last_drawing()
    expected = segfuse.read_labels(api.get(job["links"]["labels.tif"]).content)
    np.testing.assert_array_equal(labels, expected)
    assert 20 * len(Files(store, kept)[KEPT]) < labels.nbytes < kept.result["size"]
    assert kept.expires_at == store.get(job["id"]).expires_at

    mask = encode_tiff((labels[::16, ::16] == 1).astype(np.uint8))
    api.post(job["links"]["refined"], content=mask).raise_for_status()
    refined = last_drawing()
    assert (refined.expires_at - refined.ended_at).total_seconds() == pytest.approx(600)


def test_kept_outputs_give_way_to_new_work(drawing, speckled):
    for earlier in drawing.client.get("/v1/jobs").json()["jobs"]:
        drawing.client.delete(earlier["links"]["self"])
    job = drawing.client.submit(speckled, headers=WAIT)
    kept = drawing.client.get(job["links"]["regions.json"]).content
    full = int(drawing.client.metric("segfuse_blob_bytes"))
    need = len(speckled) + int(drawing.redis.hget(f"segfuse:job:{job['id']}", "blob_reserve"))
    api = drawing.api(max_stored=full + need - 1)
    until(lambda: api.send_image(speckled).status_code == 202, 10)
    before = drawn(drawing)
    assert drawing.client.get(job["links"]["regions.json"]).content == kept
    assert drawn(drawing) == before + 1


def test_without_a_worker_the_answer_is_503_and_the_drawing_waits_its_own_turn(
    cluster, api_with, small_photo
):
    api, store = api_with(max_wait=1), Store(cluster.parsed_settings())
    backlog = [api.submit(small_photo) for _ in range(5)]
    large = api.submit(photo_of_width(1800))
    answer = api.get(large["links"]["preview.png"])
    assert "waits for a worker" in problem(answer, 503)
    assert answer.headers["Retry-After"] == "1"
    first, second = (Attempt.claim(store, Queue.LIGHT, "worker/task") for _ in range(2))
    assert (first.job.id, second.job.kind) == (backlog[0]["id"], "drawing")

    api.delete(large["links"]["self"])
    assert not second.renew(None, {})
    assert not cluster.redis.keys(f"*{second.job.id}*")
