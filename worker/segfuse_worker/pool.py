"""The Celery worker of one queue."""

from typing import Any

from celery import platforms
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from segfuse.core import available_cores
from segfuse_shared.broker import celery_app, celery_queue
from segfuse_shared.jobs import Queue
from segfuse_shared.settings import Settings
from segfuse_worker import tasks

DEEP_THREADS = 4


class _PromptConsumer(Consumer):  # type: ignore[misc]
    """Tries Redis every second. Celery backs off to 30 s, with no setting to change that."""

    def ensure_connected(self, conn: Any) -> Any:
        conn.ensure_connection(
            interval_start=0.25, interval_step=0.25, interval_max=1, callback=maybe_shutdown
        )
        return super().ensure_connected(conn)


def shape(queue: Queue, processes: int | None, cores: int) -> tuple[int, int]:
    """A pool's processes, and the threads of each."""
    if queue is not Queue.DEEP:
        return processes or cores, 1
    # Each process comes to hold PyTorch and the model, so a few of them share the cores.
    processes = processes or max(1, cores // DEEP_THREADS)
    return processes, max(1, cores // processes)


def run_pool(settings: Settings, name: str, queue: Queue, processes: int | None) -> None:
    platforms.set_pdeathsig("SIGKILL")
    processes, threads = shape(queue, processes, available_cores())
    app, pool = celery_app(settings), tasks.Pool(settings, name, queue, processes, threads)
    app.conf.update(include=[tasks.__name__], pool=pool, task_time_limit=pool.time_limit)
    app.set_current()
    app.Worker(
        hostname=f"{queue}@{name}",
        queues=[celery_queue(queue)],
        concurrency=processes,
        consumer_cls=_PromptConsumer,
        quiet=True,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()
