"""Inputs that a request names by URL, in the folders and buckets that the operator has listed.

Each is copied when its job is made, so nothing that later befalls it can change or fail the job.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import structlog
from flask import request
from obstore.exceptions import BaseError, PermissionDeniedError
from werkzeug.exceptions import RequestEntityTooLarge, ServiceUnavailable

from segfuse import InputError
from segfuse_api.problems import WrongOptions
from segfuse_shared.blobs import CHUNK_BYTES, bucket
from segfuse_shared.locations import Location
from segfuse_shared.settings import Settings

URL_LENGTH = 1024

log = structlog.get_logger()


def read(url: str, settings: Settings) -> Iterator[bytes]:
    """The file's content, in chunks."""
    if not settings.input_urls:
        raise WrongOptions(
            "named inputs are off on this server: upload the file, or have the operator list "
            "its folder or bucket in SEGFUSE_INPUT_URLS"
        )
    if len(url.encode()) > URL_LENGTH:
        raise InputError(f"an input's URL has at most {URL_LENGTH} bytes")
    try:
        location = Location.parse(url)
    except ValueError as error:
        raise InputError(f"{url}: {error}") from None
    _check_listed(url, location, settings.input_urls, settings.blob_url)
    return (_from_bucket if location.bucket else _from_folder)(url, location, settings)


def _check_listed(
    url: str, location: Location, listed: Sequence[Location], blobs: Location | None
) -> None:
    """The blob store never counts as listed, since it holds every key's jobs."""
    if not any(each.holds(location) for each in listed) or (blobs and blobs.holds(location)):
        raise InputError(
            f"{url}: this server may not read there: its operator can add it to SEGFUSE_INPUT_URLS"
        )


def _check_size(size: int) -> None:
    if size > (request.max_content_length or 0):
        raise RequestEntityTooLarge


def _from_bucket(url: str, location: Location, settings: Settings) -> Iterator[bytes]:
    objects = bucket(Location(location.bucket, ""), settings.blob_timeout)
    if not location.path:
        raise InputError(f"{url}: that is a bucket: name a file in it")
    try:
        found = objects.get(location.path)
        _check_size(found.meta["size"])
        yield from map(bytes, found.stream(CHUNK_BYTES))
    except FileNotFoundError:
        raise InputError(f"{url}: there is no such file") from None
    except PermissionDeniedError:
        raise InputError(f"{url}: the bucket denies this server access") from None
    except (BaseError, OSError) as error:
        log.warning("input not read", error=str(error).partition("\n")[0])
        raise ServiceUnavailable(f"{url}: the bucket does not answer", retry_after=2) from None


def _from_folder(url: str, location: Location, settings: Settings) -> Iterator[bytes]:
    real, blobs = _resolved(location), settings.blob_url and _resolved(settings.blob_url)
    _check_listed(url, real, [*map(_resolved, settings.input_urls)], blobs)
    try:
        with ExitStack() as opened:
            descriptor = _open_without_links(Path(real.path), opened)
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise InputError(f"{url}: that is not a file")
            _check_size(found.st_size)
            yield from iter(lambda: os.read(descriptor, CHUNK_BYTES), b"")
    except OSError as error:
        raise InputError(f"{url}: cannot read the file ({error.strerror})") from None


def _resolved(location: Location) -> Location:
    return location if location.bucket else Location("", os.path.realpath(location.path))


def _open_without_links(path: Path, opened: ExitStack) -> int:
    """Step by step, so that a link that is put there after the check leads nowhere."""
    passing = getattr(os, "O_PATH", os.O_RDONLY)  # needs no right to list a folder
    descriptor = None
    for left, step in enumerate(path.parts, 1 - len(path.parts)):
        mode = passing | os.O_DIRECTORY if left else os.O_RDONLY | os.O_NONBLOCK  # for a pipe
        descriptor = os.open(step, mode | os.O_NOFOLLOW, dir_fd=descriptor)
        opened.callback(os.close, descriptor)
    assert descriptor is not None
    return descriptor
