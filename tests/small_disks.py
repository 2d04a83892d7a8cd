"""Disks that a test can fill, each in a mount namespace of one process's own."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def on_small_disk(folder, megabytes):
    """Put before a command, this gives it a disk of its own at `folder`. See `Process.sees`."""
    if not shutil.which("unshare") or subprocess.run([*NAMESPACE, "true"]).returncode:
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("needs a Linux that lets a process have mounts of its own")
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && exec "$@"'
    return [*NAMESPACE, "sh", "-c", script, str(folder)]


def fill_disk(folder):
    """The file that takes all the room that is left."""
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(2**20)):
            pass
    return folder / "filler"
