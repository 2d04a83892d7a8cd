"""An accepted job ends exactly once, with an undisturbed run's result or with a clear error."""

import io
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from segfuse_shared.broker import celery_queue
from segfuse_shared.jobs import Queue
from tests.cluster import PASSWORD, Cluster, process_table, until
from tests.slow_job import SLOW, slow_image, slow_labels

ENDED = 'segfuse_jobs_ended_total{kind="segmentation",status="succeeded"}'
ENDLESS = SLOW | {"soft_contours": True, "k_max": 32}


@pytest.fixture(scope="module")
def lasting(tmp_path_factory):
    """One API and one worker, which must come through every fault that spares them."""
    with Cluster(tmp_path_factory.mktemp("faults"), lease=2, heavy_cost=1000) as cluster:
        cluster.client = cluster.api()
        cluster.pool = cluster.worker(queue="light")
        yield cluster


def half_done(cluster, api):
    """A job that is running, with some of its ensemble in Redis."""
    job = api.submit(slow_image(), **SLOW)
    until(lambda: cluster.stored_parts(job) >= 2)
    return job


def pool_process(worker, job, attempt=1):
    return worker.await_event("job started", job_id=job["id"], attempt=attempt)["process"]


def assert_undisturbed(api, job):
    np.testing.assert_array_equal(api.labels(job), slow_labels())


def test_a_killed_pool_process(lasting):
    api = lasting.client
    job = half_done(lasting, api)
    os.kill(pool_process(lasting.pool, job), signal.SIGKILL)
    assert_undisturbed(api, job)
    assert api.job(job)["attempts"] == 2
    assert lasting.pool.await_event("reusing stored parts", job_id=job["id"])["parts"] >= 2


def test_a_killed_redis(lasting, small_photo):
    api = lasting.client
    before = api.metric(ENDED)
    job, queued = half_done(lasting, api), api.submit(small_photo)
    lasting.server.kill()
    for answer in (api.get("/readyz"), api.send_image(small_photo), api.get(job["links"]["self"])):
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
    assert api.get("/livez").status_code == 200

    lasting.server.start()
    lasting.await_redis()
    assert_undisturbed(api, job)
    api.labels(queued)
    assert api.metric(ENDED) == before + 2
    assert PASSWORD not in lasting.pool.log.read_text() + api.process.log.read_text()


def test_dropped_connections(lasting):
    api = lasting.client
    before = api.metric(ENDED)
    job = half_done(lasting, api)
    with api.stream("GET", job["links"]["events"]) as stream:
        for count, line in enumerate(filter(None, stream.iter_lines())):
            if count < 3:
                for kind in ("normal", "pubsub"):
                    lasting.redis.client_kill_filter(_type=kind)
            last = line
    assert '"status":"succeeded"' in last
    assert_undisturbed(api, job)
    assert api.metric(ENDED) == before + 1


def test_a_killed_api(lasting):
    replica = lasting.api()
    job = replica.submit(slow_image(), **SLOW)
    replica.process.kill()
    assert_undisturbed(lasting.client, job)


def test_lost_messages(lasting, small_photo):
    api = lasting.client
    busy = api.submit(slow_image(), **ENDLESS)
    pool_process(lasting.pool, busy)
    lost = [api.submit(small_photo) for _ in range(3)]
    assert lasting.redis.delete(celery_queue(Queue.LIGHT))
    api.delete(busy["links"]["self"])
    assert [api.ended(job)["status"] for job in lost] == ["succeeded"] * 3
    assert not lasting.redis.keys(f"*{busy['id']}*")


def test_a_job_that_keeps_killing_its_worker_fails_alone(lasting, small_photo):
    api = lasting.client
    poison, innocent = api.submit(slow_image(), **ENDLESS), api.submit(small_photo)
    for attempt in range(1, 5):
        os.kill(pool_process(lasting.pool, poison, attempt), signal.SIGKILL)
    poison = api.ended(poison)
    assert (poison["attempts"], poison["error"]["code"]) == (4, "worker_lost")
    assert api.ended(innocent)["status"] == "succeeded"


@pytest.mark.skipif(sys.platform != "linux", reason="caps another process's memory")
def test_a_job_that_runs_out_of_memory_fails_alone(lasting, small_photo):
    api = lasting.client
    process = pool_process(lasting.pool, api.ended(api.submit(small_photo)))
    size = int(Path(f"/proc/{process}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(process, resource.RLIMIT_AS, (size + 40 * 2**20, resource.RLIM_INFINITY))
    vast = io.BytesIO()
    Image.new("RGB", (6000, 6000)).save(vast, "JPEG")
    greedy, innocent = api.submit(vast.getvalue()), api.submit(small_photo)
    assert api.ended(greedy)["error"]["code"] == "memory"
    assert api.ended(innocent)["status"] == "succeeded"
    resource.prlimit(process, resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)


def test_a_frozen_worker_that_wakes_late_changes_nothing(lasting):
    api, frozen = lasting.client, lasting.pool
    before = api.metric(ENDED)
    job = half_done(lasting, api)
    frozen.signal_all(signal.SIGSTOP)
    try:
        other = lasting.worker(queue="light")
        assert_undisturbed(api, job)
        ended = api.job(job)
    finally:
        frozen.signal_all(signal.SIGCONT)
    other.kill()
    api.labels(api.submit(slow_image(), working_size=32))  # the woken worker is free again
    assert not frozen.events("job succeeded", job_id=job["id"])
    assert api.job(job) == ended
    assert api.metric(ENDED) == before + 2


def test_a_killed_worker_then_a_stopped_one(cluster, api_with):
    """Only the kill counts against the job."""
    cluster.settings |= {"heavy_cost": 1000, "max_attempts": 2, "stop_grace": 0}
    api = api_with()
    killed = cluster.worker(queue="light")
    job = half_done(cluster, api)
    killed.kill()

    stopped = cluster.worker(queue="light")
    pool_process(stopped, job, attempt=2)
    family = stopped.family()
    stopped.popen.terminate()
    assert stopped.popen.wait(30) == 0
    until(lambda: not process_table().keys() & family)
    assert api.job(job)["status"] == "queued"

    cluster.worker(queue="light")
    assert_undisturbed(api, job)
    for reason in ("lease_expired", "stopped"):
        assert api.metric(f'segfuse_jobs_retried_total{{reason="{reason}"}}') == 1


def test_a_killed_process_costs_a_heavy_job_one_part(service, api):
    job = api.submit(slow_image(), **SLOW)
    until(lambda: api.job(job)["tasks"])
    os.kill(service.pool.await_event("task started", job_id=job["id"])["process"], signal.SIGKILL)
    assert_undisturbed(api, job)
    job, started = api.job(job), service.pool.events("task started", job_id=job["id"])
    parts = job["tasks"]["total"]
    assert (job["attempts"], job["tasks"]["done"]) == (1, parts)
    assert parts + 1 <= len(started) <= parts + 2  # with the fusion, and any part that was lost
    assert len({entry["process"] for entry in started}) > 1


def test_a_job_that_runs_out_of_time_fails_alone(cluster, api_with, small_photo):
    api = api_with(heavy_cost=1000)
    cluster.worker(queue="light", time_limit=1.5)
    slow, innocent = api.submit(slow_image(), **ENDLESS), api.submit(small_photo)
    slow = api.ended(slow)
    assert (slow["attempts"], slow["error"]["code"]) == (1, "time")
    assert "1.5 s" in slow["error"]["message"]
    assert api.ended(innocent)["status"] == "succeeded"


def test_a_frozen_redis_gets_503(cluster, api_with):
    api = api_with(redis_timeout=0.2)
    cluster.server.signal_all(signal.SIGSTOP)
    assert api.get("/readyz").status_code == 503
