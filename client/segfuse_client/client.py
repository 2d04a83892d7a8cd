"""The two clients: the library's functions, run by a server."""

from collections.abc import AsyncGenerator
from typing import Any, Self

import httpx

from segfuse_client.calls import call, stream
from segfuse_client.connection import PATIENCE, Connection
from segfuse_client.data_sets import DataSetCalls
from segfuse_client.fusing import FusingCalls
from segfuse_client.job import Job, job_path
from segfuse_client.modes import Async, Mode, Sync
from segfuse_client.segmenting import SegmentingCalls
from segfuse_client.state import Status
from segfuse_client.uploads import form_fields


class BaseClient(SegmentingCalls[Mode], FusingCalls[Mode], DataSetCalls[Mode]):
    """The calls of `Client` and `AsyncClient`. `calls.py` says how each is written once."""

    _mode_type: type[Mode]

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        patience: float = PATIENCE,
        **http: Any,
    ) -> None:
        super().__init__(Connection(url, key, patience, self._mode_type, **http))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._connection.url!r})"

    @call
    async def close(self) -> None:
        """Close the connections, and end any retries. Jobs run on, and results stay usable."""
        await self._mode.close()

    @call
    async def job(self, job_id: str) -> Job[Any, Mode]:
        """The `Job` with this id, made earlier with the same key; else a `NotFoundError`."""
        return Job(self._connection, await self._connection.json("GET", job_path(job_id)))

    @stream
    async def jobs(
        self, *, status: Status | None = None, kind: str | None = None
    ) -> AsyncGenerator[Job[Any, Mode]]:
        """This key's jobs, newest first: all, or those of a `status` or `kind` (see `JobState`)."""
        query = httpx.QueryParams(form_fields({"status": status, "kind": kind}))
        while True:
            page = await self._connection.json("GET", "/v1/jobs", params=query)
            for described in page["jobs"]:
                yield Job(self._connection, described)
            if not page["next"]:
                return
            # Not its path, whose prefix is the server's and may differ from a proxy's.
            query = httpx.URL(page["next"]).params

    @call
    async def methods(self) -> dict[str, dict[str, Any]]:
        """The server's methods by name, each with its options, and whether it is `available`."""
        catalogue = await self._connection.json("GET", "/v1/methods")
        return {method["name"]: method for method in catalogue["methods"]}

    @call
    async def version(self) -> str:
        """The version of segfuse that the server runs."""
        return (await self._connection.json("GET", "/openapi.json"))["info"]["version"]


class Client(BaseClient[Sync]):
    """A segfuse server. Any number of threads may share one client.

    Parameters
    ----------
    url : str
        The server's address.
    key : str, optional
        The API key, where the server wants one; by default `SEGFUSE_CLIENT_KEY`.
    patience : float, default 60
        For how many seconds to retry while the server is unreachable or busy.
    **http
        Goes to `httpx.Client`: `verify`, `proxy`, `timeout` and so on.

    Notes
    -----
    A call that takes `**options` sends them all, since a newer server may know more. Among them,
    `callback` is the URL of a webhook, `callback_secret` signs it, and an `idempotency_key` makes a
    repeated call give the same job. Any call raises `AccessError` if the key is wrong, and
    `UnavailableError` once `patience` has run out.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> with Client("http://127.0.0.1:8000") as client:
    ...     result = client.segment("examples/coffee.jpg")
    >>> result.cut(regions=12).shape
    (321, 481)
    """

    _mode_type = Sync

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(BaseClient[Async]):
    """A segfuse server, for asyncio. It has the calls of `Client`, to be awaited.

    Parameters
    ----------
    url, key, patience
        As for `Client`.
    **http
        Goes to `httpx.AsyncClient`.

    Notes
    -----
    `map`, `jobs` and a job's `events` are asynchronous generators. Canceling `map`, or a call that
    waits for its result, deletes the unfinished jobs. A client belongs to one event loop.

    Examples
    --------
    >>> import asyncio
    >>> from segfuse_client import AsyncClient
    >>> async def count_regions(*photos):
    ...     async with AsyncClient("http://127.0.0.1:8000") as client:
    ...         return [result.region_count async for result in client.map(photos, regions=12)]
    >>> asyncio.run(count_regions("examples/coffee.jpg", "examples/cat.jpg"))
    [12, 12]
    """

    _mode_type = Async

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
