"""How the result of a fusion job is stored: a summary in the record, and the rest as arrays."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse import Consensus
from segfuse.core import LabelMap, Labels
from segfuse.fusion import reported_label_map
from segfuse_shared.arrays import stored_array
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store

SUMMARY = "width", "height", "region_count", "disagreement", "inputs"
DISPUTED = 10  # regions in the summary


def describe(consensus: Consensus) -> dict[str, Any]:
    """The `result` of a fusion job: small, since every list and event carries it."""
    disputed = [
        {name: getattr(region, name) for name in ("label", "dispute", "area", "box")}
        for region in consensus.regions[:DISPUTED]
        if region.dispute
    ]
    return {name: consensus.report[name] for name in SUMMARY} | {"disputed": disputed}


def arrays_of(consensus: Consensus) -> dict[str, NDArray[Any]]:
    report = np.frombuffer(json.dumps(consensus.report).encode(), np.uint8)
    return {"labels": consensus.labels, "disagreement": consensus.disagreement, "report": report}


class StoredConsensus(Consensus):
    """What the outputs need of a fusion that succeeded. Each is fetched when it is first used."""

    def __init__(self, store: Store, job: Job) -> None:
        self._store, self._job, self._options = store, job, job.options

    @cached_property
    def labels(self) -> Labels:
        return stored_array(self._store, self._job, "labels")

    @property
    def label_map(self) -> LabelMap:
        return reported_label_map(self.labels, self._options)

    @cached_property
    def disagreement(self) -> NDArray[np.float32]:
        return stored_array(self._store, self._job, "disagreement")

    @cached_property
    def report(self) -> dict[str, Any]:
        return dict(json.loads(stored_array(self._store, self._job, "report").tobytes()))
