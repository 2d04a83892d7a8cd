"""The job store: reading jobs and their blobs, ending them, and recovering those that were lost.

admission.py makes a job, and attempts.py has a worker's verbs. Each change is one script in lua/.
"""

import json
import secrets
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any, Literal, TypeVar

from redis import OutOfMemoryError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from segfuse_shared.blobs import INPUTS, Blobs, BlobStoreError, RedisBlobs, open_blobs
from segfuse_shared.connection import PATIENCE_SECONDS, Scripts, connect, job_key
from segfuse_shared.jobs import Failure, Job, Queue, Span, Status
from segfuse_shared.settings import Settings

T = TypeVar("T")

RULES = {
    *("lease", "time_limit", "retention", "max_attempts"),
    *("max_queued", "max_memory_share", "max_stored"),
}
# A waiter hears of each change, but looks for itself this often, in case it missed one.
LOOK_AGAIN_SECONDS = 5
MODEL = "model"  # among the inputs, the blob of a job's copy of it
SMALL_JOB_BYTES = 2**20  # a store without room for this counts as full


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


class Store:
    """Jobs in Redis, and their blobs.

    A `patient` store rides out half a minute without either. Others fail at once.
    """

    def __init__(self, settings: Settings, *, patient: bool = False) -> None:
        self.settings = settings
        self.redis = connect(settings, patient=patient)
        # The first process to need a root in the blob store gives the service its own.
        more_rules = {"keys": settings.key_count, "new_root": secrets.token_hex(8)}
        self.run = Scripts(self.redis, settings.model_dump(include=RULES) | more_rules)
        url = settings.blob_url
        self.blobs = open_blobs(url, settings.blob_timeout) if url else None
        """None where Redis is the blob store."""
        self._redis_blobs = RedisBlobs(self.redis, self.run)
        self._patience = PATIENCE_SECONDS if patient else 0
        self._idle_listeners: list[Any] = []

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
        return [job_in(record) for record in found], onward.decode() if onward else None

    def watch(self, job_id: str, seconds: float, *, progress: bool) -> Generator[Job, None, None]:
        """The job now, and again as it changes, until it has ended or the time is up."""
        deadline = time.monotonic() + seconds
        with self._listening(job_key(job_id)) as news:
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
        return job_in(self.run("cancel", id=job_id))

    def delete(self, job_id: str) -> None:
        self.run("delete", id=job_id)

    def input(self, job: Job, position: int, span: range | None = None) -> bytes:
        return self.blob(job, INPUTS, str(position), span)

    def model_file(self, job: Job) -> bytes:
        return self.blob(job, INPUTS, MODEL)

    def result(self, job: Job, name: str) -> bytes:
        """One of the arrays or files of a job that has succeeded."""
        if span := job.spans.get(name):
            return self.blob(job, job.token, span.blob, range(span.start, span.stop))
        return self.blob(job, job.token, name)

    def add_result(self, job: Job, name: str, data: bytes) -> None:
        """Keep what follows from a result with it, unless it is there by now or has no room."""
        span = Span(secrets.token_hex(8), 0, len(data))
        self.put_blob(job, job.token, span.blob, data)
        self.run(
            "add_result",
            id=job.id,
            folder=job.folder,
            name=name,
            span=span,
            disk_room=self.disk_room(),
        )

    def put_blob(self, job: Job, writer: str, name: str, data: bytes) -> None:
        """It counts once a script has entered it in the job's record."""
        blobs, start = self.place(job.id, job.folder)
        self._patiently(lambda: blobs.put(f"{start}/{writer}/{name}", data))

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

    def has_backlog(self, queue: Queue) -> bool:
        return bool(self.redis.zcard(f"segfuse:queued:{queue}"))

    def part_names(self, job_id: str) -> set[str]:
        return {name.decode() for name in self.redis.hkeys(job_key(job_id, "parts"))}

    # For recovery

    def release(
        self, holder: str, reason: Literal["process_died", "stopped", "blob_store"] | Failure
    ) -> None:
        """Queue again, or fail, the running jobs and tasks whose holder's name starts so."""
        why = {"reason": reason} if isinstance(reason, str) else {"failure": reason.model_dump()}
        self.run("release", None, holder=holder, **why)

    def sweep(self, worker: Worker | None = None) -> None:
        """Make up for leases that ran out and messages that went missing, and remove what expired.

        A worker that sweeps counts as alive for the length of a lease.
        """
        self.run("sweep", queues=list(Queue), worker=worker and asdict(worker))

    def leave(self, worker: Worker) -> None:
        self.run("leave", worker=asdict(worker))

    def stats(self, disk_room: int | None = None) -> dict[str, Any]:
        """Queues, workers, room and counters: see stats.lua."""
        stats = self.run(
            "stats",
            queues=list(Queue),
            hosts=self.settings.callback_hosts,
            needs=self.by_space(SMALL_JOB_BYTES // 8, SMALL_JOB_BYTES),
            disk_room=disk_room,
        )
        return dict(json.loads(stats))

    def disk_room(self) -> int | None:
        return self.blobs.disk_room() if self.blobs else None

    def by_space(self, memory: int, blobs: int) -> dict[str, int]:
        """Some bytes of Redis's and some of the blob store's, by the space that they take."""
        return {"memory": memory, "blobs": blobs} if self.blobs else {"memory": memory + blobs}

    def place(self, job_id: str, folder: str | None) -> tuple[Blobs, str]:
        """Where a job's blobs are, and how their paths start."""
        if folder is None:
            return self._redis_blobs, job_id
        if self.blobs is None:
            raise BlobStoreError("the job is in a blob store, and SEGFUSE_BLOB_URL is not set here")
        return self.blobs, folder

    @contextmanager
    def _listening(self, channel: str) -> Iterator[Any]:
        """A listener that misses nothing from here on. Closing one would drop its connection."""
        try:
            news = self._idle_listeners.pop()
        except IndexError:
            news = self.redis.pubsub()
        try:
            news.subscribe(channel)
            with suppress(OutOfMemoryError):  # a full Redis may refuse: then looking has to do
                while message := news.get_message(timeout=self.settings.redis_timeout):
                    if message["type"] == "subscribe":  # all before it is of the last channel
                        break
            yield news
            news.unsubscribe()
        except BaseException:
            news.close()
            raise
        self._idle_listeners.append(news)

    def _stream(self, job: Job, writer: str, name: str, span: range | None) -> Iterator[bytes]:
        blobs, start = self.place(job.id, job.folder)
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


def job_in(flat_record: Sequence[bytes]) -> Job:
    if not flat_record:
        raise GoneError
    return Job.from_record(fields_in(flat_record))


def fields_in(flat_record: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat_record[::2], flat_record[1::2], strict=True))
