"""The deliveries of callbacks, as Redis keeps them. A job's end queues its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from segfuse_shared.callbacks import Callback, Delivery
from segfuse_shared.connection import job_key
from segfuse_shared.jobs import Job, time_of
from segfuse_shared.store import GoneError, Store


@dataclass(frozen=True)
class DeliveryAttempt:
    """One attempt to deliver a callback, with the job as it ended."""

    job: Job
    callback: Callback
    attempt: int


def take(store: Store, room: Mapping[str, int]) -> list[DeliveryAttempt]:
    """The attempts that are due, up to so many for each host. An unsettled one comes again."""
    seconds = store.settings.callback_timeout + store.settings.lease
    due = store.run("take_deliveries", room=room, seconds=seconds)
    return [
        DeliveryAttempt(_job(record), Callback(*map(bytes.decode, callback)), int(attempt))
        for record, *callback, attempt in due
    ]


def settle(
    store: Store, delivery: DeliveryAttempt, error: str | None, retry_in: float | None
) -> None:
    store.run(
        "settle_delivery", id=delivery.job.id, attempt=delivery.attempt, error=error, delay=retry_in
    )


def of_job(store: Store, job_id: str) -> Delivery:
    names = "url", "status", "attempts", "error", "due_at"
    stored = store.redis.hmget(job_key(job_id, "callback"), names)
    url, status, attempts, error, due_at = (value and value.decode() for value in stored)
    if url is None:
        raise GoneError
    return Delivery(
        url=url, status=status, attempts=attempts, error=error, next_attempt_at=time_of(due_at)
    )


def _job(record: bytes) -> Job:
    flat = [text.encode() for text in json.loads(record)]
    return Job.from_record(dict(zip(flat[::2], flat[1::2], strict=True)))
