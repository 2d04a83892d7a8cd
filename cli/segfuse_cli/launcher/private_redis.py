"""A Redis of our own: on loopback, behind a fresh password, with every write synced to disk."""

import fcntl
import os
import re
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from segfuse_cli.launcher.children import Child
from segfuse_cli.launcher.setup import give_up

OLDEST_VERSION = 7
LOCK_SECONDS = 3  # for the processes of a service that was just killed to be gone
LEAST_FREE_BYTES = 2**20
INSTALL = (
    "install it with `apt install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`, or name a running one in SEGFUSE_REDIS_URL"
)
CONFIG = """\
bind 127.0.0.1
port {port}
requirepass {password}
appendonly yes
appendfsync always
save ""
maxmemory {memory}
maxmemory-policy noeviction
logfile redis.log
"""

log = structlog.get_logger()


class _Server(Child):
    """Redis exits when it cannot write to its disk. It is then started once there is room."""

    def __init__(self, program: str, config: Path, lock: int) -> None:
        self._folder, self._is_full = config.parent, False
        command = [program, str(config), "--dir", str(self._folder)]
        # It holds the lock too, so that two servers never write one file, whatever befalls us.
        super().__init__(
            "Redis", command, grace=30, keep_open=[lock], log=f"{self._folder}/redis.log"
        )

    def _may_start(self) -> bool:
        self._remove_leftovers()
        was_full = self._is_full
        self._is_full = shutil.disk_usage(self._folder).free < LEAST_FREE_BYTES
        if self._is_full and not was_full:
            log.error("the disk is full: Redis starts when there is room", folder=str(self._folder))
            self._failures = 0
        return not self._is_full

    def _start(self) -> None:
        self._remove_leftovers()
        super()._start()

    def _remove_leftovers(self) -> None:
        """Of a rewrite that was cut short. They hold jobs that may since have been deleted."""
        for leftover in self._folder.rglob("temp-rewriteaof-*"):
            leftover.unlink()


@contextmanager
def private_redis(folder: Path, memory: int | None) -> Iterator[tuple[Child, str]]:
    """The server's process and URL. By default it may use a quarter of the machine's memory."""
    program = _find_server()
    with _locked(folder) as lock:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        password = secrets.token_hex(24)
        memory = memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
        config = folder / "redis.conf"
        try:
            config.write_text(CONFIG.format(port=port, password=password, memory=int(memory)))
        except OSError as error:
            give_up(f"cannot write to {folder} ({error.strerror}): choose another --data-dir")
        with _Server(program, config, lock) as child:
            yield child, f"redis://:{password}@127.0.0.1:{port}/0"


def _find_server() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        give_up(f"redis-server is not on PATH: {INSTALL}")
    banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    version = re.search(r"v=(\d+)", banner)
    if not version or int(version[1]) < OLDEST_VERSION:
        give_up(f"{program} is not Redis {OLDEST_VERSION} or later: {INSTALL}")
    return program


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)  # it holds the password, and people's images
        lock = (folder / "lock").open("w")
    except OSError as error:
        give_up(f"cannot write to {folder} ({error.strerror}): choose another --data-dir")
    with lock:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    give_up(f"another service uses {folder}: stop it, or choose another --data-dir")
                time.sleep(0.1)
        yield lock.fileno()
