"""How the result of a fusion job is stored: a summary in the record, and the rest as arrays."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, with_config
from typing_extensions import TypedDict

from segfuse import Consensus
from segfuse.core import runs_in_array
from segfuse.fusion import restore
from segfuse_shared.arrays import stored_array
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store

SUMMARY = "kind", "reason", "criterion", "width", "height", "depth", "region_count", "disagreement"
DISPUTED = 10  # regions in the summary


@with_config(extra="forbid", strict=True)
class Decision(TypedDict):
    dispute: Annotated[int, Field(), "Its place in disputes.json, from 0."]
    input: Annotated[int | str, Field(), "The index or name of the input whose version to take."]


class ReviewOptions(TypedDict, total=False):
    """What a reviewer has settled."""

    decisions: Annotated[list[Decision], Field([]), "Of two for one dispute, the later holds."]


class SliceOptions(TypedDict, total=False):
    """Which part of a fusion to show."""

    slice: Annotated[int, Field(0, ge=0), "Of a volume: its z."]


def describe(consensus: Consensus) -> dict[str, Any]:
    """The `result` of a fusion job: small, since every list and event carries it."""
    report, classes = consensus.report, consensus.classes
    disputed = [
        {name: getattr(region, name) for name in ("label", "dispute", "area", "box")}
        for region in consensus.regions[:DISPUTED]
        if region.dispute
    ]
    return {name: report[name] for name in SUMMARY if name in report} | {
        "class_count": None if classes is None else classes.size,
        "inputs": report["inputs"],
        "disputed": disputed,
    }


def stored_consensus(store: Store, job: Job, decisions: Sequence[Decision] = ()) -> Consensus:
    """That of a fusion that succeeded. Each array is fetched when it is first used."""
    consensus = _restored(store, job)
    for each in decisions:
        consensus = consensus.take(each["dispute"], each["input"])
    return consensus


def _restored(store: Store, job: Job) -> Consensus:
    fetch, result = partial(stored_array, store, job), job.result or {}
    if "kind" in result:
        return restore(Consensus, fetch)

    # Format 1 has `labels` pixel by pixel, and neither a kind nor a `summary`.
    runs = cache(lambda: runs_in_array(fetch("labels")))

    def migrated(name: str) -> NDArray[Any]:
        if name in ("ids", "lengths"):
            return runs()[1] if name == "ids" else np.diff(runs()[0])
        return fetch(name)

    criterion, inputs = job.options["criterion"], result["inputs"]
    summary = {
        "kind": "classes" if criterion == "vote" else "regions",
        "reason": "the criterion is one for them",
        "criterion": criterion,
        "names": [each["name"] for each in inputs],
        "weights": [each["weight"] for each in inputs],
        "outliers": [each["outlier"] for each in inputs],
        "shape": (result["height"], result["width"]),
        "void": job.options["void"],
        "table": [],
        "arrays": [],
    }
    return restore(Consensus, migrated, summary)
