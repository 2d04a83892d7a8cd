"""The calls that segment images."""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from functools import partial
from typing import Literal, Unpack, overload

from segfuse import Progress
from segfuse.methods import MethodName
from segfuse_client import uploads
from segfuse_client.batch import segment_each
from segfuse_client.calls import Handle, call
from segfuse_client.job import Job, create
from segfuse_client.modes import Async, Mode, Sync, Work
from segfuse_client.options import SceneJobOptions, SegmentJobOptions
from segfuse_client.outstanding import finish
from segfuse_client.scenes import RemoteScene
from segfuse_client.segmentations import RemoteSegmentation
from segfuse_client.uploads import Image


class SegmentingCalls(Handle[Mode]):
    @overload
    def segment(
        self: "SegmentingCalls[Sync]",
        image: Image,
        method: MethodName | None = ...,
        *,
        progress: Progress | None = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> RemoteSegmentation[Sync]: ...

    @overload
    def segment(
        self: "SegmentingCalls[Sync]",
        image: Image,
        method: Literal["hierarchy"] | None = ...,
        *,
        progress: Progress | None = ...,
        **options: Unpack[SceneJobOptions],
    ) -> RemoteScene[Sync]: ...

    @overload
    def segment(
        self: "SegmentingCalls[Async]",
        image: Image,
        method: MethodName | None = ...,
        *,
        progress: Progress | None = ...,
        **options: Unpack[SegmentJobOptions],
    ) -> Work[RemoteSegmentation[Async]]: ...

    @overload
    def segment(
        self: "SegmentingCalls[Async]",
        image: Image,
        method: Literal["hierarchy"] | None = ...,
        *,
        progress: Progress | None = ...,
        **options: Unpack[SceneJobOptions],
    ) -> Work[RemoteScene[Async]]: ...

    def segment(  # type: ignore[misc]  # its options are those that help() lists
        self,
        image: Image,
        method: MethodName | None = None,
        *,
        progress: Progress | None = None,
        **options: Unpack[SegmentJobOptions],
    ) -> object:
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
            `expect_prompts=True` makes the first `select` quicker, and False spares the server.

        Returns
        -------
        RemoteSegmentation
            Or at `working_size="full"`, a `RemoteScene`.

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
        submit = partial(self.submit, image, method, **options)
        return self._mode.call(finish(self._mode, submit, progress))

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

    @overload
    def map(
        self: "SegmentingCalls[Sync]",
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
        self: "SegmentingCalls[Sync]",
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
        self: "SegmentingCalls[Async]",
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
        self: "SegmentingCalls[Async]",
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
            asynchronous. A list is quickest, since up to eight of its small images share a job.
        method, **options
            As for `segment`, but without `idempotency_key`.
        return_errors : bool, default False
            Give a bad image's error in place of its result, and go on. An error that is not one
            image's own, such as a wrong key or option, is raised all the same.
        concurrency : int, default 4
            The most jobs that are sent, or whose results are held, ahead of the caller.
        keep : bool, default False
            Give each image a job that stays on the server until it expires. By default a job is
            deleted once its arrays are fetched. Leaving the loop early deletes the unfinished ones.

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
