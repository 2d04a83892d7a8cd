"""A job's result as the library's own classes. Arrays are fetched at once, and outlive the job."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from segfuse import Consensus, Hierarchy, Scores, Segmentation, read_image, read_labels
from segfuse.core import NO_LIMITS, Runs
from segfuse.methods import decode_members

if TYPE_CHECKING:
    from segfuse_client.job import Job


@dataclass(frozen=True, eq=False, kw_only=True)
class RemoteSegmentation(Segmentation):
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

    job: "Job[RemoteSegmentation]"


@dataclass(frozen=True, eq=False)
class RemoteConsensus(Consensus):
    """A `segfuse.Consensus` from a server. Its weights and agreements have four decimals.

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

    job: "Job[RemoteConsensus]"


def segmentation_of(job: "Job[RemoteSegmentation]") -> RemoteSegmentation:
    summary = job.state.result or {}
    return RemoteSegmentation(
        read_labels(job.download("labels.tif"), limits=NO_LIMITS).astype(np.int32),
        read_image(job.download("boundaries.png"), limits=NO_LIMITS) / np.float32(255),
        decode_members(job.download("members.npz")),
        np.array([each["weight"] for each in summary["members"]]),
        tuple(summary["energy"]),
        None if summary["leaf_count"] is None else _hierarchy(job.download("hierarchy.json")),
        job=job,
    )


def consensus_of(job: "Job[RemoteConsensus]") -> RemoteConsensus:
    labels, disagreement = (
        np.load(io.BytesIO(job.download(f"{name}.npy"))) for name in ("labels", "disagreement")
    )
    report = json.loads(job.download("report.json"))
    return RemoteConsensus.from_report(labels, disagreement, report, job.state.options, job=job)


def scores_of(job: "Job[Scores]") -> Scores:
    return Scores(**{f.name: (job.state.result or {})[f.name] for f in fields(Scores)})


RESULTS: Mapping[str, Any] = {
    "segmentation": segmentation_of,
    "fusion": consensus_of,
    "evaluation": scores_of,
}
"""For each kind of job, what fetches its result."""


def _hierarchy(file: bytes) -> Hierarchy:
    document = json.loads(file)
    shape = document["height"], document["width"]
    leaves = Runs.from_lengths(shape, document["lengths"], document["leaves"])
    return Hierarchy(leaves, np.array(document["heights"], float))
