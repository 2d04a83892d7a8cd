"""A job's result as the library's own classes. Arrays are fetched at once, and outlive the job."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from segfuse import Consensus, Hierarchy, Scores, Segmentation, read_image, read_labels
from segfuse.core import NO_LIMITS, Runs
from segfuse.fusion import decode_consensus
from segfuse.methods import decode_members
from segfuse_client.calls import resolved
from segfuse_client.modes import Async, Mode

if TYPE_CHECKING:
    from segfuse_client.job import Job


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteSegmentation(Segmentation, Generic[Mode]):
    """A `segfuse.Segmentation` from a server. Its `boundaries` come in steps of 1/255.

    Attributes
    ----------
    job : Job
        The job that made it.

    Examples
    --------
    >>> from segfuse_client import Client
    >>> Client("http://127.0.0.1:8000").segment("examples/cat.jpg").job
    <Job ... succeeded>
    """

    job: "Job[RemoteSegmentation[Mode], Mode]"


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


AsyncSegmentation = RemoteSegmentation[Async]
AsyncConsensus = RemoteConsensus[Async]


async def segmentation_of(job: "Job[RemoteSegmentation[Mode], Mode]") -> RemoteSegmentation[Mode]:
    summary = job.state.result or {}
    labels, boundaries, members = await _files(job, "labels.tif", "boundaries.png", "members.npz")
    tree = None if summary["leaf_count"] is None else await resolved(job.download("hierarchy.json"))
    return await job._mode.compute(
        lambda: RemoteSegmentation(
            read_labels(labels, limits=NO_LIMITS).astype(np.int32),
            read_image(boundaries, limits=NO_LIMITS) / np.float32(255),
            decode_members(members),
            np.array([each["weight"] for each in summary["members"]]),
            tuple(summary["energy"]),
            None if tree is None else _hierarchy(tree),
            job=job,
        )
    )


async def consensus_of(job: "Job[RemoteConsensus[Mode], Mode]") -> RemoteConsensus[Mode]:
    (data,) = await _files(job, "fusion.npz")
    return await job._mode.compute(lambda: decode_consensus(RemoteConsensus, data, job=job))


async def scores_of(job: "Job[Scores, Mode]") -> Scores:
    return Scores.from_dict(job.state.result or {})


RESULTS: Mapping[str, Any] = {
    "segmentation": segmentation_of,
    "fusion": consensus_of,
    "evaluation": scores_of,
}
"""For each kind of job, what fetches its result."""


async def _files(job: "Job[Any, Mode]", *names: str) -> list[bytes]:
    return [await resolved(job.download(name)) for name in names]


def _hierarchy(file: bytes) -> Hierarchy:
    document = json.loads(file)
    shape = document["height"], document["width"]
    leaves = Runs.from_lengths(shape, document["lengths"], document["leaves"])
    return Hierarchy(leaves, np.array(document["heights"], float))
