"""The job store. Its verbs are a job's life cycle; each change is one atomic script in lua/."""

import hashlib
import json
import secrets
import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from redis import ConnectionError as RedisConnectionError
from redis import OutOfMemoryError, Redis
from redis import TimeoutError as RedisTimeoutError
from redis.backoff import ConstantBackoff, NoBackoff
from redis.retry import Retry

from segfuse_shared.broker import RESENT, Broker, message_lists
from segfuse_shared.callbacks import Callback, Delivery
from segfuse_shared.jobs import FORMAT, Failure, Job, JobRequest, Queue, Status, time_of
from segfuse_shared.settings import Settings

Hash = Literal["inputs", "parts", "arrays"]
Blobs = Mapping[Hash, Mapping[str, bytes]]

# A waiter hears of each change, but looks for itself this often, in case it missed one.
LOOK_AGAIN_SECONDS = 5


class RefusedError(Exception):
    """No job was made. The argument is accept.lua's reason."""


class GoneError(Exception):
    """The job was deleted, or has expired."""


@dataclass(frozen=True)
class Worker:
    name: str
    queues: Sequence[Queue]


@dataclass(frozen=True)
class Attempt:
    """One worker's right to write to a job, for as long as it keeps the lease."""

    job: Job
    token: str


@dataclass(frozen=True)
class DeliveryAttempt:
    """One attempt to deliver a callback, with the job as it ended."""

    job: Job
    callback: Callback
    attempt: int


class Store:
    """Jobs in Redis. A `patient` store rides out half a minute without it; others fail at once."""

    def __init__(self, settings: Settings, *, patient: bool = False) -> None:
        self.settings = settings
        self.broker = Broker(settings)
        self.redis: Any = Redis.from_url(
            settings.redis_address,
            socket_timeout=settings.redis_timeout,
            socket_connect_timeout=settings.redis_timeout,
            socket_keepalive=True,
            max_connections=2 * (settings.max_waiters + settings.max_transfers) + 100,
            retry=Retry(ConstantBackoff(0.25), 120, (RedisConnectionError, RedisTimeoutError))
            if patient
            else Retry(NoBackoff(), 1, (RedisConnectionError,)),
        )
        self._script = cache(lambda name: self.redis.register_script(_source(name)))
        self._rules = settings.model_dump(
            include={"lease", "retention", "max_attempts", "max_queued", "max_memory_share"}
        )

    # For clients

    def accept(
        self, request: JobRequest, owner: str, idempotency_key: str | None
    ) -> tuple[Job, bool]:
        """The job for a request, and whether it is new: a known key gives the earlier one."""
        record = {
            "format": FORMAT,
            "owner": owner,
            "kind": request.kind,
            "options": json.dumps(request.options),
            "inputs": json.dumps([item.model_dump() for item in request.inputs]),
            "pixels": request.pixels,
            "queue": request.queue,
            "reserve": request.reserve,
            "fingerprint": _fingerprint(request) if idempotency_key else "",
        }
        verdict, stored = self._run(
            "accept",
            {"inputs": {str(position): data for position, data in enumerate(request.files)}},
            id=secrets.token_hex(16),
            record=record,
            size=sum(item.size for item in request.inputs),
            source=request.source,
            needs_worker=request.queue.is_optional,
            idempotency=idempotency_key,
            callback=request.callback and asdict(request.callback),
        )
        if not stored:
            raise RefusedError(verdict.decode())
        job, new = _job(stored), verdict == b"accepted"
        if new:
            self.broker.send(job.id, job.queue)
        return job, new

    def get(self, job_id: str) -> Job:
        record = self.redis.hgetall(_key(job_id))
        if not record:
            raise GoneError
        return Job.from_record(record)

    def page(
        self, owner: str, matching: Mapping[str, str], limit: int, cursor: str | None
    ) -> tuple[list[Job], str | None]:
        """An owner's jobs, newest first, and the cursor to the next page if there is one."""
        found, onward = self._run("page", owner=owner, filter=matching, limit=limit, cursor=cursor)
        return [_job(record) for record in found], onward.decode() if onward else None

    def watch(self, job_id: str, seconds: float, *, progress: bool) -> Generator[Job, None, None]:
        """The job now, and again as it changes, until it has ended or the time is up."""
        deadline = time.monotonic() + seconds
        with closing(self.redis.pubsub()) as news:
            news.subscribe(_key(job_id))
            with suppress(OutOfMemoryError):  # a full Redis may refuse: then looking has to do
                news.get_message(timeout=self.settings.redis_timeout)  # from here, none is missed
            while True:
                job = self.get(job_id)
                yield job
                if job.status.ended or time.monotonic() >= deadline:
                    return
                look_again = min(deadline, time.monotonic() + LOOK_AGAIN_SECONDS)
                while (left := look_again - time.monotonic()) > 0:
                    message = news.get_message(timeout=left)
                    if message and (progress or message["data"] != Status.RUNNING.encode()):
                        break

    def cancel(self, job_id: str) -> Job:
        return _job(self._run("cancel", id=job_id))

    def delete(self, job_id: str) -> None:
        self._run("delete", id=job_id)

    def blob(self, job_id: str, where: Hash, name: str) -> bytes:
        data: bytes | None = self.redis.hget(_key(job_id, where), name)
        if data is None:
            raise GoneError
        return data

    def blobs(self, job_id: str, where: Hash) -> dict[str, bytes]:
        stored = self.redis.hgetall(_key(job_id, where))
        return {name.decode(): data for name, data in stored.items()}

    # For workers

    def claim(self, job_id: str, holder: str) -> Attempt | None:
        """Start an attempt, unless the job is not waiting for one."""
        token = secrets.token_hex(8)
        record = self._run("claim", id=job_id, token=token, holder=holder, format=FORMAT)
        return Attempt(_job(record), token) if record else None

    def renew(self, attempt: Attempt, news: tuple[str, float] | None, blobs: Blobs) -> bool:
        """Extend the lease, storing any new stage and progress. False if the lease is lost."""
        stage, progress = news or (None, None)
        return self._fenced("renew", attempt, blobs, stage=stage, progress=progress)

    def succeed(
        self, attempt: Attempt, result: Mapping[str, Any], blobs: Blobs, counts: Mapping[str, float]
    ) -> bool:
        return self._fenced("finish", attempt, blobs, result=json.dumps(result), counts=counts)

    def fail(self, attempt: Attempt, failure: Failure) -> bool:
        return self._fenced("finish", attempt, {}, failure=failure.model_dump())

    def take_part(self, job_id: str, parts: Sequence[str]) -> str | None:
        part = self._run("take_part", id=job_id, parts=parts)
        return part.decode() if part else None

    def all_parts_taken(self, job_id: str) -> bool:
        return bool(self.redis.hget(_key(job_id), "parts_left") == b"0")

    def add_part(self, job_id: str, part: str, data: bytes) -> None:
        self._run("add_part", {"parts": {part: data}}, id=job_id)

    def part_names(self, job_id: str) -> set[str]:
        return {name.decode() for name in self.redis.hkeys(_key(job_id, "parts"))}

    # For callbacks

    def take_deliveries(self, room: Mapping[str, int]) -> list[DeliveryAttempt]:
        """The attempts that are due, up to so many for each host. An unsettled one comes again."""
        seconds = self.settings.callback_timeout + self.settings.lease
        return [
            DeliveryAttempt(
                _job([text.encode() for text in json.loads(record)]),
                Callback(url.decode(), host.decode(), secret.decode()),
                int(attempt),
            )
            for record, url, host, secret, attempt in self._run(
                "take_deliveries", room=room, seconds=seconds
            )
        ]

    def settle_delivery(
        self, delivery: DeliveryAttempt, error: str | None, retry_in: float | None
    ) -> None:
        self._run(
            "settle_delivery",
            id=delivery.job.id,
            attempt=delivery.attempt,
            error=error,
            delay=retry_in,
        )

    def delivery(self, job_id: str) -> Delivery:
        names = "url", "status", "attempts", "error", "due_at"
        stored = self.redis.hmget(_key(job_id, "callback"), names)
        url, status, attempts, error, due_at = (value and value.decode() for value in stored)
        if url is None:
            raise GoneError
        return Delivery(
            url=url, status=status, attempts=attempts, error=error, next_attempt_at=time_of(due_at)
        )

    # For recovery

    def release(self, holder: str, reason: Literal["process_died", "stopped"] | Failure) -> None:
        """Queue again, or fail, the running jobs whose holder's name starts so."""
        why = {"reason": reason} if isinstance(reason, str) else {"failure": reason.model_dump()}
        self._resend(self._run("release", None, holder=holder, **why))

    def sweep(self, worker: Worker | None = None) -> None:
        """Send again the jobs whose lease ran out or whose message went missing.

        A worker that sweeps counts as alive for the length of a lease.
        """
        messages = {queue: message_lists(queue) for queue in Queue}
        self._resend(self._run("sweep", messages=messages, worker=worker and asdict(worker)))

    def leave(self, worker: Worker) -> None:
        self._run("leave", worker=asdict(worker))

    def stats(self) -> dict[str, Any]:
        """Queues, workers, memory and counters: see stats.lua."""
        stats = self._run("stats", queues=list(Queue), hosts=self.settings.callback_hosts)
        return dict(json.loads(stats))

    def _resend(self, jobs: Iterable[tuple[bytes, bytes]]) -> None:
        for job_id, queue in jobs:
            self.broker.send(job_id.decode(), Queue(queue.decode()), priority=RESENT)

    def _fenced(self, script: str, attempt: Attempt, blobs: Blobs, **args: object) -> bool:
        return bool(self._run(script, blobs, id=attempt.job.id, token=attempt.token, **args))

    def _run(self, script: str, blobs: Blobs | None = None, /, **args: object) -> Any:
        given = {name: value for name, value in args.items() if value is not None}
        values: list[str | bytes] = [json.dumps(self._rules | given)]
        for where, fields in (blobs or {}).items():
            for name, data in fields.items():
                values += [where, name, data]
        return self._script(script)(args=values)


def _source(script: str) -> bytes:
    folder = files(__package__) / "lua"
    return (folder / "prelude.lua").read_bytes() + (folder / f"{script}.lua").read_bytes()


def _key(job_id: str, *more: str) -> str:
    return ":".join(("segfuse:job", job_id, *more))


def _job(flat_record: Sequence[bytes]) -> Job:
    if not flat_record:
        raise GoneError
    return Job.from_record(dict(zip(flat_record[::2], flat_record[1::2], strict=True)))


def _fingerprint(request: JobRequest) -> str:
    """What makes two requests the same. Not the files' names: a retry may spool to a new one."""
    contents = [hashlib.sha256(data).hexdigest() for data in request.files]
    callback = request.callback and (request.callback.url, request.callback.secret)
    text = json.dumps(
        [request.kind, request.options, request.source, contents, callback], sort_keys=True
    )
    return hashlib.sha256(text.encode()).hexdigest()
