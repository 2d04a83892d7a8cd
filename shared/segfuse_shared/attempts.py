"""A worker's attempt at a job or a task. Its token fences all that it writes."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Self

from segfuse_shared.jobs import FORMAT, Extent, Failure, Job, Queue, Span
from segfuse_shared.store import Store, job_in

Parts = Mapping[str, bytes]
FileChanges = Mapping[str, Mapping[str, Any] | None]  # see files.py

RESULT = "result"  # the name of its blob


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

    store: Store
    job: Job
    token: str
    task: Task | None = None

    @classmethod
    def claim(
        cls, store: Store, queue: Queue, holder: str, most_drawings: int | None = None
    ) -> Self | None:
        """Start one at the job or task whose turn it is, if any waits.

        Where there are several keys, each has at most `most_drawings` on the holder's worker.
        """
        token = secrets.token_hex(8)
        claimed = store.run(
            "claim",
            queue=queue,
            token=token,
            holder=holder,
            format=FORMAT,
            most_drawings=most_drawings,
        )
        if not claimed:
            return None
        record, task = claimed
        return cls(store, job_in(record), token, task and Task(*map(bytes.decode, task)))

    def renew(self, news: tuple[str, float] | None, parts: Parts) -> bool:
        """Extend the lease, storing any new stage and progress. False if the lease is lost."""
        stage, progress = news or (None, None)
        return self._fenced("renew", parts, stage=stage, progress=progress)

    def put(self, name: str, data: bytes) -> None:
        """Store a blob, which counts once the attempt has succeeded."""
        self.store.put_blob(self.job, self.token, name, data)

    def succeed(
        self,
        result: Mapping[str, Any],
        contents: Mapping[str, bytes],
        *,
        extent: Extent | None = None,
        parts: Parts | None = None,
        files: FileChanges | None = None,
        counts: Mapping[str, float] | None = None,
    ) -> bool:
        """End the job. The `contents` go into one blob, from which each can be read by itself."""
        starts = [0, *accumulate(map(len, contents.values()))]
        spans = {
            name: Span(RESULT, *ends) for name, ends in zip(contents, pairwise(starts), strict=True)
        }
        if contents:
            self.put(RESULT, b"".join(contents.values()))
        return self._finish(
            parts,
            files,
            result=json.dumps(result),
            spans=json.dumps(spans),
            extent=extent.model_dump_json() if extent else "null",
            stored=starts[-1],
            counts=counts or {},
        )

    def advance(self, parts: Parts, files: FileChanges, onward: Mapping[str, Any] | None) -> bool:
        """End the attempt and not the job: with a round of tasks, or as a task that is done."""
        return self._finish(parts, files, round=onward)

    def fail(self, failure: Failure) -> bool:
        return self._finish(None, None, failure=failure.model_dump())

    def _finish(self, parts: Parts | None, files: FileChanges | None, **args: object) -> bool:
        return self._fenced("finish", parts, files=files or {}, **args)

    def _fenced(self, script: str, parts: Parts | None, **args: object) -> bool:
        held, folder = (self.task or self.job).id, self.job.folder
        return bool(self.store.run(script, parts, id=held, token=self.token, folder=folder, **args))
