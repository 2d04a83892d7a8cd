"""Callbacks, from a real API to receivers of the tests' own."""

import threading
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from standardwebhooks import WebhookVerificationError

from segfuse.io import encode_png
from segfuse_api.webhooks import DELIVERIES_PER_HOST
from segfuse_shared.jobs import Failure
from segfuse_shared.store import Store
from tests.cluster import Cluster, problem, until
from tests.receiver import Receiver, new_secret

SECRET = new_secret()
SIGNED = {"Callback-Secret": SECRET}
DELAYS = 0.01, 0.02, 3600


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def slow_receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def calling(tmp_path_factory, receiver, slow_receiver):
    """A service whose worker takes light jobs only, so that a heavy one stays queued."""
    with Cluster(
        tmp_path_factory.mktemp("callbacks"),
        api_keys="mine,theirs",
        callback_hosts=f"{receiver.host},{slow_receiver.host}",
        callback_delays=",".join(map(str, DELAYS)),
        callback_timeout=120,
        heavy_cost=1,
    ) as cluster:
        cluster.client = cluster.api()
        cluster.client.headers["Authorization"] = "Bearer mine"
        cluster.worker(queue="light")
        yield cluster


@pytest.fixture(scope="module")
def api(calling):
    return calling.client


@pytest.fixture
def submit(api, small_photo):
    def submit(endpoint, api=api, headers=SIGNED, **options):
        return api.submit(small_photo, headers=headers, callback=endpoint.url, **options)

    return submit


@pytest.fixture
def stuck(submit):
    """Submits a job that no worker takes."""
    return lambda endpoint: submit(endpoint, method="fmbfm", soft_contours=True, k_max=32)


def delivery(api, job, **wanted):
    def reached():
        state = api.get(job["links"]["callback"]).raise_for_status().json()
        return wanted.items() <= state.items() and state

    return until(reached)


def test_the_ended_job_arrives_signed_and_only_its_secret_verifies(calling, api, receiver, submit):
    endpoint = receiver.endpoint()
    job = api.ended(submit(endpoint))
    call = endpoint.call()
    event = {"type": "job.succeeded", "timestamp": job["ended_at"], "data": job}
    assert call.verified(SECRET) == event
    with pytest.raises(WebhookVerificationError):
        call.verified(new_secret())

    assert delivery(api, job, status="delivered") == {
        "url": endpoint.url,
        "status": "delivered",
        "attempts": 1,
        "error": None,
        "next_attempt_at": None,
    }
    assert len(endpoint.calls) == 1
    key = f"segfuse:job:{job['id']}:callback"
    assert 0 < calling.redis.ttl(key) <= calling.redis.ttl(f"segfuse:job:{job['id']}") + 1
    api.process.await_event("callback delivered", job_id=job["id"])
    kept = api.process.log.read_text() + str(job) + str(calling.redis.hgetall(key))
    assert SECRET.removeprefix("whsec_") not in kept
    assert "token=" not in api.process.log.read_text()
    api.delete(job["links"]["self"])
    assert not calling.redis.keys(f"*{job['id']}*")


def test_every_request_that_makes_a_job_takes_a_callback(api, receiver, submit):
    first, *others = (receiver.endpoint() for _ in range(4))
    source = api.ended(submit(first))
    png = encode_png(np.eye(8, dtype=np.int32))
    requests = [
        (source["links"]["fuse"], None),
        ("/v1/fusions", [("maps", png), ("maps", png)]),
        ("/v1/evaluations", [("labels", png), ("truths", png)]),
    ]
    for endpoint, (path, files) in zip(others, requests, strict=True):
        job = api.post(path, files=files, data={"callback": endpoint.url}, headers=SIGNED).json()
        assert endpoint.call().verified(SECRET)["data"] == api.ended(job)
    assert api.post(source["links"]["fuse"]).json()["callback"] is None


def test_every_way_of_ending_is_reported(calling, api, receiver, stuck):
    store = Store(calling.parsed_settings(max_attempts=1))

    def fail(job):
        calling.claim(job["id"]).fail(Failure(code="input", message="für"))

    def lose_its_worker(job):
        calling.claim(job["id"])
        store.release(f"test/{job['id']}", "process_died")

    for end, event, code in [
        (lambda job: api.post(job["links"]["cancel"]), "job.canceled", None),
        (lambda job: api.delete(job["links"]["self"]), "job.canceled", None),
        (fail, "job.failed", "input"),
        (lose_its_worker, "job.failed", "worker_lost"),
    ]:
        endpoint = receiver.endpoint()
        job = stuck(endpoint)
        assert api.get(job["links"]["callback"]).json()["status"] == "waiting"
        end(job)
        told = endpoint.call().verified(SECRET)
        assert (told["type"], told["data"]["id"]) == (event, job["id"])
        assert (told["data"]["error"] or {}).get("code") == code


def test_a_failure_is_retried_as_the_same_message_and_no_redirect_is_followed(
    api, receiver, submit
):
    elsewhere = receiver.endpoint()
    endpoint = receiver.endpoint((500, {"Set-Cookie": "a=b"}), (307, {"Location": elsewhere.url}))
    job = submit(endpoint)
    assert delivery(api, job, status="delivered")["attempts"] == 3
    assert len({(call.headers["webhook-id"], call.body) for call in endpoint.calls}) == 1
    assert all(call.verified(SECRET) and "Cookie" not in call.headers for call in endpoint.calls)
    assert elsewhere.calls == []
    api.process.await_event(
        "callback failed",
        job_id=job["id"],
        error="the receiver answered 307, and redirects are not followed",
    )


def test_410_ends_the_attempts(api, receiver, submit):
    state = delivery(api, submit(receiver.endpoint(410)), status="failed")
    assert (state["attempts"], state["error"]) == (1, "the receiver answered 410")


def test_retry_after_is_honoured_and_deleting_the_job_ends_the_retries(
    calling, api, receiver, submit
):
    job = submit(receiver.endpoint((503, {"Retry-After": "1800"})))
    state = delivery(api, job, status="pending", error="the receiver answered 503")
    wait = datetime.fromisoformat(state["next_attempt_at"]) - datetime.now(UTC)
    assert timedelta(minutes=25) < wait < timedelta(minutes=37)
    assert api.metric("segfuse_callbacks_pending") == 1

    api.delete(job["links"]["self"])
    assert not calling.redis.keys(f"*{job['id']}*")
    assert api.metric("segfuse_callbacks_pending") == 0


def test_a_deleted_jobs_callback_gets_one_attempt_and_leaves_nothing(calling, api, receiver, stuck):
    endpoint = receiver.endpoint(500)
    job = stuck(endpoint)
    api.delete(job["links"]["self"])
    until(lambda: not calling.redis.keys(f"*{job['id']}*"))
    assert len(endpoint.calls) == 1


def test_a_slow_receiver_holds_up_no_job_and_no_other_host(api, receiver, slow_receiver, submit):
    release, count = threading.Event(), DELIVERIES_PER_HOST + 2
    slow, quick = slow_receiver.endpoint(*[release] * count), receiver.endpoint()
    jobs = [submit(slow) for _ in range(count)]
    assert [api.ended(job)["status"] for job in jobs] == ["succeeded"] * count
    slow.call(DELIVERIES_PER_HOST - 1)
    delivery(api, submit(quick), status="delivered")
    assert len(slow.calls) == DELIVERIES_PER_HOST

    release.set()
    assert [delivery(api, job, status="delivered")["attempts"] for job in jobs] == [1] * count


def test_another_key_can_neither_read_a_callback_nor_sign_as_it(api, receiver, submit):
    endpoint, theirs = receiver.endpoint(), {"Authorization": "Bearer theirs"}
    job = submit(endpoint)
    endpoint.call()
    problem(api.get(job["links"]["callback"], headers=theirs), 404)
    submit(endpoint, headers=theirs | {"Callback-Secret": new_secret()})
    with pytest.raises(WebhookVerificationError):
        endpoint.call(1).verified(SECRET)


def test_an_idempotency_key_covers_the_callback(api, receiver, submit, small_photo):
    endpoint, headers = receiver.endpoint(), SIGNED | {"Idempotency-Key": "once"}
    job = submit(endpoint, headers=headers)
    assert submit(endpoint, headers=headers)["id"] == job["id"]
    other = api.send_image(small_photo, headers, callback=receiver.endpoint().url)
    assert "Idempotency-Key" in problem(other, 422)
    delivery(api, job, status="delivered")
    assert len(endpoint.calls) == 1


def test_a_callback_that_cannot_be_used_makes_no_job(
    api_with, receiver, slow_receiver, small_photo
):
    off, on = api_with(), api_with(callback_hosts=receiver.host)
    url, unlisted = receiver.endpoint().url, slow_receiver.endpoint().url
    for answer, cause in [
        (off.send_image(small_photo, SIGNED, callback=url), "callbacks are off"),
        (on.send_image(small_photo, SIGNED, callback=unlisted), slow_receiver.host),
        (on.send_image(small_photo, callback=url), "Callback-Secret"),
        (on.send_image(small_photo, callback=url, callback_secret=SECRET), "as the header"),
    ]:
        assert cause in problem(answer, 422)
        assert SECRET not in answer.text
    assert on.get("/v1/jobs").json()["jobs"] == []
    problem(on.get(on.submit(small_photo)["links"]["self"] + "/callback"), 404)


def test_a_callback_outlives_its_job_its_sender_and_redis(cluster, api_with, receiver, submit):
    cluster.settings |= {"callback_hosts": receiver.host, "callback_timeout": 1, "lease": 0.5}
    never = threading.Event()
    endpoint, api = receiver.endpoint(never), api_with(retention=0.01)
    job = api.post(submit(endpoint, api)["links"]["cancel"]).json()
    until(lambda: api.get(job["links"]["self"]).status_code == 404)

    sender = cluster.api(callback_delays=0.01).process
    endpoint.call()
    for process in (sender, cluster.server):
        process.kill()
    for process in (cluster.server, sender):
        process.start()
    assert endpoint.call(1).verified(SECRET)["data"] == job
    until(lambda: not cluster.redis.keys("segfuse:job:*") + cluster.redis.keys("segfuse:calls:*"))
    never.set()


def test_a_receiver_that_never_answers_is_given_up(cluster, receiver, submit):
    api = cluster.api(callback_hosts=receiver.host, callback_timeout=0.1, callback_delays=0.01)
    never = threading.Event()
    job = submit(receiver.endpoint(never, never), api)
    api.post(job["links"]["cancel"])
    state = delivery(api, job, status="failed")
    never.set()
    assert (state["attempts"], state["error"]) == (2, "no answer within 0.1 s")
    for outcome in ("retried", "failed"):
        assert api.metric(f'segfuse_callbacks_total{{outcome="{outcome}"}}') == 1
