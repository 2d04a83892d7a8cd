"""Requests to one server. Every request of the API is safe to repeat, so each is retried."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from threading import Event
from typing import Any

import httpx

from segfuse import InputError
from segfuse_client.errors import ServiceError, UnavailableError, error_of, message_of
from segfuse_client.retries import retrying, seconds_in

KEY_VARIABLE = "SEGFUSE_CLIENT_KEY"
PATIENCE = 60.0
TEMPORARY = frozenset({408, 429, 502, 503, 504})
PROMPTLY = 10  # seconds, for an answer that takes no work
LONG_POLL_SECONDS = 25  # under the idle limit of common proxies
# A server may draw a large picture for a while, after a wait for its turn.
TIMEOUT = httpx.Timeout(120, connect=5, pool=None)


class Connection:
    """Any number of threads may share one."""

    def __init__(
        self, url: str, key: str | None = None, patience: float = PATIENCE, **http: Any
    ) -> None:
        address = _checked_url(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        """For messages: without any password."""
        self._patience, self._closed = patience, Event()
        http.setdefault("timeout", TIMEOUT)
        self._http = httpx.Client(base_url=address, **http)
        self._http.headers["User-Agent"] = f"segfuse-client/{version('segfuse')}"
        if key := _checked_key(os.environ.get(KEY_VARIABLE, "") if key is None else key):
            self._http.headers["Authorization"] = f"Bearer {key}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Results get pickled into caches and logs, where the key must not follow them."""
        return Connection, (self.url, None, self._patience)

    def close(self) -> None:
        self._closed.set()
        self._http.close()

    def request(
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

        def attempt() -> httpx.Response:
            if self._closed.is_set():
                raise ServiceError("the client was closed: make a new one")
            if long_poll:
                seconds = int(max(0, min(until - time.monotonic(), LONG_POLL_SECONDS)))
                more.update(headers={"Prefer": f"wait={seconds}"}, timeout=seconds + PROMPTLY)
            try:
                request = self._http.build_request(method, path, **more)
                answer = self._http.send(request, stream=stream)
                if answer.is_success:
                    return answer
                answer.read()
            except httpx.TransportError as error:
                cause = str(error) or type(error).__name__
                raise UnavailableError(f"no answer from {self.url}: {cause}") from None
            if answer.status_code not in TEMPORARY:
                raise error_of(answer)
            retry_after = seconds_in(answer.headers.get("Retry-After", ""))
            raise UnavailableError(message_of(answer), answer.status_code, retry_after)

        return retrying(self._patience, until, self._closed)(attempt)

    def json(self, method: str, path: str, **more: Any) -> Any:
        answer = self.request(method, path, **more)
        try:
            return answer.json()
        except ValueError:
            raise ServiceError(
                f"{self.url} does not answer like a segfuse server: check the address",
                answer.status_code,
            ) from None

    def events(self, path: str) -> Iterator[str]:
        """The data of each server-sent event, until the stream closes or breaks."""
        answer = self.request("GET", path, stream=True)
        with closing(answer), suppress(httpx.TransportError):
            pending = b""
            # Not `iter_lines`, which also splits at U+2028, as a file's name may hold.
            for chunk in answer.iter_bytes():
                *lines, pending = (pending + chunk).split(b"\n")
                yield from (line[5:].decode() for line in lines if line.startswith(b"data:"))

    def rest(self, seconds: float) -> None:
        """Sleep, but no longer than the connection is open."""
        self._closed.wait(seconds)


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
