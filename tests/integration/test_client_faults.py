"""The Python client when the server is busy, restarts, refuses, or loses an answer."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import httpx
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse_api.app import create_app
from segfuse_api.problems import DRAWING_TYPE
from segfuse_client import (
    AccessError,
    Client,
    InputError,
    JobCanceledError,
    JobFailedError,
    LimitError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.connection import Connection
from segfuse_client.modes import Sync
from segfuse_client.retries import seconds_in
from segfuse_shared.attempts import Attempt
from segfuse_shared.jobs import Failure, Queue
from segfuse_shared.store import Store
from tests.cluster import Cluster, free_port, until
from tests.files import saved, scene
from tests.receiver import Receiver, new_secret

IMAGE = scene()
KEY = "a-key-that-must-not-be-shown"


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def idle(tmp_path_factory, receiver):
    """A service with a key and no worker, so that its jobs stay queued."""
    settings = {"api_keys": KEY, "max_bytes": "1MB", "callback_hosts": receiver.host}
    with Cluster(tmp_path_factory.mktemp("idle"), **settings) as cluster:
        api = cluster.api()
        cluster.url, cluster.gunicorn = str(api.base_url), api.process
        yield cluster


@pytest.fixture
def connect(idle):
    def make(key=KEY, **more):
        return Client(idle.url, key, trust_env=False, **more)

    yield make
    for job in make().jobs():
        job.delete()


class Meddling(httpx.HTTPTransport):
    """The real network, but each of the first requests is given to one of some functions."""

    def __init__(self, *meddlers):
        super().__init__()
        self.meddlers, self.times = list(meddlers), []

    def handle_request(self, request):
        self.times.append(time.monotonic())
        send = super().handle_request
        return self.meddlers.pop(0)(lambda: send(request)) if self.meddlers else send(request)


def lose_the_answer(send):
    send().close()
    raise httpx.ReadError("connection reset")


def answer_with(status, **more):
    return lambda send: httpx.Response(status, **more)


def test_a_lost_answer_and_a_busy_server_make_one_job(connect, tmp_path):
    (tmp_path / "a.png").write_bytes(saved(IMAGE, "PNG"))
    busy = answer_with(429, headers={"Retry-After": "2"})
    network = Meddling(lose_the_answer, busy, answer_with(502, text="<html>"))
    job = connect(transport=network).submit(tmp_path / "a.png")
    assert [each.id for each in connect().jobs()] == [job.id]
    assert len(network.times) == 4
    assert network.times[2] - network.times[1] >= 2


def test_a_long_wait_for_a_drawing_outlasts_each_short_failure(tmp_path):
    def drawing(send):
        time.sleep(0.4)  # longer than the client's patience
        return httpx.Response(503, json={"type": DRAWING_TYPE, "detail": "it is being drawn"})

    network = Meddling(*[answer_with(502), drawing] * 2, answer_with(200, content=b"drawn"))
    connection = Connection(f"http://127.0.0.1:{free_port()}", "", 0.3, transport=network)
    Sync.call(connection.save("/labels.tif", tmp_path / "a.tif", {}))
    assert (tmp_path / "a.tif").read_bytes() == b"drawn"


def test_retry_after_may_be_a_date_or_nonsense():
    assert 3000 < seconds_in(formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert seconds_in(formatdate(0, usegmt=True)) == seconds_in("soon") == seconds_in("-1") == 0


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (
            answer_with(503, headers={"Retry-After": "3600"}, json={"detail": "nearly full"}),
            UnavailableError,
            "^nearly full$",
        ),
        (answer_with(500, text="oops"), ServiceError, "500 Internal Server Error"),
        (answer_with(308, headers={"Location": "/new"}), ServiceError, "to /new"),
        (answer_with(200, text="<html>"), ServiceError, "not answer like a segfuse server"),
    ],
)
def test_what_a_retry_cannot_cure_is_raised_at_once(connect, answer, error, message):
    network = Meddling(answer)
    with pytest.raises(error, match=message):
        connect(transport=network).submit(IMAGE)
    assert len(network.times) == 1


def test_a_server_that_stays_away_is_named_without_its_password(caplog):
    port = free_port()
    client = Client(f"http://me:hush@127.0.0.1:{port}/", patience=0.5, trust_env=False)
    with pytest.raises(UnavailableError, match=f"no answer from http://127.0.0.1:{port}: "):
        client.methods()
    assert "retrying" in caplog.text
    assert "hush" not in caplog.text + repr(client)
    with pytest.raises(InputError, match="must look like http://"):
        Client("localhost:8000")


def test_the_key_comes_from_the_environment_and_is_never_shown(connect, monkeypatch):
    with pytest.raises(AccessError, match="valid API key") as refused:
        connect(None).submit(bytes(8 * 2**20))
    assert refused.value.status == 401
    with pytest.raises(InputError, match="not printable") as broken:
        connect(f"{KEY}\nmore")
    assert KEY not in str(broken.value)

    monkeypatch.setenv("SEGFUSE_CLIENT_KEY", f"{KEY}\n")
    job = connect(None).submit(IMAGE)
    assert KEY.encode() not in pickle.dumps(job)


def test_an_upload_that_is_refused_midway_gives_the_servers_reason(connect):
    with pytest.raises(LimitError, match="SEGFUSE_MAX_BYTES"):
        connect(patience=0).submit(bytes(40 * 2**20))


@pytest.mark.parametrize("prefix", ["/seg", ""], ids=["known to the server", "stripped by a proxy"])
def test_every_page_of_jobs_is_found_under_a_path_prefix(connect, idle, prefix):
    app = create_app(idle.parsed_settings())

    def proxy(environ, start_response):
        assert environ["PATH_INFO"].startswith("/seg/v1/")
        path = environ["PATH_INFO"].removeprefix("/seg")
        return app(environ | {"SCRIPT_NAME": prefix, "PATH_INFO": path}, start_response)

    client = Client("http://localhost/seg", KEY, transport=httpx.WSGITransport(proxy))
    jobs = [client.submit(IMAGE[:8, :8]).cancel() for _ in range(51)]
    client.submit(IMAGE)
    assert [job.id for job in client.jobs(status="canceled")] == [job.id for job in jobs[::-1]]


def test_a_wait_times_out_and_a_canceled_job_says_so(connect):
    job = connect().submit(IMAGE)
    with pytest.raises(TimeoutError, match=r"still queued after 0\.2 s"):
        job.result(timeout=0.2)
    assert job.cancel().status == "canceled"
    with pytest.raises(JobCanceledError):
        job.download("labels.png")


def test_a_callback_is_signed_with_the_callers_secret(connect, receiver):
    endpoint, secret = receiver.endpoint(), new_secret()
    job = connect().submit(IMAGE, callback=endpoint.url, callback_secret=secret).cancel()
    assert endpoint.call().verified(secret)["data"]["id"] == job.id
    assert secret not in job.state.model_dump_json()


def test_a_failed_job_raises_with_its_code(connect, idle):
    job, store = connect().submit(IMAGE), Store(idle.parsed_settings())
    Attempt.claim(store, Queue.LIGHT, "test").fail(Failure(code="memory", message="out of memory"))
    with pytest.raises(JobFailedError, match=r"^out of memory$") as failed:
        job.wait()
    assert failed.value.code == "memory"


@pytest.mark.parametrize("code", ["memory", "model"])
def test_map_returns_an_images_own_failure_but_raises_the_models(connect, idle, code):
    client, store = connect(), Store(idle.parsed_settings())
    with ThreadPoolExecutor() as pool, client:  # closing it ends a wait that would never end
        first = pool.submit(next, client.map([IMAGE], return_errors=True))
        until(lambda: list(client.jobs()))
        Attempt.claim(store, Queue.LIGHT, "test").fail(Failure(code=code, message="no luck"))
        assert (first.exception(60) if code == "model" else first.result(60)).code == code


def test_a_call_that_is_interrupted_leaves_no_job(connect):
    def interrupt(stage, done):
        raise KeyboardInterrupt

    def images():
        yield from (IMAGE, IMAGE)
        until(lambda: len(list(client.jobs())) == 2)
        raise KeyboardInterrupt

    client = connect()
    with pytest.raises(KeyboardInterrupt):
        client.segment(IMAGE, progress=interrupt)
    assert not list(client.jobs())
    with pytest.raises(KeyboardInterrupt):
        next(client.map(images()))
    assert not list(client.jobs())


def test_waits_events_and_uploads_ride_out_a_restart_of_everything(connect, idle, caplog):
    client = connect(patience=300)
    job = client.submit(IMAGE, "fastcon")
    events = client.job(job.id).events()
    assert next(events).status == "queued"
    with ThreadPoolExecutor() as pool, client:
        waiting, following = pool.submit(job.result), pool.submit(list, events)
        idle.gunicorn.kill()
        idle.server.kill()
        sending = pool.submit(client.segment, IMAGE, "fastcon")
        until(lambda: caplog.text.count("no answer from") >= 3)
        idle.server.start()
        idle.await_redis()
        idle.gunicorn.start()
        worker = idle.worker()
        results = [waiting.result(120), sending.result(120)]
        states = following.result(120)
    worker.kill()

    for result in results:
        assert_array_equal(result.labels, segfuse.segment(IMAGE, "fastcon").labels)
    assert states[0].status != "queued"  # which it had already given
    assert states[-1].status == "succeeded"
    assert len(list(connect().jobs())) == 2
