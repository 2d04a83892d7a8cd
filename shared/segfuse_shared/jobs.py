"""What a job is: the request that a client makes, and the record that Redis keeps of it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from segfuse.methods import is_tiled
from segfuse_shared.callbacks import Callback

FORMAT = 2
"""The version of all that a job holds: record, inputs, ensemble and result.

A record of format 1 has no `model`, `folder`, `extent`, `spans` or `turn`.
"""

DRAWING = "drawing"
"""The kind of the jobs that the API makes by itself, to have a costly output drawn and kept."""


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELED = "canceled"

    @property
    def ended(self) -> bool:
        return self not in (Status.QUEUED, Status.RUNNING)


class Queue(StrEnum):
    """Each queue has processes of its own, so a light job never waits for a heavy one."""

    LIGHT = "light"
    HEAVY = "heavy"
    DEEP = "deep"
    DRAW = "draw"
    SCENE = "scene"

    @property
    def is_optional(self) -> bool:
        """Whether a service may have no worker for it, ever. Its jobs are then refused."""
        return self is Queue.DEEP


METHOD_QUEUES: Mapping[str, Queue] = {"deep": Queue.DEEP}
"""The methods that only some workers can run. Any other job goes to a queue by its size."""


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Failure(Model):
    """Why a job failed."""

    code: Literal["input", "model", "memory", "time", "worker_lost", "internal"]
    message: str

    @field_validator("message", mode="before")
    @classmethod
    def _is_unicode(cls, message: str) -> str:
        """It may quote half a character from a file, which Redis's JSON refuses."""
        return message.encode(errors="backslashreplace").decode()


class Input(Model):
    """A file that was uploaded or named."""

    field: str
    """The form field that it came in."""

    name: str
    """The client's name for it, or its URL."""

    size: int
    """Its length in bytes."""


class JobModel(Model):
    """The fitted weights that a job runs with."""

    name: str

    digest: str
    """The SHA-256 of the model's file when the job was made."""


@dataclass(frozen=True)
class JobRequest:
    """A checked request for a job."""

    kind: str
    options: Mapping[str, Any]
    inputs: tuple[Input, ...]
    pixels: int
    """Of all the inputs together."""
    queue: Queue
    memory_reserve: int
    """The bytes to keep free in Redis, for the job's record and ensemble."""
    blob_reserve: int
    """The bytes to keep free in the blob store, for its result."""
    files: Sequence[bytes] = ()
    """Those of `inputs`, or the pieces of a scene."""
    given: Collection[str] = ()
    """The options that the client gave, and that are not just defaults."""
    source: str | None = None
    """The job whose ensemble this one copies. The files are that job's too."""
    subject: str | None = None
    """Of a drawing: the job that it shows."""
    callback: Callback | None = None
    model: JobModel | None = None
    model_file: bytes = b""
    """Of a model that workers do not have."""
    expect_prompts: bool | None = None


class Extent(Model):
    """How much there is of a result, which tells what its outputs will cost."""

    values: int
    """In its longest array."""
    runs: int
    """In its labels."""
    leaf_runs: int
    """In its finest cut."""
    member_runs: int


class Span(NamedTuple):
    """Where one of a result's arrays or files lies. Several share a blob, to save writes."""

    blob: str
    start: int
    stop: int


class TaskCount(Model):
    """How far a job is through its present round of tasks, such as a scene's tiles."""

    done: int
    total: int


class Job(Model):
    """A job, as Redis last knew it."""

    id: str
    kind: str
    status: Status

    stage: str
    """What the worker is doing. Before and after, the status."""

    progress: float
    """The share that is done, from 0 to 1."""

    tasks: TaskCount | None
    """Of a job that is spread over the workers."""

    options: dict[str, Any]
    """Every option, defaults included."""

    model: JobModel | None
    """Null if it uses no fitted weights, or was made by version 0.1."""

    inputs: tuple[Input, ...]

    pixels: int
    """Of all the inputs together."""

    queue: Queue

    attempts: int
    """How often a worker has taken it up."""

    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    expires_at: datetime | None
    """When the job and its data will be removed. Null until it ends."""

    result: dict[str, Any] | None
    """The figures of a job that succeeded."""

    error: Failure | None

    callback: str | None
    """The URL to which its end is reported."""

    owner: str = Field("", exclude=True)

    folder: str | None = Field(None, exclude=True)
    """Where its blobs are in the blob store. Without one, they are in Redis."""

    token: str = Field("", exclude=True)
    """Of its latest attempt."""

    extent: Extent | None = Field(None, exclude=True)

    spans: dict[str, Span] = Field({}, exclude=True)
    """Of its result, by name. In format 1, each array is a blob of that name."""

    expect_prompts: bool | None = Field(None, exclude=True)

    spent: dict[str, float] | None = Field(None, exclude=True)
    """The seconds in each stage, up to the end of its latest round."""

    @property
    def is_scene(self) -> bool:
        return is_tiled(self.options)

    @property
    def image_position(self) -> int | None:
        """Among its inputs, if it has an image."""
        return next((n for n, each in enumerate(self.inputs) if each.field == "image"), None)

    @classmethod
    def from_record(cls, record: Mapping[bytes, bytes]) -> Self:
        """The job in a Redis hash, whose times are microseconds and whose structures are JSON."""
        fields: dict[str, Any] = {name.decode(): value.decode() for name, value in record.items()}
        for name in ("options", "model", "inputs", "result", "error", "extent", "spent"):
            fields[name] = json.loads(fields.get(name, "null"))
        fields["spans"] = json.loads(fields.get("spans", "{}"))
        for name in ("created_at", "started_at", "ended_at", "expires_at"):
            fields[name] = time_of(fields.get(name))
        count = fields.get("task_count")
        tasks = count and {"done": fields["tasks_done"], "total": count}
        return cls.model_validate({"callback": None, "tasks": tasks} | fields)


def time_of(microseconds: str | None) -> datetime | None:
    return datetime.fromtimestamp(int(microseconds) / 1e6, UTC) if microseconds else None
