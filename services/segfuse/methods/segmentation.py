"""What a segmentation method returns."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike, NDArray

from segfuse.core.arrays import Bools, Doubles, Floats, Ints
from segfuse.core.geometry import Geometry, check_size
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import LabelMap, as_labels
from segfuse.core.options import parse_options
from segfuse.core.region_graph import RegionGraph
from segfuse.core.runs import Runs
from segfuse.errors import InputError
from segfuse.image.picture import Picture
from segfuse.image.scene import Scene
from segfuse.methods.analysis import Analysis
from segfuse.methods.selection.selector import Selector
from segfuse.methods.superpixels import COMPACTNESS, SuperpixelOptions


class Origin(NamedTuple):
    """What a result knows of the file that it came from, for its outputs."""

    name: str = ""
    geometry: Geometry | None = None
    picture: Picture | None = None

    reopen: Callable[[], AbstractContextManager[Scene]] | None = None
    """In place of `picture`, for a scene that is too large to keep."""


@dataclass(frozen=True, eq=False)
class Member:
    """One segmentation of a method's ensemble.

    Attributes
    ----------
    name : str
        How it was made: its view, or its colour space, bins to a channel (q) and clusters (K).
    labels : (h, w) ndarray of int32
        From 1, at the working size. Those of `nmf` and `fastcon` are clusters, which may be in
        many pieces. A hierarchy's member is cut at the default level.
    runs : Runs
        The labels as they are kept, in run-length encoding.
    evidence : tuple of ndarray
        What else its method needs to fuse it, in a form of the method's own. A server keeps this
        to itself.

    Examples
    --------
    >>> import segfuse
    >>> member = segfuse.segment(segfuse.read_image("examples/coffee.jpg")).members[0]
    >>> member.name, member.labels.shape
    ('original', (321, 481))
    """

    name: str
    runs: Runs
    evidence: tuple[NDArray[Any], ...] = field(default=(), repr=False)

    @property
    def labels(self) -> Ints:
        """The label map."""
        return self.runs.decode()


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What `segment` returns: an image's regions, and the evidence behind them.

    Attributes
    ----------
    labels : (H, W) ndarray of int32
        At the image's size: 1..n, each one 4-connected region; 0 where the image has no value.
    region_count : int
        n.
    boundaries : (H, W) ndarray of float32
        Boundary strength from 0 to 1, on the pixels whose right or lower neighbour is in another
        region. Of a hierarchy it is the ultrametric contour map, over all its leaves.
    members : tuple of Member
        The ensemble.
    weights : (N,) ndarray of float64
        Each member's weight. Their mean is 1.
    energy : tuple of float
        The fusion's objective at the start, then after each sweep. A hierarchy has none.
    hierarchy : Hierarchy or None
        Every level of detail, from the methods `hierarchy` and `deep`. `labels` is one cut of it,
        unless superpixels were asked for.

    Examples
    --------
    >>> import segfuse
    >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
    >>> result.boundaries.shape, len(result.members)
    ((321, 481), 1)
    """

    labels: Ints
    _boundaries: Floats | None = field(repr=False)
    members: tuple[Member, ...]
    weights: Doubles
    energy: tuple[float, ...]
    hierarchy: Hierarchy | None = None
    _analysis: Analysis | None = field(default=None, repr=False)
    _origin: Origin = field(default=Origin(), repr=False)

    @cached_property
    def boundaries(self) -> Floats:
        """Boundary strength. That of a hierarchy is drawn when it is first asked for."""
        if self._boundaries is not None:
            return self._boundaries
        draw: Callable[..., Floats] = resolve_name("segfuse.core.linkage:ultrametric_contour_map")
        return draw(self.hierarchy)

    @property
    def region_count(self) -> int:
        """The number of regions in `labels`."""
        return int(self.labels.max())

    @property
    def geometry(self) -> Geometry | None:
        """Where the image lies on the map, if it was given as a GeoTIFF file."""
        return self._origin.geometry

    @property
    def label_map(self) -> LabelMap:
        """`labels`, with what its ids mean."""
        return replace(LabelMap.of(self.labels, void=0), geometry=self.geometry)

    def cut(
        self, *, regions: int | None = None, level: float | None = None, min_area: int = 0
    ) -> Ints:
        """The label map at another level of detail. A finer cut only splits a coarser one.

        Parameters
        ----------
        regions : int, optional
            How many regions, or with a warning all the leaves, if they are fewer.
        level : float, optional
            In place of `regions`: from 0 (finest) to 1 (one region).
        min_area : int, optional
            A region of fewer pixels is part of the neighbour that it would join first. Only an
            island amid pixels without a value can stay smaller.

        Returns
        -------
        (H, W) ndarray of int32
            A map like `labels`.

        Raises
        ------
        InputError
            Unless just one of `regions` and `level` is given, and the result has a hierarchy.

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
        >>> int(result.cut(regions=4).max()), int(result.cut(level=1).max())
        (4, 1)
        """
        return self._tree.cut(regions=regions, level=level, min_area=min_area)

    def refine(
        self, mask: NDArray[Any], *, kind: Literal["classes", "probabilities"] | None = None
    ) -> NDArray[Any]:
        """Snap another model's mask, class map or probabilities to the picture's edges.

        Parameters
        ----------
        mask : (h, w) or (classes, h, w) or (h, w, classes) ndarray
            Of any size: it is stretched over the picture. Booleans are a mask, integers are ids
            of classes or objects, and floats from 0 to 1 are probabilities. So are 8-bit and
            16-bit pictures that have many shades of grey.
        kind : {"classes", "probabilities"}, optional
            Settles which of the two an (h, w) array is.

        Returns
        -------
        ndarray
            The same kind of map, at the picture's size. Probabilities in floats are float32.

        Raises
        ------
        InputError
            If the array is none of these, or the result has no hierarchy.

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
        >>> coarse = result.cut(regions=4)[::8, ::8] == 2
        >>> coarse.shape, result.refine(coarse).shape
        ((41, 61), (321, 481))
        """
        refined: NDArray[Any] = resolve_name("segfuse.methods.refinement:refine")(mask, self, kind)
        return refined

    def select(
        self,
        *,
        include: ArrayLike | None = None,
        exclude: ArrayLike | None = None,
        box: ArrayLike | None = None,
        scribbles: ArrayLike | None = None,
    ) -> Bools:
        """The mask of one object, from clicks, a box, scribbles, or any mix of them.

        Parameters
        ----------
        include, exclude : (n, 2) array_like, optional
            Points `(x, y)` that are on the object, and points that are not. All are obeyed.
        box : (x, y, width, height), optional
            A box that fits the object. The mask keeps to it, unless something outside is included.
        scribbles : (H, W) array_like, optional
            1 on pixels to include, 2 on pixels to exclude, and 0 elsewhere. All are obeyed.

        Returns
        -------
        (H, W) ndarray of bool
            It depends on this prompt alone, and is false where the image has no value.

        Raises
        ------
        InputError
            If the prompt is malformed, lies outside the image, contradicts itself or includes
            nothing, or if the result has no hierarchy.

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
        >>> cup = result.select(include=[(230, 110), (230, 190)], exclude=[(130, 220)])
        >>> cup.shape, bool(cup[110, 230]), bool(cup[220, 130])
        ((321, 481), True, False)
        """
        runs = self.selector.select(scribbles, include=include, exclude=exclude, box=box)
        return runs.expand(runs.labels > 0)

    @cached_property
    def selector(self) -> Selector:
        """What answers `select`. It is made on first use, and can be stored without the image."""
        if self._analysis is None or self.hierarchy is None:
            raise InputError("to select, segment the image with the method hierarchy or deep")
        prepare = resolve_name("segfuse.methods.selection.preparation:prepare")
        leaves, superpixels = prepare(self._analysis, self.hierarchy)
        return Selector(leaves, superpixels, self._analysis.selection)

    def superpixels(self, count: int, *, compactness: float = COMPACTNESS) -> Ints:
        """An exact number of small regions, which keep to the hierarchy's contours.

        Parameters
        ----------
        count : int
            From 1 to 250,000, and no more than there are pixels.
        compactness : float, default 10
            From 0 to 1,000. Higher makes them rounder and more equal; lower, truer to the image.

        Returns
        -------
        (H, W) ndarray of int32
            1..count, each one 4-connected region; 0 where the image has no value.

        Raises
        ------
        InputError
            If there cannot be that many, or the result has no hierarchy or came from a server.

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
        >>> int(result.superpixels(2000).max())
        2000
        """
        asked = parse_options(SuperpixelOptions, {"superpixels": count, "compactness": compactness})
        tree = self._tree
        if self._analysis is None or asked["superpixels"] is None:
            raise InputError("give a number of superpixels: to a server, as an option of the job")
        make = resolve_name("segfuse.methods.superpixels.pipeline:superpixels")
        labels: Ints = make(tree, self._analysis, asked["superpixels"], asked["compactness"])
        return labels

    def graph(self, labels: NDArray[Any] | None = None) -> RegionGraph:
        """The region adjacency graph of superpixels, of a cut, or of any other label map.

        Parameters
        ----------
        labels : (H, W) ndarray, optional
            By default the result's own. Each id is a node, except where the image has no value.

        Returns
        -------
        RegionGraph
            With each border's length, and its strength in the hierarchy.

        Raises
        ------
        InputError
            If the labels are not of the image's size, or the result has no hierarchy.

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"), regions=2)
        >>> result.graph().edges.tolist()
        [[0, 1]]
        """
        ids = as_labels(self.labels if labels is None else labels)
        check_size("the label map", ids.shape, "the image", self.labels.shape)
        graph: RegionGraph = resolve_name("segfuse.core.borders:graph_of")(ids, self._tree)
        return graph

    @property
    def _tree(self) -> Hierarchy:
        if self.hierarchy is None:
            raise InputError("this result has one level of detail: use the method hierarchy")
        return self.hierarchy
