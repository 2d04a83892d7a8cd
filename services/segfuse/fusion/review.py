"""What a reviewer needs of a fusion, and what becomes of their decisions. It loads no kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from segfuse.core.arrays import NONE, Longs
from segfuse.core.label_map import VOID, LabelMap
from segfuse.core.runs import Runs, common_bounds


@dataclass(frozen=True)
class Dispute:
    """A place where some inputs of a fusion depart from the consensus.

    Attributes
    ----------
    label : int
        The id that the consensus gives most of it.
    area : int
        The number of its pixels.
    box : tuple of int
        x, y, width and height; in a volume x, y, z, width, height and depth.
    slice : int or None
        In a volume, the z of the slice that has most of it.
    shares : tuple of float
        For each input, the share of those pixels on which it departs from the consensus.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> small, large = np.array([[0, 0, 0, 1, 1]]), np.array([[0, 1, 1, 1, 1]])
    >>> segfuse.fuse([small, small, large]).disputes
    (Dispute(label=0, area=2, box=(1, 0, 2, 1), slice=None, shares=(0.0, 0.0, 1.0)),)
    """

    label: int
    area: int
    box: tuple[int, ...]
    slice: int | None
    shares: tuple[float, ...]


class Review(NamedTuple):
    versions: Sequence[LabelMap]
    """Each input in the consensus's ids. A segment that the consensus lacks has a new one."""

    places: Runs
    """Each pixel's dispute by its number plus 1, or 0."""


def decided(fused: LabelMap, review: Review, decisions: Mapping[int, int]) -> LabelMap:
    """The map in which some disputes are as an input has them, unless it abstains there."""
    places, taken = review.places, sorted(set(decisions.values()))
    cuts = [fused.runs, places, *(review.versions[index].runs for index in taken)]
    bounds = common_bounds(cuts)
    choices = np.full(places.labels.max() + 1, NONE)
    choices[np.add(list(decisions), 1)] = list(decisions.values())
    chosen = choices[places.labels_within(bounds)]

    ids = fused.ids[fused.runs.labels_within(bounds)]
    for index in taken:
        version = review.versions[index]
        segments = version.runs.labels_within(bounds)
        ids = np.where((chosen == index) & (segments != VOID), version.ids[segments], ids)
    if not fused.has_class_ids:
        is_new = ~np.isin(ids, [0, *fused.ids])
        new, which = np.unique(ids[is_new], return_inverse=True)
        ids[is_new] = unused_ids(fused, new.size)[which]
    pieces = fused.runs._replace(bounds=bounds)
    return replace(fused, runs=pieces).with_run_ids(ids)


def unused_ids(label_map: LabelMap, count: int) -> Longs:
    """The lowest, from 1."""
    return np.setdiff1d(np.arange(1, label_map.ids.size + count + 1), label_map.ids)[:count]
