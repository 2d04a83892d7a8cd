"""All that differs between `Client` and `AsyncClient`: how each waits.

The rest of the package is coroutines, which await only each other and their mode. `Sync` blocks
where `Async` suspends, so its coroutines run to their end in the caller's thread, with no event
loop.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Any, Generic

import httpx
from typing_extensions import TypeVar

from segfuse_client.errors import ClosedError

T = TypeVar("T")
Work = Coroutine[Any, Any, T]

GRACE = 2  # seconds, for the answer to a request that was sent just before its call was canceled


class Sync:
    """The mode of `Client`."""

    def __init__(self, **http: Any) -> None:
        self.http, self.closed = httpx.Client(**http), Event()

    @staticmethod
    def call(work: Work[T]) -> T:
        try:
            work.send(None)
        except StopIteration as end:
            return end.value
        work.close()
        raise TypeError("Client cannot wait for the event loop: use AsyncClient")

    def stream(self, items: AsyncGenerator[T]) -> Generator[T]:
        try:
            with suppress(StopAsyncIteration):
                while True:
                    yield self.call(items.asend(None))
        finally:
            self.call(items.aclose())

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        return self.http.send(request, stream=stream)

    async def read(self, answer: httpx.Response) -> None:
        answer.read()

    async def chunks(self, answer: httpx.Response) -> AsyncIterator[bytes]:
        for chunk in answer.iter_bytes():
            yield chunk

    async def release(self, answer: httpx.Response) -> None:
        answer.close()

    async def sleep(self, seconds: float) -> None:
        self.closed.wait(seconds)

    async def compute(self, function: Callable[[], T]) -> T:
        return function()

    async def shield(self, work: Work[T]) -> T:
        return await work

    async def acquire(self, work: Work[T], undo: Callable[[T], Work[None]]) -> T:
        return await work

    def queue(self, concurrency: int) -> "ThreadQueue[Any]":
        return ThreadQueue(concurrency)

    async def close(self) -> None:
        self.closed.set()
        self.http.close()


class Async:
    """The mode of `AsyncClient`."""

    def __init__(self, **http: Any) -> None:
        self.http, self.closed = httpx.AsyncClient(**http), asyncio.Event()
        self._queued: set[asyncio.Task[Any]] = set()
        self._shielded: set[asyncio.Task[Any]] = set()

    def call(self, work: Work[T]) -> Work[T]:
        return work

    def stream(self, items: AsyncGenerator[T]) -> AsyncGenerator[T]:
        return items

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        return await self.http.send(request, stream=stream)

    async def read(self, answer: httpx.Response) -> None:
        await answer.aread()

    def chunks(self, answer: httpx.Response) -> AsyncIterator[bytes]:
        return answer.aiter_bytes()

    async def release(self, answer: httpx.Response) -> None:
        await answer.aclose()

    async def sleep(self, seconds: float) -> None:
        """No longer than the client is open."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.closed.wait()

    async def compute(self, function: Callable[[], T]) -> T:
        """For what would hold up the event loop: encoding, decoding and saving."""
        return await asyncio.to_thread(function)

    async def shield(self, work: Work[T]) -> T:
        """Work that ends even if its caller is canceled. `close` waits for it."""
        return await asyncio.shield(_start(work, self._shielded))

    async def acquire(self, work: Work[T], undo: Callable[[T], Work[None]]) -> T:
        """What `work` makes. If the caller is canceled just before it is made, it is undone."""
        making = asyncio.create_task(work)

        async def take_back() -> None:
            with suppress(Exception):
                await undo(await asyncio.wait_for(making, GRACE))

        try:
            return await asyncio.shield(making)
        except asyncio.CancelledError:
            await self.shield(take_back())
            raise

    def queue(self, concurrency: int) -> "TaskQueue[Any]":
        return TaskQueue(self._queued)

    async def close(self) -> None:
        # A `break` closes an asynchronous generator only later, too late to delete its jobs.
        await _cancel(self._queued)
        await asyncio.gather(*self._shielded, return_exceptions=True)
        self.closed.set()
        await self.http.aclose()


Mode = TypeVar("Mode", bound=Sync | Async, default=Sync)


class ThreadQueue(Generic[T]):
    """Coroutines that run at once, and whose results are taken in order."""

    def __init__(self, concurrency: int) -> None:
        self._pool = ThreadPoolExecutor(concurrency, "segfuse-client")
        self._futures: deque[Future[T]] = deque()

    def __len__(self) -> int:
        return len(self._futures)

    def put(self, work: Callable[[], Work[T]]) -> None:
        self._futures.append(self._pool.submit(lambda: Sync.call(work())))

    async def take(self) -> T:
        return self._futures.popleft().result()

    async def cancel(self) -> None:
        """A thread that has begun cannot be stopped from here."""
        self._pool.shutdown(wait=False, cancel_futures=True)


class TaskQueue(Generic[T]):
    """A `ThreadQueue` on the event loop."""

    def __init__(self, running: set[asyncio.Task[Any]]) -> None:
        self._running = running
        self._tasks: deque[asyncio.Task[T]] = deque()

    def __len__(self) -> int:
        return len(self._tasks)

    def put(self, work: Callable[[], Work[T]]) -> None:
        self._tasks.append(_start(work(), self._running))

    async def take(self) -> T:
        await asyncio.wait([self._tasks[0]])
        if (task := self._tasks.popleft()).cancelled():
            raise ClosedError
        return task.result()

    async def cancel(self) -> None:
        await _cancel(set(self._tasks))


def _start(work: Work[T], running: set[asyncio.Task[Any]]) -> asyncio.Task[T]:
    running.add(task := asyncio.create_task(work))
    task.add_done_callback(running.discard)
    return task


def _cancel(tasks: set[asyncio.Task[Any]]) -> Awaitable[object]:
    for task in tasks:
        task.cancel()
    return asyncio.gather(*tasks, return_exceptions=True)
