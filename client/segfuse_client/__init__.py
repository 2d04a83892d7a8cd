"""The client of a segfuse server: paths, bytes or arrays in, arrays out."""

from segfuse import InputError, LimitError
from segfuse_client.client import AsyncClient, Client
from segfuse_client.errors import (
    AccessError,
    JobCanceledError,
    JobFailedError,
    NotFoundError,
    OptionError,
    ServiceError,
    UnavailableError,
)
from segfuse_client.job import AsyncJob, Job
from segfuse_client.results import AsyncConsensus, RemoteConsensus
from segfuse_client.reviewing import AsyncDataSetConsensus, RemoteDataSetConsensus
from segfuse_client.scenes import AsyncScene, RemoteScene
from segfuse_client.segmentations import AsyncSegmentation, RemoteSegmentation
from segfuse_client.state import JobState

__all__ = [
    "AccessError",
    "AsyncClient",
    "AsyncConsensus",
    "AsyncDataSetConsensus",
    "AsyncJob",
    "AsyncScene",
    "AsyncSegmentation",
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
    "RemoteDataSetConsensus",
    "RemoteScene",
    "RemoteSegmentation",
    "ServiceError",
    "UnavailableError",
]
