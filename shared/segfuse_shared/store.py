"""The job store. Its verbs are a job's life cycle; each change is one atomic script in lua/."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, Literal, TypeVar

from redis import OutOfMemoryError, RedisError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from segfuse_shared.blobs import (
    BYTES_PER_TIMEOUT,
    INPUTS,
    Blobs,
    BlobStoreError,
    RedisBlobs,
    open_blobs,
)
from segfuse_shared.broker import Broker, celery_queue
from segfuse_shared.connection import PATIENCE_SECONDS, Scripts, connect, job_key
from segfuse_shared.jobs import FORMAT, Extent, Failure, Job, JobRequest, Queue, Status
from segfuse_shared.settings import Settings

T = TypeVar("T")
Parts = Mapping[str, bytes]
FileChanges = Mapping[str, Mapping[str, Any] | None]  # see files.py

RULES = {
    *("lease", "time_limit", "retention", "max_attempts"),
    *("max_queued", "max_memory_share", "max_stored"),
}
# A waiter hears of each change, but looks for itself this often, in case it missed one.
LOOK_AGAIN_SECONDS = 5
UPLOAD_TIMEOUTS = 6  # of the blob store: the lease of an upload
MODEL = "model"  # among the inputs, the blob of a job's copy of it
SMALL_JOB_BYTES = 2**20  # a store without room for this counts as full


class RefusedError(Exception):
    """No job was made, for a reason that the scripts name."""

    def __init__(self, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.retry_after = reason, retry_after


class GoneError(Exception):
    """The job was deleted, or has expired."""


class LostBlobError(Exception):
    """The blob store answers, but lacks a blob of a job that still exists."""

    def __str__(self) -> str:
        return (
            "one of the job's files is not in the blob store: "
            "every API and worker must reach the same one by SEGFUSE_BLOB_URL"
        )


@dataclass(frozen=True)
class Worker:
    name: str
    queues: Sequence[Queue]


@dataclass(frozen=True)
class Task:
    """A part of a job that is spread."""

    id: str
    step: str
    """The name of the function that does it."""
    name: str
    """Empty for the one that follows a round."""


@dataclass(frozen=True)
class Attempt:
    """One worker's right to do a job or one of its tasks, for as long as it keeps the lease."""

    job: Job
    token: str
    task: Task | None = None


class Store:
    """Jobs in Redis, and their blobs.

    A `patient` store rides out half a minute without either. Others fail at once.
    """

    def __init__(self, settings: Settings, *, patient: bool = False) -> None:
        self.settings = settings
        self.broker = Broker(settings)
        self.redis = connect(settings, patient=patient)
        # The first process to need a root in the blob store gives the service its own.
        more_rules = {"keys": settings.key_count, "new_root": secrets.token_hex(8)}
        self.run = Scripts(self.redis, settings.model_dump(include=RULES) | more_rules)
        url = settings.blob_url
        self.blobs = open_blobs(url, settings.blob_timeout) if url else None
        """None where Redis is the blob store."""
        self._redis_blobs = RedisBlobs(self.redis, self.run)
        self._patience = PATIENCE_SECONDS if patient else 0

    # For clients

    def accept(
        self, request: JobRequest, owner: str, idempotency_key: str | None
    ) -> tuple[Job, bool]:
        """The job for a request, and whether it is new: a known key gives the earlier one.

        The files are stored first, so that a crash can leave an orphan but no job without them.
        """
        job_id = secrets.token_hex(16)
        size = sum(item.size for item in request.inputs) + len(request.model_file)
        reserves = self._by_space(request.memory_reserve, request.blob_reserve)
        record = {
            "format": FORMAT,
            "owner": owner,
            "kind": request.kind,
            "options": json.dumps(request.options),
            "model": request.model.model_dump_json() if request.model else "null",
            "inputs": json.dumps([item.model_dump() for item in request.inputs]),
            "pixels": request.pixels,
            "queue": request.queue,
            "reserve": reserves["memory"],
            "blob_reserve": reserves.get("blobs", 0),
            "stored": size,
            "fingerprint": _fingerprint(request) if idempotency_key or request.subject else "",
        } | ({"subject": request.subject} if request.subject else {})
        needs = self._by_space(request.memory_reserve, request.blob_reserve + size)
        args = {
            "id": job_id,
            "record": record,
            "needs": needs,
            "source": request.source,
            "needs_worker": request.queue.is_optional,
            "idempotency": idempotency_key,
        }
        verdict, stored, *more = self.run(
            "admit",
            **args,
            seconds=UPLOAD_TIMEOUTS * self.settings.blob_timeout,
            disk_room=self.disk_room(),
        )
        if verdict == b"admitted":
            folder = self._new_folder(job_id, *more) if more else None
            self._put_inputs(job_id, folder, request, needs)
            record |= {"folder": folder} if folder else {}
            callback = request.callback and asdict(request.callback)
            verdict, stored, *more = self.run("accept", **args, callback=callback)
        if verdict == b"older" and not _repeats(request, _fields(stored)):
            raise RefusedError("key_reused")
        if not stored:
            raise RefusedError(verdict.decode(), *more)
        job, new = _job(stored), verdict == b"accepted"
        if new:
            self.broker.send(job.queue)
        return job, new

    def get(self, job_id: str) -> Job:
        record = self.redis.hgetall(job_key(job_id))
        if not record:
            raise GoneError
        return Job.from_record(record)

    def page(
        self, owner: str, matching: Mapping[str, str], limit: int, cursor: str | None
    ) -> tuple[list[Job], str | None]:
        """An owner's jobs, newest first, and the cursor to the next page if there is one."""
        found, onward = self.run("page", owner=owner, filter=matching, limit=limit, cursor=cursor)
        return [_job(record) for record in found], onward.decode() if onward else None

    def watch(self, job_id: str, seconds: float, *, progress: bool) -> Generator[Job, None, None]:
        """The job now, and again as it changes, until it has ended or the time is up."""
        deadline = time.monotonic() + seconds
        with closing(self.redis.pubsub()) as news:
            news.subscribe(job_key(job_id))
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
        return _job(self.run("cancel", id=job_id))

    def delete(self, job_id: str) -> None:
        self.run("delete", id=job_id)

    def input(self, job: Job, position: int, span: range | None = None) -> bytes:
        return self.blob(job, INPUTS, str(position), span)

    def model_file(self, job: Job) -> bytes:
        return self.blob(job, INPUTS, MODEL)

    def result(self, job: Job, name: str) -> bytes:
        """One of the blobs with which a job succeeded."""
        return self.blob(job, job.token, name)

    def blob(self, job: Job, writer: str, name: str, span: range | None = None) -> bytes:
        """All its bytes, or those of a span within it."""
        return self._patiently(lambda: b"".join(self._stream(job, writer, name, span)))

    def stream_blob(self, job: Job, writer: str, name: str) -> Iterator[bytes]:
        """The same in short chunks. A failure to begin is raised here."""
        chunks = self._stream(job, writer, name, None)
        return chain([next(chunks, b"")], chunks)

    def part(self, job_id: str, name: str) -> bytes:
        data: bytes | None = self.redis.hget(job_key(job_id, "parts"), name)
        if data is None:
            raise GoneError
        return data

    # For workers

    def claim(self, queue: Queue, holder: str, most_drawings: int | None = None) -> Attempt | None:
        """Start an attempt at the job or task whose turn it is, if any waits.

        Where there are several keys, each has at most `most_drawings` on the holder's worker.
        """
        token = secrets.token_hex(8)
        claimed = self.run(
            "claim",
            queue=queue,
            token=token,
            holder=holder,
            format=FORMAT,
            most_drawings=most_drawings,
        )
        if not claimed:
            return None
        record, task, has_offered_next = claimed
        if has_offered_next:
            self.broker.send(queue)
        return Attempt(_job(record), token, task and Task(*map(bytes.decode, task)))

    def has_backlog(self, queue: Queue) -> bool:
        return bool(self.redis.zcard(f"segfuse:queued:{queue}"))

    def renew(self, attempt: Attempt, news: tuple[str, float] | None, parts: Parts) -> bool:
        """Extend the lease, storing any new stage and progress. False if the lease is lost."""
        stage, progress = news or (None, None)
        return bool(self._fenced("renew", attempt, parts, stage=stage, progress=progress))

    def put_result(self, attempt: Attempt, name: str, data: bytes) -> None:
        """Store a blob, which counts once the attempt has succeeded."""
        blobs, start = self._place(attempt.job.id, attempt.job.folder)
        self._patiently(lambda: blobs.put(f"{start}/{attempt.token}/{name}", data))

    def succeed(
        self,
        attempt: Attempt,
        result: Mapping[str, Any],
        *,
        stored: int = 0,
        extent: Extent | None = None,
        parts: Parts | None = None,
        files: FileChanges | None = None,
        counts: Mapping[str, float] | None = None,
    ) -> bool:
        """End the job with the blobs that the attempt has put, which have `stored` bytes."""
        return self._finish(
            attempt,
            parts,
            files,
            result=json.dumps(result),
            extent=extent.model_dump_json() if extent else "null",
            stored=stored,
            counts=counts or {},
        )

    def advance(
        self, attempt: Attempt, parts: Parts, files: FileChanges, onward: Mapping[str, Any] | None
    ) -> bool:
        """End the attempt and not the job: with a round of tasks, or as a task that is done."""
        return self._finish(attempt, parts, files, round=onward)

    def fail(self, attempt: Attempt, failure: Failure) -> bool:
        return self._finish(attempt, None, None, failure=failure.model_dump())

    def part_names(self, job_id: str) -> set[str]:
        return {name.decode() for name in self.redis.hkeys(job_key(job_id, "parts"))}

    # For recovery

    def release(
        self, holder: str, reason: Literal["process_died", "stopped", "blob_store"] | Failure
    ) -> None:
        """Queue again, or fail, the running jobs and tasks whose holder's name starts so."""
        why = {"reason": reason} if isinstance(reason, str) else {"failure": reason.model_dump()}
        self._resend(self.run("release", None, holder=holder, **why))

    def sweep(self, worker: Worker | None = None) -> None:
        """Make up for leases that ran out and messages that went missing, and remove what expired.

        A worker that sweeps counts as alive for the length of a lease.
        """
        messages = {queue: celery_queue(queue) for queue in Queue}
        self._resend(self.run("sweep", messages=messages, worker=worker and asdict(worker)))

    def leave(self, worker: Worker) -> None:
        self.run("leave", worker=asdict(worker))

    def stats(self, disk_room: int | None = None) -> dict[str, Any]:
        """Queues, workers, room and counters: see stats.lua."""
        stats = self.run(
            "stats",
            queues=list(Queue),
            hosts=self.settings.callback_hosts,
            needs=self._by_space(SMALL_JOB_BYTES // 8, SMALL_JOB_BYTES),
            disk_room=disk_room,
        )
        return dict(json.loads(stats))

    def disk_room(self) -> int | None:
        return self.blobs.disk_room() if self.blobs else None

    def _resend(self, queues: Iterable[bytes]) -> None:
        for queue in queues:
            self.broker.send(Queue(queue.decode()))

    def _finish(
        self, attempt: Attempt, parts: Parts | None, files: FileChanges | None, **args: object
    ) -> bool:
        messages = self._fenced("finish", attempt, parts, files=files or {}, **args)
        if messages:
            self.broker.send(attempt.job.queue)
        return messages is not None

    def _fenced(self, script: str, attempt: Attempt, parts: Parts | None, **args: object) -> Any:
        held, folder = (attempt.task or attempt.job).id, attempt.job.folder
        return self.run(script, parts, id=held, token=attempt.token, folder=folder, **args)

    def _by_space(self, memory: int, blobs: int) -> dict[str, int]:
        return {"memory": memory, "blobs": blobs} if self.blobs else {"memory": memory + blobs}

    def _put_inputs(
        self, job_id: str, folder: str | None, request: JobRequest, needs: Mapping[str, int]
    ) -> None:
        """On a short lease, so that what a request leaves if it dies is soon gone, however much."""
        (blobs, start), timeout = self._place(job_id, folder), self.settings.blob_timeout
        upload = {"id": job_id, "space": "blobs" if folder else "memory", "needs": needs}
        model = [(MODEL, request.model_file)] if request.model_file else []
        stored, renewed_at = 0, time.monotonic()
        for name, data in chain(enumerate(request.files), model):
            if time.monotonic() > renewed_at + timeout or len(data) > BYTES_PER_TIMEOUT:
                seconds = (UPLOAD_TIMEOUTS + len(data) / BYTES_PER_TIMEOUT) * timeout
                with suppress(RedisError):  # it may be back before the lease has run out
                    if not self.run("renew_upload", **upload, stored=stored, seconds=seconds):
                        return  # for accept.lua to refuse
                    renewed_at = time.monotonic()
            blobs.put(f"{start}/{INPUTS}/{name}", data)
            stored += len(data)

    def _new_folder(self, job_id: str, root: bytes, stored: int) -> str:
        if self.blobs and not stored:
            self.blobs.make_root(root.decode())
        return f"{root.decode()}/{job_id}"

    def _place(self, job_id: str, folder: str | None) -> tuple[Blobs, str]:
        """Where a job's blobs are, and how their paths start."""
        if folder is None:
            return self._redis_blobs, job_id
        if self.blobs is None:
            raise BlobStoreError("the job is in a blob store, and SEGFUSE_BLOB_URL is not set here")
        return self.blobs, folder

    def _stream(self, job: Job, writer: str, name: str, span: range | None) -> Iterator[bytes]:
        blobs, start = self._place(job.id, job.folder)
        try:
            yield from blobs.stream(f"{start}/{writer}/{name}", span)
        except FileNotFoundError:
            self.get(job.id)  # most likely it has just been deleted
            raise LostBlobError from None

    def _patiently(self, action: Callable[[], T]) -> T:
        return Retrying(
            retry=retry_if_exception_type(BlobStoreError),
            wait=wait_fixed(0.25),
            stop=stop_after_delay(self._patience),
            reraise=True,
        )(action)


def _job(flat_record: Sequence[bytes]) -> Job:
    if not flat_record:
        raise GoneError
    return Job.from_record(_fields(flat_record))


def _fields(flat_record: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat_record[::2], flat_record[1::2], strict=True))


def _repeats(request: JobRequest, record: Mapping[bytes, bytes]) -> bool:
    """Whether the same request made this job under an earlier release, which had other defaults."""
    given = {name: value for name, value in request.options.items() if name in request.given}
    as_then = replace(request, options=json.loads(record[b"options"]) | given)
    return _fingerprint(as_then) == record[b"fingerprint"].decode()


def _fingerprint(request: JobRequest) -> str:
    """What makes two requests the same. Not the files' names: a retry may spool to a new one."""
    contents = [] if request.source else [hashlib.sha256(f).hexdigest() for f in request.files]
    callback = request.callback and (request.callback.url, request.callback.secret)
    text = json.dumps(
        [request.kind, request.options, request.source, contents, callback], sort_keys=True
    )
    return hashlib.sha256(text.encode()).hexdigest()
