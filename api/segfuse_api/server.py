"""Serving the application with gunicorn."""

import logging
import os
import socket
import struct
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from segfuse_api.app import create_app
from segfuse_api.webhooks import deliver_for_ever
from segfuse_shared import cleanup
from segfuse_shared.settings import Settings
from segfuse_shared.store import Store
from segfuse_shared.sweeper import sweep_for_ever

FREE_THREADS = 16  # that neither waiting clients nor transfers can take
SHARED_MEMORY = Path("/dev/shm")  # for the file that gunicorn touches at every event
IDLE_CONNECTIONS = 1000
DRAINED_BYTES = 2**16  # of an unread body, by gunicorn
STALL_SECONDS = 30  # after which a client that neither sends nor reads loses its thread


class _SharedFormat(Logger):  # type: ignore[misc]
    """Hands gunicorn's warnings to the root logger."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class Server(BaseApplication):  # type: ignore[misc]
    """Serves on a socket that already listens, until it is told to stop."""

    def __init__(self, settings: Settings, listener: socket.socket, processes: int) -> None:
        self.settings = settings
        # Taken from gunicorn, which would fail any request without it, a probe's too.
        self.prefix = os.environ.pop("SCRIPT_NAME", "").rstrip("/")
        for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):  # connections inherit these
            listener.setsockopt(socket.SOL_SOCKET, direction, struct.pack("ll", STALL_SECONDS, 0))
        threads = settings.max_waiters + settings.max_transfers + FREE_THREADS
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": threads,
            "worker_connections": threads + IDLE_CONNECTIONS,
            "limit_request_line": 8190,  # its most: a query may hold a callback, percent-encoded
            "keepalive": 75,  # longer than a load balancer's usual minute
            "graceful_timeout": 3,  # jobs live on: a client that was waiting only asks again
            "worker_tmp_dir": str(SHARED_MEMORY) if SHARED_MEMORY.is_dir() else None,
            "control_socket_disable": True,
            "logger_class": _SharedFormat,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        store = Store(self.settings)
        threading.Thread(target=sweep_for_ever, args=(store,), daemon=True).start()
        cleanup.start(store)
        if self.settings.callback_hosts:
            threading.Thread(
                target=deliver_for_ever, args=(store, self.prefix), daemon=True
            ).start()
        return _closing_after_refusal(_under(self.prefix, create_app(self.settings)))


def _under(prefix: str, app: WSGIApplication) -> WSGIApplication:
    """Answers whether or not a proxy has taken the prefix off the path."""

    def answer(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if f"{environ['PATH_INFO']}/".startswith(f"{prefix}/"):
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix)
        return app(environ | {"SCRIPT_NAME": prefix}, start)

    return answer if prefix else app


def _closing_after_refusal(app: WSGIApplication) -> WSGIApplication:
    """gunicorn hangs up on a long body that was not read, but only after it has said keep-alive."""

    def answer(environ: WSGIEnvironment, start: Any) -> Iterable[bytes]:
        length = environ.get("CONTENT_LENGTH") or 0
        is_long = int(length) >= DRAINED_BYTES or "HTTP_TRANSFER_ENCODING" in environ

        def start_answer(status: str, *details: Any) -> Any:
            if is_long and not (environ["REQUEST_METHOD"] == "POST" and status.startswith("2")):
                start.__self__.force_close()  # it drops an application's own Connection header
            return start(status, *details)

        return app(environ, start_answer)

    return answer
