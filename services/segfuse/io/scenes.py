"""Opening an image of any size, to be read window by window."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Unpack

from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import parse_options
from segfuse.image.picture import Channels, Look
from segfuse.image.scene import Scene
from segfuse.io.decoders import windows
from segfuse.io.images import ReadOptions, channels_of, file_name, picture_in
from segfuse.io.source import Source, blaming, is_source, name_of, stream_of


@contextmanager
def open_scene(
    source: Source | BinaryIO,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    look: Look | None = None,
    **options: Unpack[ReadOptions],
) -> Iterator[Scene]:
    """The scene in a file, or in a seekable stream, which is left open.

    Of a TIFF or a .npy file this reads only the header, and `max_scene_pixels` is the limit. Any
    other file is decoded whole. `look` is that of an earlier opening, which saves a pass.
    """
    checked, called = parse_options(ReadOptions, options), name_of(source, name)
    with ExitStack() as stack:
        with blaming(called):
            stream = stack.enter_context(stream_of(source)) if is_source(source) else source
            size = stream.seek(0, os.SEEK_END)
            stream.seek(0)
            scene = _by_windows(stream, called, checked, limits, look)
            if scene is None:
                limits.check_bytes(size)
                stream.seek(0)
                scene = Scene.of(picture_in(stream, limits, checked))
        scene.name = file_name(source, name)
        yield scene


def _by_windows(
    stream: BinaryIO, name: str, options: ReadOptions, limits: Limits, look: Look | None
) -> Scene | None:
    found, corner = windows(stream, options["page"], limits), (slice(0, 1), slice(0, 1))
    if found and options["page"] == 0 and options["bands"] and found.read(*corner).may_be_pages:
        stream.seek(0)  # the only plane was meant, and not the first of its channels
        found = windows(stream, None, limits)
    if found is None:
        return None
    first = found.read(*corner)
    channels_of(first, options["bands"])  # so that a wrong option is told now

    def read(rows: slice, columns: slice) -> Channels:
        with blaming(name):
            return channels_of(found.read(rows, columns), options["bands"])

    return Scene(found.shape, read, first.geometry, look=look)
