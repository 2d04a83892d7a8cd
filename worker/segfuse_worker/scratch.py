"""Temporary folders that are removed even if their process is killed, as a cancel may do.

Each is locked while it is in use, and the kernel lifts the lock of a process that has died.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "segfuse-scratch-"
YOUNG_SECONDS = 5  # in which a new folder may not be locked yet


@contextmanager
def scratch_folder() -> Iterator[str]:
    """While it lasts, it takes all of this process's temporary files."""
    usual = tempfile.gettempdir()
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder, _locked(folder):
        tempfile.tempdir = folder
        try:
            yield folder
        finally:
            tempfile.tempdir = usual


def remove_abandoned() -> None:
    """Those of any worker that has the same TMPDIR."""
    with suppress(OSError):  # a full disk is taken for no temporary folder at all
        for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
            with suppress(OSError):  # it is in use, or another user's
                if folder.stat().st_mtime < time.time() - YOUNG_SECONDS:
                    with _locked(folder):
                        shutil.rmtree(folder)


@contextmanager
def _locked(folder: str | Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
