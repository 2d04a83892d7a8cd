"""The files that a job's steps share. Redis lists them, and the blob store holds them.

Each is a blob of the attempt that wrote it, and is listed only as that attempt ends with its lease.
So a killed worker leaves no half of its work, and one that wakes late overwrites nothing.
"""

import json
from collections.abc import Iterator, Mapping, MutableMapping
from itertools import count
from typing import TypedDict

from segfuse_shared.attempts import Attempt
from segfuse_shared.connection import job_key
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store


class Entry(TypedDict):
    writer: str
    blob: str
    size: int


class Files(Mapping[str, bytes]):
    """Those that count, by name."""

    def __init__(self, store: Store, job: Job) -> None:
        self._store, self._job, self._key = store, job, job_key(job.id, "files")

    def __getitem__(self, name: str) -> bytes:
        entry = self._found(name)
        return self._store.blob(self._job, entry["writer"], entry["blob"])

    def size(self, name: str) -> int:
        return self._found(name)["size"]

    def stream(self, name: str) -> Iterator[bytes]:
        """In short chunks. A failure to begin is raised here."""
        entry = self._found(name)
        return self._store.stream_blob(self._job, entry["writer"], entry["blob"])

    def __contains__(self, name: object) -> bool:
        return self._entry(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self._store.redis.hkeys(self._key))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _found(self, name: str) -> Entry:
        if (entry := self._entry(name)) is None:
            self._store.get(self._job.id)  # most likely it has just been deleted
            raise KeyError(name)
        return entry

    def _entry(self, name: str) -> Entry | None:
        entry: Entry | None = json.loads(self._store.redis.hget(self._key, name) or "null")
        return entry


class AttemptFiles(Files, MutableMapping[str, bytes]):
    """The same as one attempt sees them, with the changes that are to count once it has ended."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt.store, attempt.job)
        self._attempt, self._numbers = attempt, count()
        self.changes: dict[str, Entry | None] = {}

    def __setitem__(self, name: str, data: bytes) -> None:
        token = self._attempt.token
        blob = f"{token}-{next(self._numbers)}"  # in Redis, all attempts' blobs share one hash
        self._attempt.put(blob, data)
        self.changes[name] = Entry(writer=token, blob=blob, size=len(data))

    def __delitem__(self, name: str) -> None:
        self.changes[name] = None

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*super().__iter__(), *self.changes])
        return (name for name in names if self.changes.get(name, True))

    def _entry(self, name: str) -> Entry | None:
        return self.changes[name] if name in self.changes else super()._entry(name)
