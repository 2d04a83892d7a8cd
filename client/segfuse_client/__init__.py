"""The client of a segfuse server: paths, bytes or arrays in, arrays out."""

from segfuse import InputError, LimitError
from segfuse_client.client import Client
from segfuse_client.errors import (
    AccessError,
    JobCanceledError,
    JobFailedError,
    NotFoundError,
    OptionError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.job import Job
from segfuse_client.results import RemoteConsensus, RemoteSegmentation
from segfuse_client.state import JobState

__all__ = [
    "AccessError",
    "Client",
    "InputError",
    "Job",
    "JobCanceledError",
    "JobFailedError",
    "JobState",
    "LimitError",
    "NotFoundError",
    "OptionError",
    "RemoteConsensus",
    "RemoteSegmentation",
    "ServiceError",
    "UnavailableError",
]
