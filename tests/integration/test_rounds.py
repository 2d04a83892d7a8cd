"""Jobs that are spread as tasks, with the store's verbs in place of workers."""

import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from segfuse_shared import cleanup
from segfuse_shared.admission import accept
from segfuse_shared.attempts import Attempt
from segfuse_shared.files import AttemptFiles, Files
from segfuse_shared.jobs import DRAWING, Queue, Status, TaskCount
from segfuse_shared.store import Store
from tests.integration.test_store import FAILURE, REQUEST, claim, messages

PARENTS = {"a": "ab", "b": "ab", "ab": "abc", "c": "abc"}
TREE = ["a", "b", "ab", "c", "abc"]


@pytest.fixture
def store(cluster, request):
    """Every lease has run out by the next sweep."""
    if getattr(request, "param", None) == "redis":
        cluster.settings["blob_url"] = None
    return Store(cluster.parsed_settings(lease=1e-6))


def spread(store, tasks, parents=None, owner="me"):
    job, _ = accept(store, REQUEST, owner, None)
    onward = {"stage": "tiles", "step": "tile", "then": "link", "until": 0.9, "spent": "{}"}
    assert claim(store).advance({}, {}, onward | {"tasks": tasks, "parents": parents or {}})
    return job


def do(store, attempt):
    """A task's file lists its own attempt, and those in its children's files, which it deletes."""
    files, name = AttemptFiles(attempt), attempt.task.name
    children = [child for child, parent in PARENTS.items() if parent == name] if name else ["abc"]
    inherited = [token for child in children for token in json.loads(files.pop(child, "[]"))]
    files[name] = json.dumps([*inherited, attempt.token]).encode()
    if name:
        return attempt.advance({}, files.changes, None)
    return attempt.succeed({}, {}, files=files.changes)


@pytest.mark.parametrize("store", ["folder", "redis"], indirect=True)
@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15, deadline=None
)
@given(st.lists(st.sampled_from(["claim", "claim", "sweep", 1, 1, 2, 3]), max_size=14))
def test_in_any_order_of_events_each_task_counts_once_and_after_its_children(
    cluster, store, events
):
    """A number is an attempt that ends, counted back from the latest. Its lease may be lost."""
    store.run._rules["max_attempts"] = 99
    job, attempts, leased, counted = spread(store, TREE, PARENTS), [], set(), {}
    for event in [*events, "sweep", *["claim", 1] * (len(TREE) + 1)]:
        if event == "claim" and (attempt := claim(store)):
            name = attempt.task.name
            assert attempt.task.step == ("tile" if name else "link")
            assert {child for child in PARENTS if PARENTS[child] == name} <= counted.keys()
            attempts.append(attempt)
            leased.add(attempt.token)
        elif event == "sweep":
            store.sweep()
            leased.clear()
        elif event in range(1, len(attempts) + 1):
            attempt = attempts.pop(-event)
            assert do(store, attempt) == (attempt.token in leased)
            if attempt.token in leased:
                assert attempt.task.name not in counted
                counted[attempt.task.name] = attempt.token

    job = store.get(job.id)
    assert (job.status, job.attempts) == (Status.SUCCEEDED, 1)
    assert job.tasks == TaskCount(done=3, total=3)
    (kept,) = Files(store, job).values()
    assert json.loads(kept) == [counted[name] for name in [*TREE, ""]]
    assert all(store.redis.ttl(key) > 0 for key in store.redis.keys(f"segfuse:job:{job.id}*"))
    if store.blobs:
        cleanup.trash_orphans(store)
        cleanup.empty_trash(store)
        assert sorted(cluster.stored_blobs().values()) == [1, len(kept)]
        assert store.stats()["stored"] == 1 + len(kept)
    else:
        assert store.redis.hlen(f"segfuse:job:{job.id}:arrays") == 2  # its bytes, and their count
    store.delete(job.id)
    cleanup.empty_trash(store)
    assert not store.redis.keys(f"*{job.id}*")


def test_progress_counts_tasks_and_each_free_worker_is_told(store):
    job = spread(store, list("wxyz"))
    assert store.stats()["queues"]["light"]["depth"] == 4
    attempts = [claim(store) for _ in range(4)]
    assert [attempt.task.name for attempt in attempts] == list("wxyz")
    assert claim(store) is None
    assert messages(store) == 1 + 4
    for _ in range(2):  # as a client that retries would
        assert attempts[2].advance({}, {}, None)
    job = store.get(job.id)
    assert (job.status, job.stage, job.progress) == (Status.RUNNING, "tiles", 0.9 / 4)
    assert job.tasks == TaskCount(done=1, total=4)


def test_a_round_of_no_tasks_goes_straight_on(store):
    spread(store, [])
    assert claim(store).task.step == "link"


@pytest.mark.parametrize("end", ["cancel", "delete", "fail", "worker_lost"])
def test_a_job_that_ends_early_stops_all_its_tasks_and_keeps_no_file(cluster, store, end):
    job = spread(store, list("wxyz"))
    assert do(store, claim(store))
    doomed, other = claim(store, "doomed/1"), claim(store, "other/1")
    AttemptFiles(other)["half"] = b"done"
    if end == "fail":
        doomed.fail(FAILURE)
    elif end == "worker_lost":
        for _ in range(store.settings.max_attempts):
            assert store.get(job.id).status == Status.RUNNING
            store.release("doomed/", "process_died")
            assert (again := claim(store, "doomed/1")) is None or again.task == doomed.task
        assert store.get(job.id).error.code == "worker_lost"
    else:
        getattr(store, end)(job.id)
    assert not other.renew(None, {})
    assert claim(store) is None
    assert (store.stats()["running"], store.redis.keys(f"*{job.id}.*")) == (0, [])
    cleanup.empty_trash(store)
    assert list(cluster.stored_blobs().values()) == [1] * (end != "delete")  # the upload


@pytest.mark.parametrize(("keys", "taken"), [("", 3), ("a,b", 2)])
def test_the_long_drawings_of_a_key_leave_processes_to_the_tasks_of_others(cluster, keys, taken):
    store = Store(cluster.parsed_settings(api_keys=keys))
    job = spread(store, ["only"])
    claim(store)
    for k in range(4):
        accept(store, replace(REQUEST, kind=DRAWING, options={"k": k}, subject=job.id), "me", None)
    attempts = [Attempt.claim(store, Queue.LIGHT, f"worker/{k}", most_drawings=2) for k in range(3)]
    assert sum(map(bool, attempts)) == taken
    assert Attempt.claim(store, Queue.LIGHT, "second/0", most_drawings=2).job.kind == DRAWING
    other, _ = accept(store, REQUEST, "other", None)
    assert Attempt.claim(store, Queue.LIGHT, "worker/3", most_drawings=2).job.id == other.id


def test_other_jobs_wait_for_one_task_however_many_there_are(store):
    spread(store, list(map(str, range(2 * store.settings.max_queued))))
    claim(store)
    for owner in ("other", "me"):
        jobs = [accept(store, replace(REQUEST, files=()), owner, None)[0].id for _ in range(3)]
        turns = [claim(store) for _ in range(6)]
        assert [attempt.job.id for attempt in turns if not attempt.task] == jobs
