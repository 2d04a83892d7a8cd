"""Child processes that are started again when they die, and never outlive the launcher."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

import structlog
from celery.platforms import set_pdeathsig

from segfuse_cli.launcher.setup import give_up

HURRIED_SECONDS = 1
EARLY_SECONDS = 20
EARLY_FAILURES = 3  # in a row: then it is broken, not unlucky

log = structlog.get_logger()


class Child:
    """A command that runs, in a session of its own, for as long as this context is open."""

    _hurried = False  # all of them, by a second Ctrl-C

    def __init__(
        self,
        role: str,
        command: Sequence[str],
        *,
        grace: float,
        env: Mapping[str, str] | None = None,
        keep_open: Sequence[int] = (),
        log: str = "its output above",
    ) -> None:
        self.role, self._command, self._grace = role, command, grace
        self._env, self._keep_open, self._log = env, keep_open, log
        self._failures = 0

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._ends_within(HURRIED_SECONDS if Child._hurried else self._grace):
            self._ends_within(HURRIED_SECONDS)  # asked again, a worker hands back its jobs at once
        self._kill()

    def _ends_within(self, seconds: float) -> bool:
        try:
            self._process.terminate()
            self._process.wait(seconds)
        except KeyboardInterrupt:
            Child._hurried = True
        except subprocess.TimeoutExpired:
            pass
        return self._process.returncode is not None

    def keep_running(self) -> None:
        status = self._process.poll()
        if status is None or not self._may_start():
            return
        early = status > 0 and time.monotonic() - self._started < EARLY_SECONDS
        self._failures = self._failures + 1 if early else 0
        if self._failures == EARLY_FAILURES:
            give_up(f"the {self.role} keeps failing as it starts: {self._log} says why")
        log.warning("process died, starting it again", role=self.role, status=status)
        self._kill()
        self._start()

    def _may_start(self) -> bool:
        """Whether to start it again now that it has died, or to look again later."""
        return True

    def _start(self) -> None:
        self._started = time.monotonic()
        self._process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            pass_fds=self._keep_open,
            start_new_session=True,
            preexec_fn=lambda: set_pdeathsig("SIGKILL"),
        )
        log.info("process started", role=self.role, pid=self._process.pid)

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS says so of a group of zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
