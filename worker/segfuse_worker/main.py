"""A worker: one Celery pool for each queue, under a parent that sweeps and stops them."""

import gc
import multiprocessing
import secrets
import signal
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import cv2
import structlog
from redis import RedisError

from segfuse_shared import cleanup, sweeper
from segfuse_shared.jobs import Queue
from segfuse_shared.settings import Settings
from segfuse_shared.store import Store, Worker
from segfuse_worker import runners, scratch, warming
from segfuse_worker.pool import run_pool

log = structlog.get_logger()


def work(
    settings: Settings,
    queues: Sequence[Queue],
    processes: int | None,
    health_file: Path | None,
    *,
    is_hurried: bool = False,
) -> bool:
    """Run jobs until told to stop. False if a pool died first.

    It first compiles every kernel, unless it `is_hurried` because no other worker takes the jobs.
    """
    cv2.setNumThreads(0)
    fork = multiprocessing.get_context("fork")
    if not is_hurried:
        runners.warm_up()
    elif not warming.warm_up_quickly():
        fork.Process(target=warming.fill_cache, daemon=True).start()
    gc.freeze()  # keeps the collector off the pages that all processes share
    name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    pools = [fork.Process(target=run_pool, args=(settings, name, q, processes)) for q in queues]
    for pool in pools:
        pool.start()
    log.info(
        "worker started", worker=name, pools={q: p.pid for q, p in zip(queues, pools, strict=True)}
    )

    store, worker = Store(settings), Worker(name, queues)
    cleanup.start(store)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for answered in sweeper.sweeps(store, worker):
            if answered and health_file:
                with suppress(OSError):  # a full disk must not stop the jobs
                    health_file.touch()
            scratch.remove_abandoned()
            multiprocessing.active_children()  # reaps the one that filled the cache
            if wait([pool.sentinel for pool in pools], sweeper.interval(store)):
                break
    except KeyboardInterrupt:
        log.info("worker stopping: running jobs may finish first", seconds=settings.stop_grace)
        with suppress(RedisError):
            store.leave(worker)
        _stop(pools, settings.stop_grace)
        with suppress(RedisError):
            store.release(f"{name}/", "stopped")
        log.info("worker stopped", worker=name)
        return True
    log.error("a pool died", worker=name)
    _stop(pools, 0)
    with suppress(RedisError):
        store.leave(worker)
        store.release(f"{name}/", "process_died")
    return False


def _stop(pools: Sequence[BaseProcess], grace: float) -> None:
    """Let running jobs finish for `grace` seconds, or until a second signal."""
    deadline = time.monotonic() + grace
    with suppress(KeyboardInterrupt):
        for pool in pools:
            pool.terminate()
        for pool in pools:
            pool.join(max(0, deadline - time.monotonic()))
    for pool in pools:
        pool.kill()
        pool.join()
