"""Writing a file so that nobody ever sees half of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Create or replace a file, and its folders. A failure leaves what was there."""
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """The same for a file that is written bit by bit."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not tempfile's, whose files only their owner can read.
    draft = path.with_name(f".segfuse-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def split_suffix(path: str | os.PathLike[str]) -> tuple[str, str]:
    """A file's stem, and its suffix in lower case. That of `a.nii.gz` is `.nii.gz`."""
    name = Path(path).name
    length = len(".nii.gz" if name.lower().endswith(".nii.gz") else Path(path).suffix)
    return name[: len(name) - length], name[len(name) - length :].lower()
