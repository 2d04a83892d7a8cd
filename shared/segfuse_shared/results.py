"""How an ensemble and a result are stored: JSON in the record, and compressed named arrays."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse import Hierarchy, Member, Segmentation
from segfuse.core import CutOptions, Geometry, LabelMap, Runs, narrowed, shortfall
from segfuse.methods import Origin, member_columns, members_from_columns
from segfuse.outputs import SCENE_OUTPUTS, Output, consensus_outputs, segmentation_outputs
from segfuse_shared.arrays import pack, stored_array, unpack
from segfuse_shared.jobs import Job
from segfuse_shared.store import Store

Part = tuple[Member, ...]

_segmentation_outputs = cache(segmentation_outputs)  # which looks for installed packages


def pack_part(members: Part) -> bytes:
    """An index, then all members' run lengths, then their labels, then each one's evidence."""
    names, shapes, lengths, labels = member_columns(members)
    index = [
        (name, *shape, own.size, len(member.evidence))
        for name, shape, own, member in zip(names, shapes, labels, members, strict=True)
    ]
    return pack(
        np.frombuffer(json.dumps(index).encode(), np.uint8),
        *map(np.concat, (lengths, labels)),
        *(array for member in members for array in member.evidence),
    )


def unpack_part(data: bytes) -> Part:
    index = json.loads(unpack(data, 1)[0].tobytes())
    rows = ([*row, 0][:5] for row in index)  # format 1 has no evidence, and no count of it
    names, heights, widths, counts, arrays = zip(*rows, strict=True)
    _, lengths, labels, *evidence = unpack(data, 3 + sum(arrays))
    columns = (np.split(column, np.cumsum(counts)[:-1]) for column in (lengths, labels))
    members = members_from_columns(names, zip(heights, widths, strict=True), *columns)
    remaining = iter(evidence)
    return tuple(
        replace(member, evidence=tuple(islice(remaining, count)))
        for member, count in zip(members, arrays, strict=True)
    )


def summarise(result: Segmentation, regions: int | None) -> dict[str, Any]:
    """What a job says of each of its images, of which so many `regions` were asked."""
    height, width = result.labels.shape
    leaves = int(result.hierarchy.leaves.labels.max()) if result.hierarchy else None
    warning = leaves and shortfall(regions, leaves)
    return (
        {"width": width, "height": height, "region_count": result.region_count}
        | {"leaf_count": leaves}
        | ({"geometry": result.geometry.to_json()} if result.geometry else {})
        | ({"warning": warning} if warning else {})
    )


def describe(
    result: Segmentation, parts: Mapping[str, Part], regions: int | None = None
) -> dict[str, Any]:
    """The `result` of a segmentation job."""
    places = {
        member: {"part": part, "index": index}
        for part, members in parts.items()
        for index, member in enumerate(members)
    }
    return summarise(result, regions) | {
        "energy": list(result.energy),
        "members": [
            {"name": member.name, "weight": weight} | places[member]
            for member, weight in zip(result.members, result.weights.tolist(), strict=True)
        ],
    }


def arrays_of(result: Segmentation) -> dict[str, NDArray[Any]]:
    """The arrays to store, by name. A method may add names without a new format."""
    arrays = {"labels": narrowed(result.labels), "boundaries": result.boundaries}
    if result.hierarchy is None:
        return arrays
    leaves = result.hierarchy.leaves
    return arrays | {
        "heights": result.hierarchy.heights,
        "lengths": narrowed(leaves.lengths),
        "leaves": narrowed(leaves.labels),
    }


def geometry_of(job: Job) -> Geometry | None:
    """Where a segmentation's image lies, if it is a GeoTIFF."""
    fields = (job.result or {}).get("geometry")
    return Geometry.from_json(fields) if fields else None


def has_hierarchy(job: Job) -> bool:
    return (job.result or {}).get("leaf_count") is not None


class StoredSegmentation(Segmentation):
    """The result of a job that succeeded, with the job's own labels or those of another cut.

    Each array is fetched when it is first used.
    """

    def __init__(self, store: Store, job: Job, cut: CutOptions | None = None) -> None:
        self._store, self._job, self._summary = store, job, job.result or {}
        self._has_hierarchy, self._cut = has_hierarchy(job), cut
        object.__setattr__(self, "_origin", Origin(geometry=geometry_of(job)))  # a frozen field

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        if self._cut:
            return self.cut(**self._cut)
        return stored_array(self._store, self._job, "labels").astype(np.int32)

    @cached_property
    def label_map(self) -> LabelMap:
        labels = self.labels if self._cut else stored_array(self._store, self._job, "labels")
        as_stored = LabelMap.of(labels, void=0)  # whose narrow pixels are quicker to walk
        return replace(as_stored, geometry=self.geometry, dtype=np.dtype(np.int32))

    @cached_property
    def hierarchy(self) -> Hierarchy | None:
        if not self._has_hierarchy:
            return None
        heights, lengths, leaves = (
            stored_array(self._store, self._job, name) for name in ("heights", "lengths", "leaves")
        )
        height, width = self._summary["height"], self._summary["width"]
        return Hierarchy(Runs.from_lengths((height, width), lengths, leaves), heights)

    @cached_property
    def boundaries(self) -> NDArray[np.float32]:
        return stored_array(self._store, self._job, "boundaries")

    @cached_property
    def members(self) -> Part:
        return self.fetch_members(self._summary["members"])

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.array([member["weight"] for member in self._summary["members"]])

    @cached_property
    def energy(self) -> tuple[float, ...]:
        return tuple(self._summary["energy"])

    def fetch_members(self, entries: Sequence[Mapping[str, Any]]) -> Part:
        """Those that some entries of the result's `members` describe."""
        parts = {
            part: unpack_part(self._store.part(self._job.id, part))
            for part in {entry["part"] for entry in entries}
        }
        return tuple(parts[entry["part"]][entry["index"]] for entry in entries)


def job_outputs(job: Job) -> Mapping[str, Output]:
    """The files that a job has once it has succeeded."""
    if job.kind == "fusion":
        result = job.result or {}
        return consensus_outputs(
            "depth" in result, bool(result.get("class_count")), job.image_position is not None
        )
    outputs = _segmentation_outputs(has_hierarchy(job)) if job.kind == "segmentation" else {}
    return {name: outputs[name] for name in outputs if name in SCENE_OUTPUTS or not job.is_scene}
