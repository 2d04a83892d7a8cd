"""A job's result as the library's own classes. Arrays are fetched at once, and outlive the job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from segfuse import (
    Consensus,
    Scores,
)
from segfuse.fusion import decode_consensus
from segfuse_client.calls import resolved
from segfuse_client.modes import Async, Mode
from segfuse_client.reviewing import data_set_consensus_of, data_set_scores_of
from segfuse_client.segmentations import segmentation_of, segmentations_of

if TYPE_CHECKING:
    from segfuse_client.job import Job


@dataclass(frozen=True, eq=False)
class RemoteConsensus(Consensus, Generic[Mode]):
    """A `segfuse.Consensus` from a server. Its agreements have four decimals.

    Attributes
    ----------
    job : Job
        The job that made it.

    Examples
    --------
    >>> import numpy as np
    >>> from segfuse_client import Client
    >>> Client("http://127.0.0.1:8000").fuse([np.eye(4), np.eye(4)]).job
    <Job ... succeeded>
    """

    job: "Job[RemoteConsensus[Mode], Mode]"


AsyncConsensus = RemoteConsensus[Async]


async def consensus_of(job: "Job[RemoteConsensus[Mode], Mode]") -> RemoteConsensus[Mode]:
    data = await resolved(job.download("fusion.npz"))
    return await job._mode.compute(lambda: decode_consensus(RemoteConsensus, data, job=job))


async def scores_of(job: "Job[Scores, Mode]") -> Scores:
    return Scores.from_dict(job.state.result or {})


RESULTS: Mapping[str, Any] = {
    "segmentation": segmentation_of,
    "batch": segmentations_of,
    "fusion": consensus_of,
    "evaluation": scores_of,
    "data-set-fusion": data_set_consensus_of,
    "data-set-evaluation": data_set_scores_of,
}
"""For each kind of job, what fetches its result."""
