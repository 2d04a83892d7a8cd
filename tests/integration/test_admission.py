"""Who and what gets in, and how long it stays. No worker runs unless a test starts one."""

import io
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from segfuse.io import encode_png
from segfuse_shared.store import Store
from tests.cluster import WAIT, bearer, photo_of_width, problem, until


def job_keys(cluster):
    return cluster.redis.keys("segfuse:job:*") + cluster.redis.keys("segfuse:owner:*")


def test_a_key_sees_only_its_own_jobs(cluster, api_with, small_photo):
    api = api_with(api_keys="first-key,second-key")
    for headers in ({}, bearer("wrong"), bearer(""), {"Authorization": "Basic first-key"}):
        answer = api.send_image(small_photo, headers)
        assert (answer.status_code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    same_key = {"Idempotency-Key": "shared"}
    job = api.submit(small_photo, headers=bearer("first-key") | same_key)

    api.headers.update(bearer("second-key"))
    path = job["links"]["self"]
    for ending in ("", "/events", "/labels.png", "/preview.png", "/members/0.png", "/members.npz"):
        assert api.get(path + ending).status_code == 404
    assert api.post(path + "/cancel").status_code == api.post(path + "/fuse").status_code == 404
    assert api.delete(path).status_code == 404
    assert api.get("/v1/jobs").json()["jobs"] == []
    assert api.submit(small_photo, headers=same_key)["id"] != job["id"]

    assert api.get("/v1/jobs", headers=bearer("first-key")).json()["jobs"] == [job]
    assert not cluster.redis.keys("*first-key*")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"}, 202),
        ({"Host": "127.0.0.1:8000"}, 202),
        ({"Host": "[::1]:8000"}, 202),
        ({"Host": "Segfuse.Internal"}, 202),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_without_keys_other_sites_are_refused(api_with, small_photo, headers, status):
    api = api_with(allowed_hosts="segfuse.internal")
    assert api.send_image(small_photo, headers).status_code == status
    assert api.get("/livez", headers=headers).status_code == 200


def test_an_idempotency_key_replays_the_job_even_when_the_queue_is_full(api_with, small_photo):
    api, key = api_with(max_queued=1), {"Idempotency-Key": "order 1"}
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: api.send_image(small_photo, key), range(4)))
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert sum("Idempotent-Replayed" in answer.headers for answer in answers) == 3

    for other in (
        api.send_image(small_photo, key, seed=1),
        api.send_image(photo_of_width(60), key),
    ):
        assert other.status_code == 422
        assert "Idempotency-Key" in other.json()["detail"]

    full = api.send_image(small_photo)
    assert (full.status_code, full.headers["Retry-After"].isdecimal()) == (429, True)
    assert api.metric('segfuse_queue_depth{queue="light"}') == 1
    assert api.metric('segfuse_queue_age_seconds{queue="light"}') > 0


def test_near_the_memory_limit_new_jobs_wait_and_accepted_ones_finish(cluster, api_with, photo):
    cluster.settings["blob_url"] = None
    api = api_with()
    cluster.redis.config_set("maxmemory", "7mb")
    answers = [api.send_image(photo.read_bytes()) for _ in range(12)]
    accepted = [answer.json() for answer in answers if answer.status_code == 202]
    assert accepted
    assert (answers[-1].status_code, answers[-1].headers["Retry-After"]) == (503, "30")
    assert "memory is nearly full" in answers[-1].json()["detail"]
    assert api.send_image(photo_of_width(2048), working_size=2048).status_code == 413

    cluster.worker(queue="light")
    until(lambda: api.job(accepted[0])["started_at"])
    cluster.redis.config_set("maxmemory", 1)  # even a Redis that is quite full lets them end
    assert "memory is nearly full" in problem(api.get("/readyz"), 503)
    for job in accepted:
        api.labels(job)
        api.delete(job["links"]["self"])
    assert job_keys(cluster) == []
    cluster.redis.config_set("maxmemory", "7mb")
    assert api.send_image(photo.read_bytes()).status_code == 202


def test_limits_are_stated_and_make_no_job(cluster, api_with, photo, small_photo):
    api = api_with(max_bytes="20kB", max_pixels=9000, max_maps=3, max_job_pixels=10_000)

    def evaluation(side, truths):
        png = encode_png(np.ones((side, side), np.int32))
        return api.post("/v1/evaluations", files=[("labels", png)] + [("truths", png)] * truths)

    for answer, setting in [
        (api.send_image(photo.read_bytes()), "MAX_BYTES"),
        (api.send_image(bytes(2**20)), "MAX_BYTES"),
        (api.post("/v1/segmentations", files={"image": io.BytesIO(bytes(2**20))}), "MAX_BYTES"),
        (api.send_image(small_photo), "MAX_PIXELS"),
        (evaluation(8, 3), "MAX_MAPS"),
        (evaluation(8, 200), "MAX_MAPS"),
        (evaluation(80, 1), "MAX_JOB_PIXELS"),
    ]:
        assert answer.status_code == 413
        assert f"SEGFUSE_{setting}" in answer.json()["detail"]
    assert job_keys(cluster) == []


def test_an_upload_that_breaks_off_makes_no_job(cluster, small_photo):
    api = cluster.api()
    head = f"POST /v1/segmentations HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**6}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
        client.sendall(head.encode() + small_photo)
        client.shutdown(socket.SHUT_WR)
        assert client.recv(12) == b"HTTP/1.1 400"
    assert job_keys(cluster) == []


def test_only_ended_jobs_expire(cluster, api_with, small_photo):
    api = api_with(retention=0.3)
    waiting = api.submit(small_photo)
    kept = set(job_keys(cluster))
    ended = api.submit(small_photo, headers={"Idempotency-Key": "a"})
    assert api.post(ended["links"]["cancel"]).json()["expires_at"]

    until(lambda: api.get(ended["links"]["self"]).status_code == 404)
    Store(cluster.parsed_settings()).sweep()
    assert set(job_keys(cluster)) == kept
    assert cluster.redis.zcard("segfuse:owner:anonymous") == 1
    assert api.job(waiting)["expires_at"] is None


def test_delete_leaves_nothing_of_an_unfinished_job(cluster, api_with, small_photo):
    api = api_with()
    job = api.submit(small_photo, headers={"Idempotency-Key": "a"})
    assert api.get(job["links"]["self"] + "/labels.png").status_code == 409
    assert api.delete(job["links"]["self"]).status_code == 204
    assert job_keys(cluster) == []
    assert api.metric("segfuse_redis_reserved_bytes") == 0
    assert api.delete(job["links"]["self"]).status_code == 404


def test_the_list_is_paged_and_filtered(api_with, small_photo):
    api = api_with()
    ids = [api.submit(small_photo)["id"] for _ in range(7)][::-1]
    for job_id in ids[::2]:
        api.post(f"/v1/jobs/{job_id}/cancel")

    def pages(path):
        while path:
            page = api.get(path).json()
            yield [job["id"] for job in page["jobs"]]
            path = page["next"]

    assert list(pages("/v1/jobs?limit=3")) == [ids[:3], ids[3:6], ids[6:]]
    assert list(pages("/v1/jobs?limit=2&status=canceled")) == [ids[0:4:2], ids[4::2]]
    assert list(pages("/v1/jobs?kind=evaluation")) == [[]]


def test_waiting_and_slow_clients_leave_room_for_the_rest(cluster, small_photo):
    api = cluster.api(max_waiters=20, max_transfers=20)
    job = api.submit(small_photo)
    with ExitStack() as clients:
        streams = [
            clients.enter_context(api.stream("GET", job["links"]["events"])) for _ in range(30)
        ]
        assert [stream.status_code for stream in streams] == [200] * 20 + [503] * 10
        for _ in range(20):
            slow = clients.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
            slow.sendall(
                b"POST /v1/segmentations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
            )
        until(lambda: api.send_image(b"").status_code == 503)

        assert api.get("/livez").status_code == api.get("/readyz").status_code == 200
        assert api.job(job, WAIT)["status"] == "queued"  # no place to wait: the present state
        api.post(job["links"]["cancel"])
        assert '"status":"canceled"' in streams[0].read().decode()
    until(lambda: api.send_image(small_photo).status_code == 202)
    until(lambda: api.get(job["links"]["events"]).status_code == 200)
