"""The store's own guarantees, at moments that are too brief to hit with real workers."""

import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from segfuse.core import CutOptions
from segfuse_shared import cleanup, results
from segfuse_shared.admission import RefusedError, accept
from segfuse_shared.arrays import pack
from segfuse_shared.attempts import Attempt
from segfuse_shared.broker import celery_queue
from segfuse_shared.jobs import FORMAT, Failure, Input, JobRequest, Queue, Status
from segfuse_shared.store import GoneError, Store, Worker
from segfuse_shared.sweeper import sweeps
from tests.hierarchies import layered_results

REQUEST = JobRequest(
    "segmentation", {}, (Input(field="image", name="a", size=1),), 1, Queue.LIGHT, 100, 50, (b"a",)
)
FAILURE = Failure(code="internal", message="no")
STEPS = ("claim", "renew", "succeed", "fail", "sweep", "release", "cancel", "delete")


@pytest.fixture
def store(cluster, request):
    """Every lease has run out by the next sweep."""
    if getattr(request, "param", None) == "redis":
        cluster.settings["blob_url"] = None
    return Store(cluster.parsed_settings(lease=1e-6))


def messages(store):
    return store.redis.llen(celery_queue(Queue.LIGHT))


def claim(store, holder="worker/task"):
    return Attempt.claim(store, Queue.LIGHT, holder)


@pytest.mark.parametrize("store", ["folder", "redis"], indirect=True)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(STEPS + STEPS[:1] * 2), st.integers(0, 2)), max_size=16))
def test_in_any_order_of_events_a_job_ends_once_and_only_its_holder_writes(cluster, store, steps):
    store.redis.flushall()
    for root in cluster.blobs.iterdir():
        shutil.rmtree(root)
    job_id = accept(store, REQUEST, "me", "key")[0].id
    attempts = []

    def state():
        with suppress(GoneError):
            return store.get(job_id)

    def succeed(attempt):
        return attempt.succeed({}, {"a": attempt.token.encode()})

    writes = {
        "renew": lambda attempt: attempt.renew(("fusion", 0.5), {"a": b"a"}),
        "succeed": succeed,
        "fail": lambda attempt: attempt.fail(FAILURE),
    }
    for step, age in steps:
        before = state()
        if step == "claim":
            attempt = claim(store)
            assert bool(attempt) == (before is not None and before.status == Status.QUEUED)
            attempts += [attempt] if attempt else []
        elif step in writes and age < len(attempts):
            holds = age == 0 and before is not None and before.status == Status.RUNNING
            repeats = age == 0 and before is not None and before.status == Status.SUCCEEDED
            assert writes[step](attempts[-1 - age]) == (holds or (repeats and step != "renew"))
            assert holds or state() == before
        elif step == "sweep":
            store.sweep()
        elif step == "release":
            store.release("worker/", "process_died")
        elif step == "delete" or (step == "cancel" and before):
            getattr(store, step)(job_id)
        if before is None or before.status.ended:
            assert state() in (before, None)

    job, stats = state(), store.stats()
    unfinished = job is not None and not job.status.ended
    assert stats["queues"]["light"]["depth"] + stats["running"] == unfinished
    assert stats["reserved"] == (100 if store.blobs else 150) * unfinished
    assert sum(n for name, n in dict(stats["counts"]).items() if "ended" in name) == 1 - unfinished
    for key in store.redis.keys("segfuse:job:*"):
        assert job is not None
        assert (store.redis.ttl(key) == -1) == unfinished

    cleanup.empty_trash(store)
    succeeded = job is not None and job.status == Status.SUCCEEDED
    assert len(cluster.stored_blobs()) == (bool(job) + succeeded if store.blobs else 0)
    stored = 1 + 16 * succeeded + 50 * unfinished
    assert stats["stored"] == (stored if job and store.blobs else 0)
    assert not job or store.input(job, 0) == b"a"
    assert not succeeded or store.result(job, "a") == attempts[-1].token.encode()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(layered_results(), st.integers(1, 400))
def test_a_stored_hierarchy_cuts_as_the_original_does(store, result, regions):
    accept(store, REQUEST, "me", None)
    attempt = claim(store)
    arrays = {name: pack(array) for name, array in results.arrays_of(result).items()}
    attempt.succeed(results.describe(result, {"all": result.members}), arrays)

    job = store.get(attempt.job.id)
    stored = results.StoredSegmentation(store, job, CutOptions(regions=regions))
    np.testing.assert_array_equal(stored.labels, result.cut(regions=regions), strict=True)
    assert stored.region_count == min(regions, job.result["leaf_count"])


@pytest.mark.parametrize("store", ["folder", "redis"], indirect=True)
def test_an_addition_to_a_result_is_kept_once_where_there_is_room(cluster, store):
    def held():
        cleanup.empty_trash(store)
        in_redis = store.redis.hvals(f"segfuse:job:{job.id}:arrays")
        sizes = [*cluster.stored_blobs().values(), *map(len, in_redis)]
        charged = store.redis.hget(f"segfuse:held:{'blobs' if store.blobs else 'memory'}", "all")
        return [size for size in sizes if size > 99], int(charged)

    accept(store, REQUEST, "me", None)
    (attempt := claim(store)).succeed({}, {"a": b"a", "b": b"bb"})
    job = store.get(attempt.job.id)
    _, before = held()

    store.redis.config_set("maxmemory", "100mb")
    full = Store(cluster.parsed_settings(max_stored=99, max_memory_share=1e-6))
    full.add_result(job, "c", bytes(100))
    assert held() == ([], before)
    for size in (200, 300):
        store.add_result(job, "c", bytes(size))
    assert held() == ([200], before + 200)
    job = store.get(job.id)
    assert [store.result(job, name) for name in "abc"] == [b"a", b"bb", bytes(200)]

    store.delete(job.id)
    held()
    store.add_result(job, "d", bytes(400))
    assert held() == ([], 0)


@pytest.mark.parametrize("store", ["folder", "redis"], indirect=True)
def test_any_span_of_a_blob_can_be_read(store):
    data = np.random.default_rng(0).bytes(5 * 2**19)
    job, _ = accept(store, replace(REQUEST, files=(data,)), "me", None)
    assert store.input(job, 0) == data
    for start, stop in [(0, 1), (5, 2**20), (2**20 - 1, 2**21 + 1), (2**21, len(data))]:
        assert store.input(job, 0, range(start, stop)) == data[start:stop]


def test_lost_messages_are_made_up_for_and_no_more(store):
    for _ in range(3):
        accept(store, REQUEST, "me", None)
    store.redis.rpop(celery_queue(Queue.LIGHT), 2)
    store.sweep()
    store.sweep()
    assert messages(store) == 3


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(st.sampled_from("aaaabbc--"), max_size=40))
def test_no_key_has_two_turns_while_another_waits_for_one(store, steps):
    """A letter is a job of that key, and a dash a worker that comes free."""
    store.redis.flushall()
    waiting, passed_by = {owner: [] for owner in "abc"}, {owner: [] for owner in "abc"}
    for step in [*steps, *"-" * len(steps)]:
        if step != "-":
            waiting[step].append(accept(store, replace(REQUEST, files=()), step, None)[0].id)
        elif attempt := claim(store):
            served = attempt.job.owner
            assert attempt.job.id == waiting[served].pop(0)
            passed_by[served] = []
            for owner in (owner for owner in "abc" if owner != served and waiting[owner]):
                assert served not in passed_by[owner]
                passed_by[owner].append(served)
    assert not any(waiting.values())


def test_a_claim_that_is_repeated_takes_no_second_job(cluster):
    store = Store(cluster.parsed_settings())
    for _ in range(2):
        accept(store, REQUEST, "me", None)
    same = {"queue": Queue.LIGHT, "token": "a", "holder": "worker/task", "format": FORMAT}
    assert store.run("claim", **same) == store.run("claim", **same)
    assert store.stats()["running"] == 1


def test_a_job_that_kills_whole_workers_takes_no_other_with_it(store):
    culprit, innocent = (accept(store, REQUEST, "me", None)[0].id for _ in range(2))
    for worker in range(store.settings.max_attempts):
        claim(store, f"{worker}/first")
        claim(store, f"{worker}/second")
        store.sweep()
    assert store.get(culprit).error.code == "worker_lost"
    assert claim(store, "next/task").job.id == innocent


def test_an_interrupted_job_is_sent_again_even_to_a_full_redis(store):
    accept(store, REQUEST, "me", None)
    claim(store)
    store.redis.delete(celery_queue(Queue.LIGHT))
    store.redis.config_set("maxmemory", 1)
    store.sweep()
    assert messages(store) == 1


def test_a_job_can_be_waited_for_even_in_a_full_redis(store):
    job = accept(store, REQUEST, "me", None)[0]
    store.redis.config_set("maxmemory", 1)
    assert list(store.watch(job.id, 0.1, progress=False))[-1] == job


def test_a_deep_job_is_accepted_only_while_a_worker_serves_its_queue(cluster, store):
    order, worker = replace(REQUEST, queue=Queue.DEEP), Worker("deep", [Queue.DEEP])
    lasting = Store(cluster.parsed_settings(lease=600))
    lasting.sweep(Worker("other", [Queue.LIGHT, Queue.HEAVY]))
    with pytest.raises(RefusedError, match="no_worker"):
        accept(store, order, "me", "first")

    lasting.sweep(worker)
    job, _ = accept(store, order, "me", "first")
    for go in (store.leave, store.sweep):  # it stops, or falls silent for a lease
        lasting.sweep(worker)
        go(worker)
        with pytest.raises(RefusedError, match="worker_away"):
            accept(store, order, "me", "second")
    assert accept(store, order, "me", "first") == (job, False)


def test_a_job_of_a_later_format_waits_for_a_later_worker(store):
    job = accept(store, REQUEST, "me", None)[0]
    assert store.redis.hincrby(f"segfuse:job:{job.id}", "format") == FORMAT + 1
    assert claim(store) is None
    assert store.get(job.id).status == Status.QUEUED


def test_a_redis_that_may_lose_jobs_is_pointed_out(store):
    store.redis.config_set("maxmemory-policy", "allkeys-lru", "appendonly", "no")
    with capture_logs() as entries:
        assert next(sweeps(store))
    eviction, persistence = (entry["event"] for entry in entries)
    assert "noeviction" in eviction
    assert "appendonly yes" in persistence
