"""The class and the score of each object of a consensus, from those of the inputs' objects."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from segfuse.core.arrays import Doubles
from segfuse.core.label_map import LabelMap, SegmentInfo
from segfuse.fusion.explanation import Matches


def object_table(
    fused: LabelMap, maps: Sequence[LabelMap], weights: Doubles
) -> dict[int, SegmentInfo]:
    """A class wins by weight times score. The score is the inputs' weighted mean, in which an
    input that lacks the object gives 0, and one that has it without a score gives 1.
    """
    known = (info for each in maps for info in each.table.values())
    if all(info._replace(colour=None) == SegmentInfo() for info in known):
        return {}
    votes: dict[int, dict[SegmentInfo, float]] = defaultdict(lambda: defaultdict(float))
    voters = np.zeros(fused.ids.size)
    for each, weight in zip(maps, weights.tolist(), strict=True):
        matches = Matches.of(fused, each)
        voters += weight * (matches.regions > 0)
        for segment in fused.foreground[
            np.isin(matches.partners[fused.foreground], each.foreground)
        ]:
            name, _, score, category = each.info(int(each.ids[matches.partners[segment]]))
            vote = weight * (1 if score is None else score)
            votes[segment][SegmentInfo(name, category=category)] += vote

    table = {}
    for segment, own in votes.items():
        best = max(sorted(own, key=repr), key=lambda info: (info != SegmentInfo(), own[info]))
        score = round(float(sum(own.values()) / voters[segment]), 6)
        table[int(fused.ids[segment])] = best._replace(score=score)
    return table
