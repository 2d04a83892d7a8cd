"""Serving the application with gunicorn."""

import logging
import socket
import struct
import threading
from pathlib import Path
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from segfuse_api.app import create_app
from segfuse_api.webhooks import deliver_for_ever
from segfuse_shared.settings import Settings
from segfuse_shared.store import Store
from segfuse_shared.sweeper import sweep_for_ever

FREE_THREADS = 16  # that neither waiting clients nor transfers can take
SHARED_MEMORY = Path("/dev/shm")  # for the file that gunicorn touches at every event
IDLE_CONNECTIONS = 1000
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

    def load(self) -> Flask:
        store = Store(self.settings)
        threading.Thread(target=sweep_for_ever, args=(store,), daemon=True).start()
        if self.settings.callback_hosts:
            threading.Thread(target=deliver_for_ever, args=(store,), daemon=True).start()
        return create_app(self.settings)
