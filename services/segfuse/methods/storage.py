"""Whole segmentations as one NumPy archive, in which a server sends them to its client.

All maps of all results lie in the same two arrays of runs, since each array is slow to open.
"""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import cv2
import numpy as np

from segfuse.core.arrays import narrowed
from segfuse.core.geometry import Geometry
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.runs import Runs
from segfuse.methods.segmentation import Member, Origin, Segmentation

AnySegmentation = TypeVar("AnySegmentation", bound=Segmentation)
STEPS = 255  # of boundary strength


def encode_segmentations(results: Iterable[Segmentation]) -> bytes:
    """Not deflated, which would take a tenth as long as segmenting. Holds one result at a time."""
    index, maps, heights = [], [], [np.empty(0)]
    for result in results:
        strengths = np.asarray(cv2.convertScaleAbs(result.boundaries, alpha=STEPS), np.uint8)
        own = [Runs.encode(result.labels), Runs.encode(strengths)]
        own += [member.runs for member in result.members]
        if tree := result.hierarchy:
            own.append(tree.leaves)
            heights.append(tree.heights)
        maps += own
        index.append(
            {
                "maps": [(*runs.shape, runs.labels.size) for runs in own],
                "members": [member.name for member in result.members],
                "weights": result.weights.tolist(),
                "energy": result.energy,
                "leaf_count": tree and tree.heights.size + 1,
                "geometry": result.geometry and result.geometry.to_json(),
            }
        )
    np.savez(
        file := io.BytesIO(),
        index=np.frombuffer(json.dumps(index).encode(), np.uint8),
        lengths=np.concat([narrowed(runs.lengths) for runs in maps]),
        labels=np.concat([narrowed(runs.labels) for runs in maps]),
        heights=np.concat(heights),
    )
    return file.getvalue()


def decode_segmentations(
    cls: type[AnySegmentation], data: bytes, **more: Any
) -> Iterator[AnySegmentation]:
    arrays = dict(np.load(io.BytesIO(data)))

    def take(name: str, count: int) -> Any:
        taken, arrays[name] = arrays[name][:count], arrays[name][count:]
        return taken

    for entry in json.loads(arrays["index"].tobytes()):
        labels, strengths, *others = (
            Runs.from_lengths(shape, take("lengths", count), take("labels", count))
            for *shape, count in entry["maps"]
        )
        leaf_count, placed = entry["leaf_count"], entry["geometry"]
        yield cls(
            labels.decode(),
            strengths.expand(np.divide(strengths.labels, STEPS, dtype=np.float32)),
            tuple(map(Member, entry["members"], others)),
            np.array(entry["weights"]),
            tuple(entry["energy"]),
            None if leaf_count is None else Hierarchy(others[-1], take("heights", leaf_count - 1)),
            _origin=Origin(geometry=placed and Geometry.from_json(placed)),
            **more,
        )
