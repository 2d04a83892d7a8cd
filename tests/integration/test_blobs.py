"""Uploads and results in each kind of blob store, and what is left of them afterwards."""

import io
import signal
import sys

import numpy as np
import pytest
from PIL import Image

import segfuse
from segfuse.outputs import overlay
from segfuse_shared import cleanup
from tests.cluster import SEGFUSE, WAIT, Api, Cluster, S3Server, photo_of_width, problem, until
from tests.small_disks import fill_disk, on_small_disk

QUICK = {"lease": 2, "blob_timeout": 1, "erase_interval": 0.5, "orphan_interval": 0.5}


def noisy_png(side, seed=0):
    """A file that does not compress, so that any stretch of it can be searched for."""
    file = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (side, side, 3), np.uint8)
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


@pytest.fixture(scope="module", params=["folder", "s3", "redis"])
def started(request, tmp_path_factory):
    if request.param == "s3":
        request.getfixturevalue("minio")
    with Cluster(tmp_path_factory.mktemp(request.param), request.param, **QUICK) as cluster:
        cluster.client, cluster.pool = cluster.api(), cluster.worker(queue="light")
        cluster.kind = request.param
        yield cluster


@pytest.fixture
def running(started):
    """Each test finds it without jobs."""
    yield started
    for job in started.client.get("/v1/jobs").json()["jobs"]:
        started.client.delete(job["links"]["self"])
    until(lambda: not started.stored_blobs(), 15)


def outside_redis(test):
    return pytest.mark.parametrize("started", ["folder", "s3"], indirect=True)(test)


def blobs_of(cluster, job):
    return [path for path in cluster.stored_blobs() if job["id"] in path]


def in_files(cluster, data):
    """Whether Redis's files hold the data. None if a rewrite has taken one away meanwhile."""
    try:
        return any(data in path.read_bytes() for path in cluster.folder.glob("appendonlydir/*"))
    except FileNotFoundError:
        return None


def test_a_job_is_whole_until_it_is_deleted_and_then_nothing_is_left(running):
    api, png = running.client, noisy_png(1100)  # several chunks, and an overlay that is kept
    running.redis.config_set("rdbcompression", "no")
    files = {"image": ("private-name.png", png)}
    job = api.post("/v1/segmentations", files=files, headers=WAIT).json()
    image = segfuse.read_image(png)
    expected = segfuse.segment(image)
    np.testing.assert_array_equal(api.labels(job), expected.labels)
    drawn = segfuse.read_image(api.get(job["links"]["overlay.png"]).content)
    np.testing.assert_array_equal(drawn, overlay(image, expected.labels))
    assert running.pool.events("job started", kind="drawing")
    assert until(lambda: in_files(running, b"private-name"))
    held = sum(map(running.redis.memory_usage, running.redis.keys("segfuse:job:*")))
    assert (held > len(png)) == (running.kind == "redis")

    again = api.post(job["links"]["fuse"], params={"regions": 5}).json()
    api.delete(job["links"]["self"])
    until(lambda: not blobs_of(running, job), 15)
    np.testing.assert_array_equal(api.labels(again), expected.cut(regions=5))

    api.delete(again["links"]["self"])
    until(lambda: not running.stored_blobs(), 15)
    assert not running.redis.keys("segfuse:job:*")
    for trace in (b"private-name", png[5000:5040]):
        until(lambda trace=trace: in_files(running, trace) is False, 15)
    assert api.metric("segfuse_blob_bytes") == api.metric("segfuse_redis_reserved_bytes") == 0


def test_an_expired_job_leaves_nothing(running, small_photo):
    api = running.client
    job = api.post("/v1/fusions", files=[("maps", ("brief.png", noisy_png(1)))] * 2).json()
    api.ended(job)
    running.redis.pexpire(f"segfuse:job:{job['id']}", 1)
    running.redis.zadd("segfuse:ended", {f"anonymous:{job['id']}": 0})
    until(lambda: not running.stored_blobs() and not running.redis.keys("segfuse:job:*"), 15)
    until(lambda: in_files(running, b"brief.png") is False, 15)


@outside_redis
def test_orphans_are_swept_but_not_jobs_or_the_files_of_others(running, small_photo):
    api = running.client
    job = api.ended(api.submit(small_photo, method="fastcon"))  # to which no selector is added
    own = set(running.stored_blobs())
    root = min(own).partition("/")[0]
    others = {f"another-service/{'0' * 32}/inputs/0", "notes.txt"}
    orphans = {f"{root}/{'0' * 32}/inputs/0", f"{root}/{job['id']}/lost-attempt/labels"}
    if not running.s3:
        orphans.add(f"{root}/{'1' * 32}/inputs/0#1")  # as a write that was cut short leaves it
    for path in others | orphans:
        if running.s3:
            running.s3.bucket("blobs").put(path, b"data")
        else:
            (running.blobs / path).parent.mkdir(parents=True, exist_ok=True)
            (running.blobs / path).write_bytes(b"data")

    until(lambda: not orphans & running.stored_blobs().keys(), 15)
    assert running.stored_blobs().keys() == own | others
    for path in others:
        running.s3.bucket("blobs").delete(path) if running.s3 else (running.blobs / path).unlink()


@outside_redis
def test_while_the_store_is_away_new_jobs_are_refused_and_accepted_ones_wait(running, small_photo):
    api, moved = running.client, running.folder / "moved"
    doomed = api.ended(api.submit(small_photo))
    running.pool.signal_all(signal.SIGSTOP)
    job = api.submit(small_photo)
    running.s3.process.kill() if running.s3 else running.blobs.rename(moved)
    running.pool.signal_all(signal.SIGCONT)

    cause = "does not answer" if running.s3 else "folder is missing"
    for answer in (api.send_image(small_photo), api.get(doomed["links"]["labels.png"])):
        assert cause in problem(answer, 503)
        assert answer.headers["Retry-After"] == "2"
    assert cause in problem(api.get("/readyz"), 503)
    assert api.delete(doomed["links"]["self"]).status_code == 204
    until(lambda: api.job(job)["status"] == "running")

    running.s3.process.start() if running.s3 else moved.rename(running.blobs)
    until(lambda: api.get("/readyz").is_success)
    expected = segfuse.segment(segfuse.read_image(small_photo)).labels
    np.testing.assert_array_equal(api.labels(job), expected)
    api.delete(job["links"]["self"])
    until(lambda: not running.stored_blobs(), 15)


@pytest.mark.parametrize("started", ["s3"], indirect=True)
def test_a_slow_store_is_named_and_what_it_takes_late_is_removed(running, small_photo):
    api = running.client
    running.s3.process.signal_all(signal.SIGSTOP)
    try:
        assert "too slow" in problem(api.send_image(small_photo), 503)
        assert "too slow" in problem(api.get("/readyz"), 503)
    finally:
        running.s3.process.signal_all(signal.SIGCONT)
    until(lambda: api.get("/readyz").is_success)
    until(lambda: not running.redis.exists("segfuse:uploading") and not running.stored_blobs(), 15)


def test_a_full_bucket_is_named(cluster, minio, small_photo):
    server = S3Server(cluster, on_small_disk(cluster.folder / "s3", 256))
    api = cluster.api(blob_url="s3://blobs")
    filler = fill_disk(server.process.sees(cluster.folder / "s3"))
    assert "disk is full" in problem(api.send_image(photo_of_width(1500)), 503)
    assert "disk is full" in problem(api.get("/readyz"), 503)
    filler.unlink()
    until(lambda: api.send_image(small_photo).status_code == 202)


def test_a_full_temporary_folder_is_named(cluster, small_photo):
    (folder := cluster.folder / "tmp").mkdir()
    cluster.env["TMPDIR"] = str(folder)
    process = cluster.start([*on_small_disk(folder, 1), *SEGFUSE, "api", "--port=0"])
    api = Api(process.await_event("API listening")["url"])
    assert "temporary folder is full" in problem(api.send_image(noisy_png(700)), 503)
    assert api.send_image(small_photo).status_code == 202


def test_a_job_outlasts_any_absence_of_the_store(cluster, api_with, small_photo):
    script = (
        "from segfuse_shared import store; store.PATIENCE_SECONDS = 0.1; "
        "from segfuse_cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "worker", "--processes=1", "--queue=light"]
    api, worker = api_with(), cluster.start(command, max_attempts=1)
    worker.await_event("worker started")
    worker.signal_all(signal.SIGSTOP)
    jobs = [api.submit(small_photo) for _ in range(2)]
    moved = cluster.blobs.rename(cluster.folder / "moved")
    cluster.blobs.mkdir()  # as a volume that is not mounted leaves it
    worker.signal_all(signal.SIGCONT)
    for answer in (api.get("/readyz"), api.send_image(small_photo)):
        assert "folder is missing" in problem(answer, 503)
    until(lambda: len(worker.events("job put off")) >= 4)
    moved.rename(cluster.blobs)

    assert [api.ended(job)["status"] for job in jobs] == ["succeeded"] * 2
    put_off = [event["job_id"] for event in worker.events("job put off")]
    assert put_off[:4] == [job["id"] for job in jobs] * 2  # neither holds up the other


def test_a_blob_that_is_lost_fails_its_job_with_the_cause(running, small_photo):
    api = running.client
    running.pool.signal_all(signal.SIGSTOP)
    job = api.submit(small_photo)
    for path in blobs_of(running, job):
        running.s3.bucket("blobs").delete(path) if running.s3 else (running.blobs / path).unlink()
    running.redis.delete(f"segfuse:job:{job['id']}:inputs")
    running.pool.signal_all(signal.SIGCONT)
    assert "SEGFUSE_BLOB_URL" in api.ended(job)["error"]["message"]


@pytest.mark.parametrize("blob_url", ["folder", None])
def test_the_files_of_a_request_that_dies_are_removed(cluster, api_with, small_photo, blob_url):
    cluster.settings |= {"blob_timeout": 0.01} | ({} if blob_url else {"blob_url": None})
    api = api_with()
    store = api._transport.app.extensions["segfuse"].store
    run = store.run

    def dying(script, *binary, **args):
        if script == "accept":
            raise SystemExit
        return run(script, *binary, **args)

    store.run = dying
    with pytest.raises(SystemExit):
        api.send_image(small_photo)

    def left():
        return [*cluster.stored_blobs(), *cluster.redis.keys("segfuse:job:*")]

    assert left()
    until(lambda: store.sweep() or cleanup.empty_trash(store) or not left(), 5)


def test_an_allowance_bounds_the_store(api_with, small_photo):
    api = api_with(max_stored="2.8MB")
    png = noisy_png(400)
    jobs = [api.submit(png) for _ in range(2)]
    for answer in (api.send_image(png), api.get("/readyz")):
        assert "SEGFUSE_MAX_STORED" in problem(answer, 503)
    assert "SEGFUSE_MAX_STORED" in problem(api.send_image(noisy_png(900)), 413)
    api.delete(jobs[0]["links"]["self"])
    assert api.send_image(png).status_code == 202
