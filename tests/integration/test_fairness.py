"""One key's flood or full share costs another key nothing."""

import socket
import time
from contextlib import ExitStack

import numpy as np
import pytest

from segfuse.io import encode_png
from segfuse_shared.attempts import Attempt
from segfuse_shared.jobs import Queue
from segfuse_shared.store import Store
from tests.cluster import bearer, photo_of_width, problem, until

FLOOD, OTHER = bearer("flood"), bearer("other")


@pytest.fixture(autouse=True)
def two_keys(cluster):
    cluster.settings["api_keys"] = "flood,other"


def until_refused(api, image, key):
    jobs = []
    while (answer := api.send_image(image, key)).status_code == 202:
        jobs.append(answer.json())
    return jobs, answer


def test_behind_a_flood_that_fills_its_queue_another_key_is_next(cluster, api_with, small_photo):
    api = api_with(max_queued=20)
    flood, refused = until_refused(api, small_photo, FLOOD)
    assert (len(flood), "your share of the queue" in problem(refused, 429)) == (20, True)
    assert api.get("/readyz").status_code == 200
    others = [api.submit(small_photo, headers=OTHER) for _ in range(2)]

    worker = cluster.worker(queue="light")
    api.headers.update(FLOOD)
    api.ended(flood[-1])
    order = [event["job_id"] for event in worker.events("job started")]
    expected = [flood[0], others[0], flood[1], others[1], *flood[2:]]
    assert order == [job["id"] for job in expected]


def test_retry_after_follows_the_pace_of_the_queue(cluster, api_with, small_photo):
    api, store = api_with(max_queued=1), Store(cluster.parsed_settings())
    api.submit(small_photo, headers=OTHER)
    (job,), refused = until_refused(api, small_photo, FLOOD)
    assert refused.headers["Retry-After"] in ("1", "2", "3")

    cluster.redis.hset("segfuse:turn:light", "pace", 40e6)
    assert api.send_image(small_photo, FLOOD).headers["Retry-After"] == "80"
    Attempt.claim(store, Queue.LIGHT, "worker/task")
    assert 30 < int(api.send_image(small_photo, FLOOD).headers["Retry-After"]) < 40

    cluster.redis.hset("segfuse:turn:light", "at", 0)  # and then no worker for ten minutes
    cluster.redis.hset(f"segfuse:job:{job['id']}", "created_at", int((time.time() - 600) * 1e6))
    assert 600 <= int(api.send_image(small_photo, FLOOD).headers["Retry-After"]) < 660


@pytest.mark.parametrize("space", ["blobs", "memory", "memory with blobs"])
def test_a_key_fills_only_its_share_of_the_store(cluster, api_with, photo, space):
    if space == "memory with blobs":
        cluster.settings["blob_url"] = None
    api = api_with(max_stored="12MB" if space == "blobs" else None, retention=1000)
    if space != "blobs":
        cluster.redis.config_set("maxmemory", "8mb" if space == "memory" else "14mb")
    flood, refused = until_refused(api, photo.read_bytes(), FLOOD)
    assert "your share of the store" in problem(refused, 429)
    assert api.get("/readyz").status_code == 200
    assert len(until_refused(api, photo.read_bytes(), OTHER)[0]) >= 0.7 * len(flood) > 2


def test_a_full_share_is_free_again_when_a_job_expires_or_is_deleted(api_with):
    api, image = api_with(max_stored="3MB", retention=1000), photo_of_width(1500)
    api.headers.update(FLOOD)
    jobs = []
    while (answer := api.send_image(image, working_size=16)).status_code == 202:
        jobs.append(api.post(answer.json()["links"]["cancel"]).json())
    assert 900 < int(answer.headers["Retry-After"]) <= 1000
    api.delete(jobs[0]["links"]["self"])
    assert api.send_image(image, working_size=16).status_code == 202


def test_a_key_holds_only_its_share_of_the_apis_threads(cluster, small_photo):
    api = cluster.api(max_waiters=8, max_transfers=8)
    flood, other = (api.submit(small_photo, headers=key) for key in (FLOOD, OTHER))
    head = "POST /v1/segmentations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    with ExitStack() as clients:

        def follow(job, key):
            stream = api.stream("GET", job["links"]["events"], headers=key)
            return clients.enter_context(stream).status_code

        assert [follow(flood, FLOOD) for _ in range(8)] == [200] * 4 + [503] * 4
        assert follow(other, OTHER) == 200
        for _ in range(8):
            slow = clients.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
            slow.sendall(f"{head}Authorization: Bearer flood\r\n\r\n".encode())
        until(lambda: api.send_image(b"", FLOOD).status_code == 503)
        assert api.send_image(small_photo, OTHER).status_code == 202


def test_jobs_are_priced_by_their_detail(api_with):
    api, random = api_with(), np.random.default_rng(0)
    api.headers.update(OTHER)

    def queue_of(cell):
        labels = random.integers(1, 200, (1000 // cell,) * 2).repeat(cell, 0).repeat(cell, 1)
        files = {field: encode_png(labels) for field in ("labels", "truths")}
        return api.post("/v1/evaluations", files=files).json()["queue"]

    assert (queue_of(100), queue_of(4)) == ("light", "heavy")
