"""The files from which a reviewer works."""

from typing import Any

from segfuse.core.label_map import LabelMap
from segfuse.fusion.consensus import Consensus
from segfuse.io.encoders import encode_json


def encode_disputes(consensus: Consensus) -> bytes:
    taken = consensus.decisions
    return encode_json(
        [
            vars(each) | {"taken": taken.get(number)}
            for number, each in enumerate(consensus.disputes)
        ]
    )


def encode_versions(consensus: Consensus, z: int = 0) -> bytes:
    """The consensus, the disputes' places and each input as runs; of a volume, in one slice."""
    fused, review = consensus.label_map, consensus._explanation.review

    def plane(label_map: LabelMap) -> dict[str, Any]:
        runs = label_map.runs.slice_at(z)
        return {"lengths": runs.lengths.tolist(), "labels": label_map.ids[runs.labels].tolist()}

    return encode_json(
        {
            "width": fused.runs.width,
            "height": fused.runs.height,
            "void": fused.void,
            "names": {str(id_): info.name for id_, info in fused.table.items() if info.name},
            "consensus": plane(fused),
            "disputes": plane(LabelMap.numbered(review.places)),
            "inputs": list(map(plane, review.versions)),
        }
    )
