"""A hierarchy of regions, and its cuts. Only `min_area` needs kernels, so the API can cut one."""

import logging
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Annotated, TypedDict

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo

from segfuse.core.arrays import Doubles, Ints, Longs
from segfuse.core.options import parse_options
from segfuse.core.runs import Runs
from segfuse.errors import InputError

DEFAULT_LEVEL = 0.5
NEVER = 2.0  # the height between islands of a masked image, which no level joins


def _without_regions(level: float | None, earlier: ValidationInfo) -> float | None:
    if level is not None and earlier.data.get("regions") is not None:
        raise ValueError("regions and level both say where to cut: give only one")
    return level


class CutOptions(TypedDict, total=False):
    """Where to cut a hierarchy."""

    regions: Annotated[
        int | None,
        Field(None, ge=1, le=2**31),
        "Cut the hierarchy into this many regions, or into all its leaves if they are fewer.",
    ]
    level: Annotated[
        float | None,
        Field(None, ge=0, le=1),
        AfterValidator(_without_regions),
        "Cut the hierarchy at this level, from 0 (finest) to 1 (one region). By default 0.5.",
    ]


class AreaOptions(TypedDict, total=False):
    """How small a region may be."""

    min_area: Annotated[
        int,
        Field(0, ge=0, le=2**40),
        "Regions of fewer pixels than this are part of a neighbour, at every level.",
    ]


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Nested regions at every level of detail [1]_.

    The leaves are so numbered that each region, at any level, is a range of them. One height
    between each leaf and the next is then the whole dendrogram.

    Attributes
    ----------
    leaves : Runs
        The finest regions, from 1, at the input's size; 0 where it has no value.
        `leaves.decode()` gives them as an array.
    heights : (n - 1,) ndarray of float64
        Leaves k + 1 and k + 2 are apart below the level `heights[k]`. All heights differ, except
        that 2 parts any two islands, which no level joins.

    References
    ----------
    .. [1] P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
           image segmentation", IEEE TPAMI 33(5), 2011.

    Examples
    --------
    >>> import segfuse
    >>> hierarchy = segfuse.segment(segfuse.read_image("examples/coffee.jpg")).hierarchy
    >>> hierarchy.leaves.shape
    (321, 481)
    >>> int(hierarchy.cut(level=hierarchy.level_of(12)).max())
    12
    """

    leaves: Runs
    heights: Doubles

    def cut(
        self, *, regions: int | None = None, level: float | None = None, min_area: int = 0
    ) -> Ints:
        """The label map at one level of detail. It is `Segmentation.cut`, which tells more."""
        if min_area := parse_options(AreaOptions, {"min_area": min_area})["min_area"]:
            tree: Hierarchy = resolve_name("segfuse.core.linkage:without_small")(self, min_area)
            return tree.cut(regions=regions, level=level)
        asked = parse_options(CutOptions, {"regions": regions, "level": level})
        at = asked["level"] if asked["regions"] is None else self.level_of(asked["regions"])
        if at is None:
            raise InputError("say where to cut: give regions or level")
        if warning := shortfall(asked["regions"], self.heights.size + 1):
            logging.getLogger("segfuse").warning(warning)
        return self.leaves.expand(self.run_regions(at))

    def level_of(self, regions: int) -> float:
        """The lowest level with that many regions, or with the nearest number that there can be."""
        if regions > self.heights.size:
            return 0.0
        return min(1.0, float(np.partition(self.heights, -regions)[-regions]))

    def run_regions(self, level: float) -> Ints:
        """The region of each of the leaves' runs, in the cut at a level."""
        starts_region = np.concatenate([[False, True], self.heights > level])
        return np.cumsum(starts_region, dtype=np.int32)[self.leaves.labels]

    def to_linkage(self) -> Doubles:
        """The tree as `scipy.cluster.hierarchy` takes it.

        Returns
        -------
        (n - 1, 4) ndarray of float64
            For each merge, lowest first: its two nodes, its level, and its number of leaves.
            Node i is the leaf labelled i + 1, and merge i makes node n + i.

        Examples
        --------
        >>> import segfuse
        >>> from scipy.cluster.hierarchy import fcluster
        >>> hierarchy = segfuse.segment(segfuse.read_image("examples/coffee.jpg")).hierarchy
        >>> int(fcluster(hierarchy.to_linkage(), 12, "maxclust").max())
        12
        """
        count = self.heights.size + 1
        # The leaves at the two ends of each region know its node, and each other.
        nodes, other_end = list(range(count)), list(range(count))
        merges = np.empty((count - 1, 4))
        for merge, gap in enumerate(np.argsort(self.heights, kind="stable").tolist()):
            first, last = other_end[gap], other_end[gap + 1]
            merges[merge] = *sorted(nodes[gap : gap + 2]), self.heights[gap], last - first + 1
            nodes[first] = nodes[last] = count + merge
            other_end[first], other_end[last] = last, first
        return merges

    def to_parents(self) -> tuple[Longs, Doubles]:
        """The tree as Higra takes it, with the nodes of `to_linkage`.

        Returns
        -------
        parents : (2n - 1,) ndarray of int64
            Each node's parent. The root is the last node, and its own parent.
        altitudes : (2n - 1,) ndarray of float64
            The level at which each node forms: 0 for a leaf.
        """
        merges = self.to_linkage()
        count = len(merges) + 1
        parents = np.arange(2 * count - 1, dtype=np.int64)
        parents[merges[:, :2].astype(np.intp)] = count + np.arange(count - 1)[:, None]
        return parents, np.concatenate([np.zeros(count), merges[:, 2]])


def shortfall(regions: int | None, leaves: int) -> str | None:
    """The warning for a cut that has fewer regions than were asked for."""
    if regions is None or regions <= leaves:
        return None
    return (
        f"The cut has {leaves:,} regions and not {regions:,}, because the hierarchy has no more "
        "leaves. For any exact number, ask for superpixels."
    )
