"""Sharing a heavy job's ensemble with free workers.

The job's worker invites others, and all take parts from one counter in Redis. Nothing depends on
an assistant: whatever is missing in the end, the job's own worker generates.
"""

import time

import structlog

from segfuse import Progress, methods
from segfuse.core import split_options
from segfuse.image import Picture
from segfuse.io import ReadOptions
from segfuse_shared.broker import ASSIST_TASK
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import Job, Status
from segfuse_shared.results import pack_part, unpack_part
from segfuse_shared.store import Store
from segfuse_worker.lease import Lease

ASSISTANTS = 11  # with the job's own worker, one for each colour space

log = structlog.get_logger()


def invite(lease: Lease) -> None:
    """Ask free workers to assist. A copied ensemble needs none."""
    if lease.job.attempts > 1 or not lease.parts:
        for _ in range(ASSISTANTS):
            lease.store.broker.send(lease.job.queue, ASSIST_TASK, lease.job.id)


def generate(lease: Lease, run: methods.Run, progress: Progress) -> None:
    """Take parts while any are left, give the others' time to arrive, and make up the rest."""

    def missing() -> list[str]:
        collect(lease)
        progress("ensemble", len(lease.parts) / len(run.parts))
        return [part for part in run.parts if part not in lease.parts]

    slowest = 0.0
    while missing() and (part := lease.store.take_part(lease.job.id, run.parts)):
        started = time.monotonic()
        lease[part] = run.generate(part)
        slowest = max(slowest, time.monotonic() - started)
    deadline = time.monotonic() + 2 * slowest
    while parts := missing():
        if time.monotonic() < deadline:
            time.sleep(0.005)
        else:
            lease[parts[0]] = run.generate(parts[0])


def collect(lease: Lease) -> None:
    """Fetch the parts that earlier attempts and assistants have stored."""
    store, job = lease.store, lease.job
    for part in store.part_names(job.id) - lease.parts.keys():
        lease.parts[part] = unpack_part(store.part(job.id, part))


def assist(store: Store, job: Job) -> None:
    if job.status != Status.RUNNING or store.all_parts_taken(job.id):
        return
    run = start(job, stored_picture(store, job))
    while part := store.take_part(job.id, run.parts):
        store.add_part(job.id, part, pack_part(run.generate(part)))
        log.info("part generated", part=part)


def start(job: Job, picture: Picture) -> methods.Run:
    _, options = split_options(ReadOptions, job.options)
    method = options.pop("method")
    return methods.start(method, picture, methods.parse_method_options(method, options))
