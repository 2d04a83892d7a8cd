"""Making a job: room is promised, the files are stored, and then the record is written."""

import hashlib
import json
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain

from redis import RedisError

from segfuse_shared.blobs import BYTES_PER_TIMEOUT, INPUTS
from segfuse_shared.jobs import FORMAT, Job, JobRequest
from segfuse_shared.store import MODEL, Store, fields_in, job_in

UPLOAD_TIMEOUTS = 6  # of the blob store: the lease of an upload


class RefusedError(Exception):
    """No job was made, for a reason that the scripts name."""

    def __init__(self, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.retry_after = reason, retry_after


def accept(
    store: Store, request: JobRequest, owner: str, idempotency_key: str | None
) -> tuple[Job, bool]:
    """The job for a request, and whether it is new: a known key gives the earlier one.

    The files are stored first, so that a crash can leave an orphan but no job without them.
    """
    job_id = secrets.token_hex(16)
    size = sum(item.size for item in request.inputs) + len(request.model_file)
    reserves = store.by_space(request.memory_reserve, request.blob_reserve)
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
    if request.expect_prompts is not None:
        record["expect_prompts"] = int(request.expect_prompts)
    needs = store.by_space(request.memory_reserve, request.blob_reserve + size)
    args = {
        "id": job_id,
        "record": record,
        "needs": needs,
        "source": request.source,
        "needs_worker": request.queue.is_optional,
        "idempotency": idempotency_key,
    }
    verdict, stored, *more = store.run(
        "admit",
        **args,
        seconds=UPLOAD_TIMEOUTS * store.settings.blob_timeout,
        disk_room=store.disk_room(),
    )
    if verdict == b"admitted":
        folder = _new_folder(store, job_id, *more) if more else None
        _put_inputs(store, job_id, folder, request, needs)
        record |= {"folder": folder} if folder else {}
        callback = request.callback and asdict(request.callback)
        verdict, stored, *more = store.run("accept", **args, callback=callback)
    if verdict == b"older" and not _repeats(request, fields_in(stored)):
        raise RefusedError("key_reused")
    if not stored:
        raise RefusedError(verdict.decode(), *more)
    return job_in(stored), verdict == b"accepted"


def _put_inputs(
    store: Store, job_id: str, folder: str | None, request: JobRequest, needs: Mapping[str, int]
) -> None:
    """On a short lease, so that what a request leaves if it dies is soon gone, however much."""
    (blobs, start), timeout = store.place(job_id, folder), store.settings.blob_timeout
    upload = {"id": job_id, "space": "blobs" if folder else "memory", "needs": needs}
    model = [(MODEL, request.model_file)] if request.model_file else []
    stored, renewed_at = 0, time.monotonic()
    for name, data in chain(enumerate(request.files), model):
        if time.monotonic() > renewed_at + timeout or len(data) > BYTES_PER_TIMEOUT:
            seconds = (UPLOAD_TIMEOUTS + len(data) / BYTES_PER_TIMEOUT) * timeout
            with suppress(RedisError):  # it may be back before the lease has run out
                if not store.run("renew_upload", **upload, stored=stored, seconds=seconds):
                    return  # for accept.lua to refuse
                renewed_at = time.monotonic()
        blobs.put(f"{start}/{INPUTS}/{name}", data)
        stored += len(data)


def _new_folder(store: Store, job_id: str, root: bytes, stored: int) -> str:
    if store.blobs and not stored:
        store.blobs.make_root(root.decode())
    return f"{root.decode()}/{job_id}"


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
