"""Requests to one server. Every request of the API is safe to repeat, so each is retried."""

import math
import os
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Generic

import httpx

from segfuse import InputError
from segfuse.io import replacing
from segfuse_client.errors import (
    ClosedError,
    DrawingError,
    ServiceError,
    UnavailableError,
    error_of,
    temporary_error_of,
)
from segfuse_client.modes import Mode, Sync
from segfuse_client.retries import log, retrying, seconds_in

KEY_VARIABLE = "SEGFUSE_CLIENT_KEY"
PATIENCE = 60.0
TEMPORARY = frozenset({408, 429, 502, 503, 504})
PROMPTLY = 10  # seconds, for an answer that takes no work
LONG_POLL_SECONDS = 25  # under the idle limit of common proxies
# A server may draw a large picture for a while, after a wait for its turn.
TIMEOUT = httpx.Timeout(120, connect=5, pool=None)
# It copies all of a scene into its store before it answers.
SCENE_TIMEOUT = httpx.Timeout(120, connect=5, pool=None, read=3600)


class Connection(Generic[Mode]):
    """Any number of threads, or of one event loop's tasks, may share one."""

    def __init__(
        self,
        url: str,
        key: str | None = None,
        patience: float = PATIENCE,
        mode: type[Mode] = Sync,  # type: ignore[assignment]
        /,
        **http: Any,
    ) -> None:
        address = _checked_url(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        """For messages: without any password."""
        self._patience = patience
        http.setdefault("timeout", TIMEOUT)
        self.mode: Mode = mode(base_url=address, **http)
        headers = self.mode.http.headers
        headers["User-Agent"] = f"segfuse-client/{version('segfuse')}"
        if key := _checked_key(os.environ.get(KEY_VARIABLE, "") if key is None else key):
            headers["Authorization"] = f"Bearer {key}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Results get pickled into caches and logs, where the key must not follow them."""
        return Connection, (self.url, None, self._patience, type(self.mode))

    async def request(
        self,
        method: str,
        path: str,
        *,
        until: float = math.inf,
        long_poll: bool = False,
        stream: bool = False,
        **more: Any,
    ) -> httpx.Response:
        """The first answer that is no temporary failure.

        Neither retries nor a `long_poll`, which waits for a job to end, go on after `until` on
        the monotonic clock.
        """

        async def attempt() -> httpx.Response:
            if self.mode.closed.is_set():
                raise ClosedError
            if long_poll:
                seconds = int(max(0, min(until - time.monotonic(), LONG_POLL_SECONDS)))
                more.update(headers={"Prefer": f"wait={seconds}"}, timeout=seconds + PROMPTLY)
            try:
                request = self.mode.http.build_request(method, path, **more)
                answer = await self.mode.send(request, stream)
                if answer.is_success:
                    return answer
                await self.mode.read(answer)
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
                raise UnavailableError(f"no answer from {self.url}: {cause}") from None
            if answer.status_code not in TEMPORARY:
                raise error_of(answer)
            raise temporary_error_of(answer, seconds_in(answer.headers.get("Retry-After", "")))

        return await retrying(self._patience, until, self.mode.sleep)(attempt)

    async def json(self, method: str, path: str, **more: Any) -> Any:
        answer = await self.request(method, path, **more)
        try:
            return answer.json()
        except ValueError:
            raise ServiceError(
                f"{self.url} does not answer like a segfuse server: check the address",
                answer.status_code,
            ) from None

    async def save(self, path: str, to: str | os.PathLike[str], query: Mapping[str, str]) -> None:
        """Write an answer to a file as it comes, however long a worker takes to draw it."""

        async def is_saved() -> bool:
            try:
                answer = await self.request("GET", path, until=0, stream=True, params=query)
            except DrawingError as error:
                await self.mode.sleep(error.retry_after)
                return False
            try:
                with replacing(to) as file:
                    async for chunk in self.mode.chunks(answer):
                        file.write(chunk)
            except httpx.TransportError as error:
                raise UnavailableError(f"the download broke off: {error}") from None
            finally:
                await self.mode.release(answer)
            if warning := answer.headers.get("Segfuse-Warning"):
                log.warning(warning)
            return True

        while not await retrying(self._patience, math.inf, self.mode.sleep)(is_saved):
            pass  # the server is well, so the next failure has all our patience

    async def events(self, path: str) -> AsyncGenerator[str]:
        """The data of each server-sent event, until the stream closes or breaks."""
        answer, pending = await self.request("GET", path, stream=True), b""
        try:
            with suppress(httpx.TransportError):
                # Not by httpx's lines, which also end at U+2028, as a file's name may hold.
                async for chunk in self.mode.chunks(answer):
                    *lines, pending = (pending + chunk).split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:"):
                            yield line[5:].decode()
        finally:
            await self.mode.release(answer)


def _checked_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host and not address.query:
            return address.copy_with(fragment=None)
    raise InputError("the server's address must look like http://HOST:PORT or https://HOST")


def _checked_key(key: str) -> str:
    """Checked here, since the HTTP library's complaint would quote it."""
    key = key.strip()  # as read from a file
    if not (key.isascii() and key.isprintable()):
        raise InputError("the key holds a character that is not printable ASCII: copy it again")
    return key
