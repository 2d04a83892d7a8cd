"""The library's three functions, run by a server."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Sequence
from functools import partial
from typing import Any, Literal, Self, TypeVar, Unpack, overload

import httpx

from segfuse import Progress, Scores
from segfuse.fusion import CriterionName
from segfuse.methods import MethodName
from segfuse_client import uploads
from segfuse_client.batch import segment_each
from segfuse_client.calls import Handle, Pending, call, resolved, stream
from segfuse_client.connection import PATIENCE, Connection
from segfuse_client.job import Job, create, job_path
from segfuse_client.modes import Async, Mode, Sync
from segfuse_client.options import EvaluateJobOptions, FuseJobOptions, SegmentJobOptions
from segfuse_client.outstanding import complete
from segfuse_client.results import RemoteConsensus, RemoteSegmentation
from segfuse_client.state import Status
from segfuse_client.uploads import Image, Maps, form_fields

Result = TypeVar("Result")


class BaseClient(Handle[Mode]):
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
    async def segment(
        self,
        image: Image,
        method: MethodName | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[SegmentJobOptions],
    ) -> RemoteSegmentation[Mode]:
        """Divide an image into regions, as `segfuse.segment` does.

        Parameters
        ----------
        image : path-like, bytes or ndarray
            A file, its content, or any array that the library takes. A string that starts with
            "s3://" or "file://" names a file that the server reads, here and in the other calls.
        method : str, optional
            One of `segfuse.segment`'s; by default the server's default.
        progress : callable, optional
            Called with the stage and the share that is done. If it raises, or the wait is
            interrupted or canceled, the job is deleted.
        **options
            Those of the method, `page` and `bands` for a file, and those that `Client` notes.

        Returns
        -------
        RemoteSegmentation

        Raises
        ------
        InputError
            If the image is bad or too large (`LimitError`), or an option is wrong (`OptionError`).
        ServiceError
            If the server gives no result for another reason.

        Examples
        --------
        >>> Client("http://127.0.0.1:8000").segment("examples/cat.jpg", regions=12).region_count
        12
        """
        return await self._finish(partial(self.submit, image, method, **options), progress)

    @call
    async def fuse(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        image: Image | None = None,
        names: Sequence[str] | None = None,
        progress: Progress | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> RemoteConsensus[Mode]:
        """Fuse several segmentations of one image into one, as `segfuse.fuse` does.

        Parameters
        ----------
        maps : iterable of path-like, bytes or ndarray
            Label maps, volumes, probabilities or stacks of masks. A stack, or a file of several
            maps, may stand alone.
        criterion : str, optional
            One of `segfuse.fuse`'s; by default the server's default.
        image : path-like, bytes or ndarray, optional
            The picture that was labelled, whose edges settle the disputed pixels.
        names : sequence of str, optional
            What to call the maps in messages and in the report.
        progress : callable, optional
            As for `segment`.
        **options
            Those of the criterion, `image_id` for COCO JSON, and those that `Client` notes.

        Returns
        -------
        RemoteConsensus

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> import numpy as np
        >>> maps = np.array([[[0, 0, 7, 7]], [[0, 0, 7, 255]], [[0, 0, 0, 2]]])
        >>> Client("http://127.0.0.1:8000").fuse(maps, void=255).labels
        array([[0, 0, 7, 2]])
        """
        submit = partial(self.submit_fusion, maps, criterion, image=image, names=names, **options)
        return await self._finish(submit, progress)

    @call
    async def evaluate(
        self, labels: Image, truths: Image | Iterable[Image], **options: Unpack[EvaluateJobOptions]
    ) -> Scores:
        """Score a label map, as `segfuse.evaluate` does.

        Parameters
        ----------
        labels : path-like, bytes or ndarray
            A map of integer ids.
        truths : path-like, bytes or ndarray, or iterable of them
            One map for each annotator. A .mat file brings all its truths.
        **options
            Those of `segfuse.evaluate`, and those that `Client` notes.

        Returns
        -------
        Scores

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> import numpy as np
        >>> Client("http://127.0.0.1:8000").evaluate(np.eye(4), 1 - np.eye(4)).covering
        1.0
        """
        # The scores hold no way back to the job.
        submit = partial(self.submit_evaluation, labels, truths, **options)
        return await self._finish(submit, keep=False)

    @call
    async def submit(
        self, image: Image, method: MethodName | None = None, **options: Unpack[SegmentJobOptions]
    ) -> Job[RemoteSegmentation[Mode], Mode]:
        """Start a segmentation, and return once the server has accepted it.

        Parameters
        ----------
        image, method, **options
            As for `segment`.

        Returns
        -------
        Job of RemoteSegmentation
        """
        files = await self._mode.compute(partial(uploads.of_image, image, options))
        fields = {**options, "method": method}
        return await create(self._connection, "/v1/segmentations", files, fields)

    @call
    async def submit_fusion(
        self,
        maps: Maps,
        criterion: CriterionName | None = None,
        *,
        image: Image | None = None,
        names: Sequence[str] | None = None,
        **options: Unpack[FuseJobOptions],
    ) -> Job[RemoteConsensus[Mode], Mode]:
        """Start a fusion, and return once the server has accepted it.

        Parameters
        ----------
        maps, criterion, image, names, **options
            As for `fuse`.

        Returns
        -------
        Job of RemoteConsensus
        """
        encode = partial(uploads.of_fusion, maps, names, image, options.get("kind"))
        files = await self._mode.compute(encode)
        fields = {**options, "criterion": criterion}
        return await create(self._connection, "/v1/fusions", files, fields)

    @call
    async def submit_evaluation(
        self, labels: Image, truths: Image | Iterable[Image], **options: Unpack[EvaluateJobOptions]
    ) -> Job[Scores, Mode]:
        """Start an evaluation, and return once the server has accepted it.

        Parameters
        ----------
        labels, truths, **options
            As for `evaluate`.

        Returns
        -------
        Job of Scores
        """
        encode = partial(uploads.of_evaluation, labels, truths, options.get("kind"))
        files = await self._mode.compute(encode)
        return await create(self._connection, "/v1/evaluations", files, options)

    @overload
    def map(
        self: "BaseClient[Sync]",
        images: Iterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: Literal[False] = ...,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> Generator[RemoteSegmentation[Sync]]: ...

    @overload
    def map(
        self: "BaseClient[Sync]",
        images: Iterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: bool,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> Generator[RemoteSegmentation[Sync] | Exception]: ...

    @overload
    def map(
        self: "BaseClient[Async]",
        images: Iterable[Image] | AsyncIterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: Literal[False] = ...,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> AsyncGenerator[RemoteSegmentation[Async]]: ...

    @overload
    def map(
        self: "BaseClient[Async]",
        images: Iterable[Image] | AsyncIterable[Image],
        method: MethodName | None = ...,
        *,
        return_errors: bool,
        concurrency: int = ...,
        keep: bool = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> AsyncGenerator[RemoteSegmentation[Async] | Exception]: ...

    def map(
        self,
        images: Iterable[Image] | AsyncIterable[Image],
        method: MethodName | None = None,
        *,
        return_errors: bool = False,
        concurrency: int = 4,
        keep: bool = False,
        **options: Unpack[SegmentJobOptions],
    ) -> object:
        """Segment many images, and give the results in their order.

        Parameters
        ----------
        images : iterable of path-like, bytes or ndarray
            Read only as far as needed, so it may be endless. For an `AsyncClient` it may be
            asynchronous.
        method, **options
            As for `segment`, but without `idempotency_key`.
        return_errors : bool, default False
            Give a bad image's error in place of its result, and go on. An error that is not one
            image's own, such as a wrong key or option, is raised all the same.
        concurrency : int, default 4
            The most images that are sent, or whose results are held, ahead of the caller.
        keep : bool, default False
            Leave each job on the server until it expires. By default it is deleted as soon as
            its arrays are fetched. Leaving the loop early deletes the unfinished ones.

        Yields
        ------
        RemoteSegmentation or Exception

        Raises
        ------
        InputError, ServiceError
            As for `segment`.

        Examples
        --------
        >>> client = Client("http://127.0.0.1:8000")
        >>> results = client.map(["examples/cat.jpg", "missing.jpg"], return_errors=True)
        >>> [type(result).__name__ for result in results]
        ['RemoteSegmentation', 'InputError']
        """
        fields = {**options, "method": method}
        results = segment_each(self._connection, images, fields, return_errors, concurrency, keep)
        return self._mode.stream(results)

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

    async def _finish(
        self,
        submit: Callable[[], Pending[Job[Result, Mode]]],
        progress: Progress | None = None,
        *,
        keep: bool = True,
    ) -> Result:
        return await complete(
            self._mode, resolved(submit()), lambda job: job._follow(progress), keep=keep
        )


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
    `map`, `jobs` and a job's `events` are asynchronous generators. Canceling `segment`, `fuse`,
    `evaluate` or `map` deletes their unfinished jobs. A client belongs to one event loop.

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
