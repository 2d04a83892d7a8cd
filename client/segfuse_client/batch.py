"""Many images through one server, a few jobs at a time and in order."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping, Sized
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic

from segfuse import InputError, LimitError
from segfuse.methods import is_tiled
from segfuse_client import uploads
from segfuse_client.connection import Connection
from segfuse_client.errors import JobCanceledError, JobFailedError, OptionError
from segfuse_client.job import Job, create
from segfuse_client.modes import Mode
from segfuse_client.outstanding import Outstanding
from segfuse_client.segmentations import RemoteSegmentation
from segfuse_client.uploads import Image, Upload

Images = Iterable[Image] | AsyncIterable[Image]

BATCH_IMAGES = 8
SMALL_BYTES = 2**19


async def segment_each(
    connection: Connection[Mode],
    images: Images,
    options: Mapping[str, object],
    return_errors: bool,
    concurrency: int,
    keep: bool,
) -> AsyncGenerator[RemoteSegmentation[Mode] | Exception]:
    """See `Client.map`."""
    if uploads.is_one_image(images):
        raise InputError("map takes many images: pass a list, or Path(folder).glob('*.jpg')")
    if options.get("idempotency_key") is not None:
        raise OptionError("an idempotency_key names one job: give each image its own in submit")
    if is_tiled(options) and not keep:
        raise OptionError("a scene's result lasts only as long as its job: give keep=True")
    if concurrency < 1:
        raise InputError(f"concurrency={concurrency!r}: give a whole number from 1")
    batch = 1
    # Nobody notices that a list is read far ahead. A short one must still keep all workers busy.
    if isinstance(images, Sized) and not keep and options.get("callback") is None:
        batch = min(BATCH_IMAGES, len(images) // (2 * concurrency))
    async with aclosing(_Jobs(connection, options, keep, batch).run(images, concurrency)) as run:
        async for outcome in run:
            is_error = isinstance(outcome, Exception)
            if is_error and (not return_errors or _awaits_every_image(outcome)):
                raise outcome
            yield outcome


class _Jobs(Generic[Mode]):
    """Small images share a job, up to `batch` of them. An outcome is a result or an error."""

    def __init__(
        self, connection: Connection[Mode], options: Mapping[str, object], keep: bool, batch: int
    ) -> None:
        self._connection, self._options, self._keep, self._batch = connection, options, keep, batch
        self._outstanding = Outstanding(connection.mode)

    async def run(self, images: Images, concurrency: int) -> AsyncGenerator[Any]:
        """Each image's outcome."""
        ahead = self._connection.mode.queue(concurrency)
        try:
            async with aclosing(self._groups(images)) as groups:
                while (group := await anext(groups, None)) or ahead:
                    if group:
                        ahead.put(partial(self._segment, group))
                    if not group or len(ahead) == concurrency:
                        for outcome in await ahead.take():
                            yield outcome
        finally:
            await ahead.cancel()
            await self._outstanding.abandon()

    async def _groups(self, images: Images) -> AsyncGenerator[list[Upload] | InputError]:
        """The files of each job, or why an image cannot be sent."""
        small: list[Upload] = []
        async for image in images if isinstance(images, AsyncIterable) else _each(images):
            sent = await self._encoded(image)
            if self._batch > 1 and isinstance(sent, Upload) and _is_small(sent):
                small.append(sent)
                if len(small) >= self._batch:
                    yield small
                    small = []
                continue
            if small:
                yield small
                small = []
            yield [sent] if isinstance(sent, Upload) else sent
        if small:
            yield small

    async def _encoded(self, image: Image) -> Upload | InputError:
        """At once, since a source of frames may write its next one into the same array."""
        encode = partial(uploads.of_image, image, self._options)
        try:
            return (await self._connection.mode.compute(encode))[0]
        except InputError as error:
            return error

    async def _segment(self, group: list[Upload] | InputError) -> list[Any]:
        """The outcomes. A batch that is too large is halved, and one that fails is taken apart."""
        if isinstance(group, InputError):
            return [group]
        alone = {"expect_prompts": self._keep, **self._options}
        together = alone | {"expect_prompts": None}
        try:
            if len(group) == 1:
                return [await self._complete("/v1/segmentations", group, alone)]
            files = [each._replace(field="images") for each in group]
            return list(await self._complete("/v1/batches", files, together))
        except (InputError, JobFailedError, JobCanceledError) as error:
            if len(group) == 1 or isinstance(error, JobCanceledError) or _awaits_every_image(error):
                return [error] * len(group)
            size = 1
            if isinstance(error, LimitError):
                size = self._batch = min(self._batch, len(group) // 2)
        parts = (group[start : start + size] for start in range(0, len(group), size))
        return [outcome for part in parts for outcome in await self._segment(part)]

    async def _complete(self, path: str, files: list[Upload], options: Mapping[str, object]) -> Any:
        submit = partial(create, self._connection, path, files, options)
        return await self._outstanding.complete(submit, Job._follow, keep=self._keep)


async def _each(images: Iterable[Image]) -> AsyncIterator[Image]:
    for image in images:
        yield image


def _is_small(upload: Upload) -> bool:
    if isinstance(upload.content, Path):
        with suppress(OSError):  # which its own job will tell of
            return upload.content.stat().st_size <= SMALL_BYTES
    return isinstance(upload.content, bytes) and len(upload.content) <= SMALL_BYTES


def _awaits_every_image(error: Exception) -> bool:
    return isinstance(error, OptionError) or (
        isinstance(error, JobFailedError) and error.code == "model"
    )
