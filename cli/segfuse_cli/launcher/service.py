"""Starting Redis, a worker and the API in order, and keeping them running."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr
from redis import RedisError

from segfuse_cli.launcher.children import Child
from segfuse_cli.launcher.private_redis import private_redis
from segfuse_cli.launcher.setup import check_stores, give_up, make_folder, url_of
from segfuse_shared.connection import connect
from segfuse_shared.settings import Settings

SEGFUSE = (sys.executable, "-P", "-m", "segfuse_cli")
POLL_SECONDS = 0.1


def run_service(
    settings: Settings, listener: socket.socket, workers: int | None, data_dir: Path
) -> None:
    """Run until a signal comes, then stop the children, the last to start first."""
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    for stop in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        children, url, env = [], settings.redis_address, dict(os.environ)
        if settings.redis_url is None:
            server = private_redis(data_dir / "redis", settings.redis_memory)
            redis, url = running.enter_context(server)
            children.append(redis)
            if settings.blob_url is None:
                make_folder(data_dir / "blobs", "choose another --data-dir")
                env["SEGFUSE_BLOB_URL"] = f"file://{data_dir / 'blobs'}"
            _supervise(children, until=lambda: _redis_fault(url, settings) is None)
        else:
            check_stores(settings)
            if fault := _redis_fault(url, settings):
                give_up(f"cannot use SEGFUSE_REDIS_URL ({fault}): correct it, or unset it")

        env["SEGFUSE_REDIS_URL"] = url
        health = Path(running.enter_context(TemporaryDirectory(prefix="segfuse-"))) / "health"
        worker = [*SEGFUSE, "worker", "--hurried", "--health-file", str(health)]
        worker += ["--processes", str(workers)] if workers else []
        api = [*SEGFUSE, "api", "--fd", str(listener.fileno()), "--after", str(health)]
        for child in (
            Child("worker", worker, env=env, grace=settings.stop_grace + 10),
            Child("API", api, env=env, grace=10, keep_open=[listener.fileno()]),
        ):
            children.append(running.enter_context(child))

        _supervise(children, until=health.exists)
        print(f"segfuse is ready at {url_of(listener)} (Ctrl-C stops it)", flush=True)
        _supervise(children, until=lambda: False)


def _supervise(children: Sequence[Child], until: Callable[[], bool]) -> None:
    while not until():
        for child in children:
            child.keep_running()
        time.sleep(POLL_SECONDS)


def _redis_fault(url: str, settings: Settings) -> RedisError | None:
    try:
        with connect(settings.model_copy(update={"redis_url": SecretStr(url)})) as redis:
            redis.ping()
    except RedisError as error:
        return error
    return None
