"""`AsyncClient`: the same results as `Client`, and what only an event loop can do."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps

import httpx
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse_client import AsyncClient, Client, InputError, ServiceError
from tests.cluster import Cluster, free_port
from tests.files import scene

IMAGE = scene()
QUICK = {"method": "fastcon"}


def on_a_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 120))

    return run


def connect(url, **more):
    return AsyncClient(str(url), trust_env=False, **more)


@pytest.fixture(scope="module")
def idle_url(tmp_path_factory):
    """A service with no worker, so that its jobs stay queued."""
    with Cluster(tmp_path_factory.mktemp("idle")) as cluster:
        yield str(cluster.api().base_url)


@pytest.fixture
def idle(idle_url):
    with Client(idle_url, trust_env=False) as client:
        yield client
        for job in client.jobs():
            job.delete()


async def until_there_are(count, client):
    while len([job async for job in client.jobs()]) < count:
        await asyncio.sleep(0.02)


class Meddling(httpx.AsyncHTTPTransport):
    """The real network, but each answer to a submission first goes through a coroutine."""

    def __init__(self, meddle):
        super().__init__()
        self.meddle = meddle

    async def handle_async_request(self, request):
        answer = await super().handle_async_request(request)
        if request.method == "POST":
            await answer.aread()
            await self.meddle()
        return answer


@on_a_loop
async def test_each_call_gives_what_the_library_gives(api, tmp_path):
    expected, stages = segfuse.segment(IMAGE, "fmbfm"), []
    maps = [member.labels for member in expected.members[:3]]
    async with connect(api.base_url) as client:
        result, consensus, scores = await asyncio.gather(
            client.segment(IMAGE, "fmbfm", progress=lambda *now: stages.append(now)),
            client.fuse(maps),
            client.evaluate(maps[0], maps[1:]),
        )
        await result.job.download("labels.png", tmp_path / "labels.png")
        again = await result.job.fuse_again(alpha=0.1)
        assert [state.status async for state in again.events()][-1] == "succeeded"
        assert (await client.job(again.id)).state.options["alpha"] == 0.1
        with pytest.raises(InputError, match=r"^image: "):
            await client.segment(b"no image")
    assert stages[-1] == ("succeeded", 1)
    assert_array_equal(result.labels, expected.labels)
    assert_array_equal(segfuse.read_labels(tmp_path / "labels.png"), expected.labels)
    assert_array_equal(consensus.labels, segfuse.fuse(maps).labels)
    assert scores == segfuse.evaluate(maps[0], maps[1:])

    with pytest.raises(ServiceError, match="closed"):
        await result.job.refresh()
    assert (await pickle.loads(pickle.dumps(result)).job.refresh()).status == "succeeded"


@on_a_loop
async def test_map_takes_an_asynchronous_source_and_keeps_its_order(api):
    async def frames():
        frame = IMAGE.copy()  # one buffer, as a camera has
        for shift in range(3):
            frame[:] = np.roll(IMAGE, 5 * shift, axis=1)
            yield frame
        yield b"no image"

    async with connect(api.base_url) as client:
        before = {job.id async for job in client.jobs()}
        *results, error = [each async for each in client.map(frames(), return_errors=True, **QUICK)]
        assert {job.id async for job in client.jobs()} == before
    assert (len(results), type(error)) == (3, InputError)
    for shift, result in enumerate(results):
        expected = segfuse.segment(np.roll(IMAGE, 5 * shift, axis=1), **QUICK)
        assert_array_equal(result.labels, expected.labels)


@on_a_loop
async def test_waiting_jobs_hold_no_threads_and_are_deleted_when_canceled(idle, idle_url):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with connect(idle_url) as client:
        calls = asyncio.gather(
            client.segment(IMAGE, progress=print),
            client.evaluate(np.eye(4), np.eye(4)),
            anext(client.map([IMAGE] * 40, concurrency=38, keep=True)),
            return_exceptions=True,
        )
        threads = threading.active_count()
        await until_there_are(40, client)
        assert threading.active_count() <= threads + 1
        calls.cancel()
        with suppress(asyncio.CancelledError):
            await calls
        assert not list(idle.jobs())


@on_a_loop
async def test_a_canceled_wait_leaves_the_callers_job(idle, idle_url):
    async with connect(idle_url) as client:
        job = await client.submit(IMAGE)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(job.result(), 0.1)
        assert (await job.refresh()).status == "queued"


@on_a_loop
async def test_a_job_is_deleted_though_its_call_is_canceled_twice_before_the_answer(idle, idle_url):
    async def cancel():
        for _ in range(2):
            call.cancel()
            await asyncio.sleep(0.05)

    async with connect(idle_url, transport=Meddling(cancel)) as client:
        call = asyncio.create_task(client.segment(IMAGE))
        with pytest.raises(asyncio.CancelledError):
            await call
    assert not list(idle.jobs())


@on_a_loop
async def test_a_break_just_before_the_client_closes_leaves_no_job(idle, idle_url):
    async with connect(idle_url) as client:
        async for _ in client.map([b"no image", IMAGE, IMAGE], return_errors=True):
            await until_there_are(2, client)
            break
    assert not list(idle.jobs())


@on_a_loop
async def test_a_lost_answer_makes_one_job(idle, idle_url):
    errors = [httpx.ReadError("connection reset")]

    async def lose_one():
        if errors:
            raise errors.pop()

    async with connect(idle_url, transport=Meddling(lose_one)) as client:
        job = await client.submit(IMAGE)
    assert not errors
    assert [each.id for each in idle.jobs()] == [job.id]


@on_a_loop
async def test_retries_let_the_loop_run_and_end_when_the_client_closes(caplog):
    async with connect(f"http://127.0.0.1:{free_port()}", patience=600) as client:
        asking = asyncio.create_task(client.version())
        while "retrying" not in caplog.text:
            await asyncio.sleep(0.01)
    with pytest.raises(ServiceError, match="closed"):
        await asking


@on_a_loop
async def test_the_plain_client_works_inside_a_running_loop_as_in_a_notebook(api):
    with Client(str(api.base_url), trust_env=False) as client:
        (result,) = client.map([IMAGE], **QUICK)
        assert_array_equal(client.segment(IMAGE, progress=print, **QUICK).labels, result.labels)
