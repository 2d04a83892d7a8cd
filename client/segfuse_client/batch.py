"""Many images through one server, a few at a time and in order."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Mapping
from functools import partial
from typing import Any

from segfuse import InputError
from segfuse.methods import is_tiled
from segfuse_client import uploads
from segfuse_client.connection import Connection
from segfuse_client.errors import JobCanceledError, JobFailedError, OptionError
from segfuse_client.job import Job, create
from segfuse_client.modes import Mode
from segfuse_client.outstanding import Outstanding
from segfuse_client.segmentations import RemoteSegmentation
from segfuse_client.uploads import Image, Upload


async def segment_each(
    connection: Connection[Mode],
    images: Iterable[Image] | AsyncIterable[Image],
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
    mode = connection.mode
    outstanding, ahead = Outstanding(mode), mode.queue(concurrency)

    async def segment(files: list[Upload]) -> Any:
        submit = partial(create, connection, "/v1/segmentations", files, options)
        try:
            return await outstanding.complete(submit, Job._follow, keep=keep)
        except (InputError, JobFailedError, JobCanceledError) as error:
            return await failed(error)

    async def failed(error: Exception) -> Exception:
        if return_errors and not _awaits_every_image(error):
            return error
        raise error

    try:
        async for image in images if isinstance(images, AsyncIterable) else _each(images):
            try:
                # Encoded now: a source of frames may write its next one into the same array.
                files = await mode.compute(partial(uploads.of_image, image, options))
                ahead.put(partial(segment, files))
            except InputError as error:
                ahead.put(partial(failed, error))
            if len(ahead) == concurrency:
                yield await ahead.take()
        while ahead:
            yield await ahead.take()
    finally:
        await ahead.cancel()
        await outstanding.abandon()


async def _each(images: Iterable[Image]) -> AsyncIterator[Image]:
    for image in images:
        yield image


def _awaits_every_image(error: Exception) -> bool:
    return isinstance(error, OptionError) or (
        isinstance(error, JobFailedError) and error.code == "model"
    )
