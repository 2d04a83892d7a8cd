"""A job as the server describes it. Fields that a later server adds are kept as they come."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]


class Failure(BaseModel):
    code: str
    message: str


class JobModel(BaseModel):
    name: str
    digest: str


class JobState(BaseModel):
    """A job at one moment.

    Attributes
    ----------
    id : str
    kind : str
        "segmentation", "batch", "fusion", "evaluation", "data-set-fusion" or "data-set-evaluation".
    status : {"queued", "running", "succeeded", "failed", "canceled"}
    ended : bool
        Whether `status` is one of the last three.
    stage, progress : str, float
        What the job is doing, and the share of it that is done.
    options : dict
        Those that it runs with, defaults included.
    model : JobModel or None
        The `name` and the SHA-256 `digest` of its fitted weights, if it uses any.
    attempts : int
        How often a worker has started it.
    created_at, started_at, ended_at, expires_at : datetime or None
    result : dict or None
        A summary, once it has succeeded.
    error : Failure or None
        The `code` and `message`, once it has failed.
    links : dict
        The paths of the job and its files, by name.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> state = Client("http://127.0.0.1:8000").submit("examples/cat.jpg").wait().state
    >>> state.kind, state.progress, state.options["method"]
    ('segmentation', 1.0, 'hierarchy')
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    id: str
    kind: str
    status: Status
    stage: str
    progress: float
    options: dict[str, Any]
    model: JobModel | None = None
    attempts: int
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    expires_at: datetime | None
    result: dict[str, Any] | None
    error: Failure | None
    links: dict[str, str]

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")
