"""Taking files and options from a request, as a multipart form or as a bare body and a query."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

from flask import g, request
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge

from segfuse import InputError, LimitError
from segfuse.methods import is_tiled
from segfuse_api import named_inputs
from segfuse_api.context import service
from segfuse_api.spools import SPOOL_BYTES

NAME_LENGTH = 255
NAMED = "_url"  # after a file field's name, makes the option that names its files


class Upload(NamedTuple):
    """A file that was sent or named: a stretch of a stream, which may hold others too."""

    field: str
    name: str
    stream: IO[bytes]
    start: int
    size: int

    def read(self) -> bytes:
        self.stream.seek(self.start)
        return self.stream.read(self.size)


def refuse_options() -> None:
    if request.args:
        raise InputError(f"unknown option {next(iter(request.args))!r}: this request takes none")


def query_options() -> dict[str, str]:
    return _options(request.args)


def options_alone() -> dict[str, Any]:
    """The options of a request that has no files: in the query, a form or a JSON object."""
    request.max_content_length = SPOOL_BYTES
    options: dict[str, Any] = _options(request.values)
    body = _json_body() if request.is_json and request.data else request.data or {}
    if request.files or not isinstance(body, dict):
        raise InputError("send only options: in the query, as a form or as a JSON object")
    return options | body


def _json_body() -> object:
    try:
        return json.loads(request.data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is not valid JSON: {error}") from None


def _options(values: MultiDict[str, str]) -> dict[str, str]:
    """A repeated option becomes a list with commas."""
    return {name: ",".join(given) for name in values if (given := _given(values, name))}


def _given(values: MultiDict[str, str], name: str) -> list[str]:
    """A form's blank field is not given."""
    return [value for value in values.getlist(name) if value]


@contextmanager
def received(
    fields: Mapping[str, bool], optional: Set[str], *, may_be_scene: bool = False
) -> Iterator[tuple[list[Upload], dict[str, str]]]:
    """The files of these fields, in their order, and the options.

    A scene has a limit of its own, if the query tells of it before the body is read.
    """
    is_form = request.mimetype == "multipart/form-data"
    is_scene = may_be_scene and is_tiled(request.args)
    with _scene_spool() if is_scene else SpooledTemporaryFile(SPOOL_BYTES) as spool:
        try:
            values = request.values if is_form else request.args
            urls = {field: _given(values, field + NAMED) for field in fields}
            if is_form or any(urls.values()):
                uploads = _from_fields(fields, optional, urls, spool, is_form)
            else:
                uploads = [_from_body(fields, spool)]
        except RequestEntityTooLarge:
            raise _too_large(may_be_scene, is_scene) from None
        options = _options(values)
        for field in fields:
            options.pop(field + NAMED, None)
        yield uploads, options


@contextmanager
def one_file(
    field: str, *, is_optional: bool = False
) -> Iterator[tuple[Upload | None, dict[str, str]]]:
    """The file waits on disk, and holds no place among the transfers, while it is used."""
    with ExitStack() as kept:
        with service().limiters.transfer.held(g.owner):
            optional = {field} if is_optional else set()
            sent, values = kept.enter_context(received({field: False}, optional))
        yield next(iter(sent), None), values


@contextmanager
def _scene_spool() -> Iterator[IO[bytes]]:
    """Raises the request's limit. Its form's files take their room just as this file does."""
    request.max_content_length = limit = service().settings.max_scene_bytes
    if (length := request.content_length or 0) > limit:
        raise _too_large(may_be_scene=True, is_scene=True)
    with service().limiters.scene_spools.opener(g.owner, length) as new_spool:
        request._get_file_stream = new_spool  # type: ignore[method-assign]  # Werkzeug's hook
        yield new_spool()


def _too_large(may_be_scene: bool, is_scene: bool) -> LimitError:
    settings = service().settings
    if is_scene:
        limit = f"{settings.max_scene_bytes:,} bytes for a scene (SEGFUSE_MAX_SCENE_BYTES)"
    else:
        limit = f"{settings.max_bytes:,} bytes (SEGFUSE_MAX_BYTES)"
    if not may_be_scene:
        limit += f" or {settings.max_maps:,} maps (SEGFUSE_MAX_MAPS)"
    cure = ", or for a scene put working_size=full in the query" * (may_be_scene and not is_scene)
    return LimitError(f"the request is past the limit of {limit}: send less{cure}")


def _from_fields(
    fields: Mapping[str, bool],
    optional: Set[str],
    urls: Mapping[str, list[str]],
    spool: IO[bytes],
    is_form: bool,
) -> list[Upload]:
    settings, uploads = service().settings, []
    sent: MultiDict[str, FileStorage] = request.files if is_form else MultiDict()
    if not is_form and request.stream.read(1):
        raise InputError("the request names its input and has a body too: send only one")
    for field, repeated in fields.items():
        files = sent.getlist(field)
        count = len(files) + len(urls[field])
        if not count and field not in optional:
            raise InputError(f"there is no file in the field {field!r}: send -F {field}=@FILE")
        if files and urls[field]:
            raise InputError(f"give either {field} or {field}{NAMED}: together they have no order")
        if count > 1 and not repeated:
            raise InputError(f"the field {field!r} has {count} files: send one for each job")
        if count > settings.max_maps:
            raise RequestEntityTooLarge
        uploads += [_sent(field, file) for file in files]
        uploads += [
            _spooled(field, url, named_inputs.read(url, settings), spool) for url in urls[field]
        ]
    if unknown := sent.keys() - fields.keys():
        raise InputError(f"unknown file field {min(unknown)!r}: the fields are {', '.join(fields)}")
    return uploads


def _sent(field: str, file: FileStorage) -> Upload:
    name = (file.filename or field)[-NAME_LENGTH:]
    return Upload(field, name, file.stream, 0, file.stream.seek(0, os.SEEK_END))


def _spooled(field: str, name: str, chunks: Iterable[bytes], spool: IO[bytes]) -> Upload:
    start = spool.tell()
    for chunk in chunks:
        spool.write(chunk)
        if spool.tell() > (request.max_content_length or 0):
            raise RequestEntityTooLarge
    return Upload(field, name, spool, start, spool.tell() - start)


def _from_body(fields: Mapping[str, bool], spool: IO[bytes]) -> Upload:
    field, *others = fields
    if others or fields[field]:
        raise InputError(f"send multipart/form-data, with the fields {', '.join(fields)}")
    body = _spooled(field, field, iter(lambda: request.stream.read(SPOOL_BYTES), b""), spool)
    if request.content_length not in (None, body.size):  # gunicorn ends the stream quietly
        raise ClientDisconnected("the body is shorter than its Content-Length: send it again")
    if not body.size:
        raise InputError(f"there is no {field}: send it as the body, or with -F {field}=@FILE")
    return body
