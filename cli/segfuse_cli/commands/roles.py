"""`segfuse api` and `segfuse worker`: one role each, against the Redis in SEGFUSE_REDIS_URL."""

import socket
import sys
import time
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from segfuse_cli.launcher.setup import (
    FAILED,
    WRONG_USAGE,
    check_stores,
    give_up,
    listen,
    load_settings,
    url_of,
)

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Queues = Annotated[
    tuple[Literal["light", "heavy", "deep", "draw", "scene"], ...],
    Parameter(negative=(), show_default=False),
]
BROUGHT = {"light": "draw", "heavy": "scene"}


def api(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    processes: Count = 1,
    fd: Annotated[int | None, Parameter(show=False)] = None,
    after: Annotated[Path | None, Parameter(show=False)] = None,
) -> None:
    """Serve the HTTP API, against the Redis in SEGFUSE_REDIS_URL.

    Parameters
    ----------
    host
        Address to listen on. Beyond loopback, set SEGFUSE_API_KEYS.
    port
        Port to listen on; 0 takes a free one.
    processes
        Server processes.
    fd
        A socket that `segfuse serve` has opened, in place of host and port.
    after
        The health file of its worker. Until that exists, requests wait: `/readyz` too.
    """
    settings = load_settings()
    import structlog

    from segfuse_api.server import Server

    check_stores(settings)
    listener = listen(host, port, settings) if fd is None else socket.socket(fileno=fd)
    while after and not after.exists():
        time.sleep(0.05)
    structlog.get_logger().info("API listening", url=url_of(listener))
    Server(settings, listener, processes).run()


def worker(
    *,
    processes: Count | None = None,
    queue: Queues = (),
    health_file: Path | None = None,
    hurried: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Run jobs, from the Redis in SEGFUSE_REDIS_URL.

    Parameters
    ----------
    processes
        Jobs to run at once from each queue. By default one per core, and for deep one per four.
    queue
        Take jobs only from this queue; may be repeated. By default from all, which includes deep
        only where its extra is installed. light brings draw with it, and heavy brings scene.
    health_file
        A file to touch every few seconds while the worker is well and Redis answers.
    hurried
        For `segfuse serve`: take jobs once the default method is compiled.
    """
    settings = load_settings()
    from segfuse import methods
    from segfuse_shared.jobs import METHOD_QUEUES, Queue
    from segfuse_worker.main import work

    named = {*queue, *(BROUGHT[each] for each in queue if each in BROUGHT)}
    queues = [each for each in Queue if each in named or not named]
    for method, own_queue in METHOD_QUEUES.items():
        if own_queue in queues and (cure := methods.missing(method)):
            if queue:
                give_up(cure, WRONG_USAGE)
            queues.remove(own_queue)
    check_stores(settings)
    if not work(settings, queues, processes, health_file, is_hurried=hurried):
        sys.exit(FAILED)
