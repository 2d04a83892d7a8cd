"""A job on a server: following it, stopping it, and fetching what it made."""

import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Generic, Self, TypeVar, Unpack
from urllib.parse import quote

from segfuse import InputError
from segfuse.io import write_atomically
from segfuse_client.connection import PROMPTLY, Connection
from segfuse_client.errors import (
    JobCanceledError,
    JobFailedError,
    NotFoundError,
    OptionError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.options import SegmentJobOptions
from segfuse_client.results import RESULTS
from segfuse_client.state import JobState, Status
from segfuse_client.uploads import Upload, form_fields

Result = TypeVar("Result")

LEAST_INTERVAL = 0.5  # between two looks: a crowded server answers at once


class Job(Generic[Result]):
    """A job that the server has accepted. It runs whether or not anyone waits for it.

    Attributes
    ----------
    state : JobState
        The job as it was last seen. `refresh`, `wait` and `events` look again.
    id, status : str
        Those of `state`.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> job = Client("http://127.0.0.1:8000").submit("examples/cat.jpg", regions=12)
    >>> [state.status for state in job.events()][-1]
    'succeeded'
    >>> job.result().region_count
    12
    >>> png = job.download("overlay.png", "out/cat.overlay.png", regions=4)
    >>> job.fuse_again(regions=6).result().region_count
    6
    >>> job.delete()
    """

    def __init__(self, connection: Connection, described: Mapping[str, Any]) -> None:
        self._connection = connection
        self.state = JobState.model_validate(described)

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.status}>"

    @property
    def id(self) -> str:
        return self.state.id

    @property
    def status(self) -> Status:
        return self.state.status

    def refresh(self) -> Self:
        """Fetch the job's `state`."""
        return self._update("GET", "")

    def wait(self, timeout: float | None = None) -> Self:
        """Return the job once it has succeeded.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait; by default there is no limit.

        Raises
        ------
        TimeoutError
            After `timeout`. The job runs on.
        InputError, JobFailedError, JobCanceledError
            If the job failed on its input, failed for another reason, or was canceled.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self.state.ended:
            asked = time.monotonic()
            try:
                self._update("GET", "", until=deadline, long_poll=True)
            except UnavailableError:
                if time.monotonic() < deadline:
                    raise
            if self.state.ended:
                break
            if (now := time.monotonic()) >= deadline:
                raise TimeoutError(f"job {self.id} is still {self.status} after {timeout:g} s")
            self._connection.rest(min(asked + LEAST_INTERVAL, deadline) - now)
        self._check_success()
        return self

    def events(self) -> Iterator[JobState]:
        """The job now and at each change, until it has ended. A stream that breaks is reopened."""
        last = None
        while True:
            for data in self._connection.events(job_path(self.id, "/events")):
                self.state = state = JobState.model_validate_json(data)
                if state != last:
                    yield (last := state)
                if state.ended:
                    return
            self._connection.rest(LEAST_INTERVAL)

    def result(self, timeout: float | None = None) -> Result:
        """`wait`, and fetch the `RemoteSegmentation`, `RemoteConsensus` or `Scores`."""
        return RESULTS[self.state.kind](self.wait(timeout))

    def download(
        self,
        name: str,
        to: str | os.PathLike[str] | None = None,
        *,
        regions: int | None = None,
        level: float | None = None,
    ) -> bytes:
        """`wait`, and fetch one file of the result.

        Parameters
        ----------
        name : str
            An output of `segfuse.save`, such as "overlay.png".
        to : path-like, optional
            Where to save it too.
        regions, level : optional
            Another cut of the hierarchy: see `Segmentation.cut`.

        Returns
        -------
        bytes

        Raises
        ------
        InputError
            If the job has no such file or cut.
        """
        files = [link for link in self.wait().state.links if "." in link]
        if name not in files and not name.startswith("members/"):
            raise InputError(f"the job has no file {name!r}: it has {', '.join(files) or 'none'}")
        cut = form_fields({"regions": regions, "level": level})
        content = self._connection.request("GET", job_path(self.id, f"/{name}"), params=cut).content
        if to is not None:
            write_atomically(to, content)
        return content

    def fuse_again(self, **options: Unpack[SegmentJobOptions]) -> "Job[Result]":
        """`wait`, and start a new job that fuses this segmentation's stored ensemble again.

        Parameters
        ----------
        **options
            Those to change, which `Client.methods` lists as `fusion_only`, and those of any job.

        Returns
        -------
        Job of RemoteSegmentation

        Raises
        ------
        InputError
            If an option is wrong, or would change the ensemble.
        """
        return create(self._connection, job_path(self.wait().id, "/fuse"), [], options)

    def cancel(self) -> Self:
        """Stop the job. One that has ended stays as it is."""
        return self._update("POST", "/cancel")

    def delete(self) -> None:
        """Stop the job, and remove all its data from the server."""
        with suppress(NotFoundError):  # perhaps by an attempt whose answer was lost
            self._connection.request("DELETE", job_path(self.id))

    def discard(self) -> None:
        """Delete the job if the server answers at once. If not, it will expire."""
        with suppress(ServiceError):
            self._connection.request("DELETE", job_path(self.id), until=0, timeout=PROMPTLY)

    def _update(self, method: str, ending: str, **more: Any) -> Self:
        described = self._connection.json(method, job_path(self.id, ending), **more)
        self.state = JobState.model_validate(described)
        return self

    def _check_success(self) -> None:
        if self.status == "canceled":
            raise JobCanceledError(f"job {self.id} was canceled")
        if error := self.state.error:
            if error.code == "input":
                raise InputError(error.message)
            raise JobFailedError(error.message, error.code)


def job_path(job_id: str, ending: str = "") -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}{ending}"


def create(
    connection: Connection, path: str, uploads: Sequence[Upload], options: Mapping[str, object]
) -> Job[Any]:
    """Ask for a job. Every attempt carries the same idempotency key, so only one job is made."""
    fields = form_fields(options)
    headers = {"Idempotency-Key": fields.pop("idempotency_key", secrets.token_hex(16))}
    if secret := fields.pop("callback_secret", None):
        headers["Callback-Secret"] = secret.strip()
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()) or value != value.strip():
            raise OptionError(f"the {name} must be printable ASCII, with no space at either end")
    with ExitStack() as opened:
        files = [
            (
                each.field,
                (each.name.encode(errors="replace").decode(), opened.enter_context(each.open())),
            )
            for each in uploads
        ]
        return Job(
            connection, connection.json("POST", path, data=fields, files=files, headers=headers)
        )
