"""An order for some maps that follows from their content, so that no result depends on theirs."""

import zlib
from collections.abc import Sequence

import numpy as np

from segfuse.core.label_map import VOID, LabelMap


def canonical_order(maps: Sequence[LabelMap]) -> list[int]:
    """The maps' indices by a digest of what they drew. An empty margin changes none."""
    drawn = [(each.ids != 0)[each.runs.labels] & (each.runs.labels != VOID) for each in maps]
    starts = [each.runs.bounds[:-1][runs] for each, runs in zip(maps, drawn, strict=True)]
    shape = maps[0].shape
    origin = np.array(
        np.unravel_index(min(own.min(initial=np.prod(shape) - 1) for own in starts), shape)
    )

    def digest(index: int) -> tuple[int, ...]:
        each, runs = maps[index], drawn[index]
        places = np.transpose(np.unravel_index(starts[index], shape)) - origin
        parts = each.runs.lengths[runs], places, each.ids[each.runs.labels[runs]]
        return tuple(zlib.crc32(part.tobytes()) for part in parts)

    return sorted(range(len(maps)), key=digest)
