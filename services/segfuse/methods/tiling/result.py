"""What `segment` returns for a scene. It reads its labels from the tiles when they are wanted."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from segfuse.core.arrays import Floats, Ints, Longs, group_sums
from segfuse.core.hierarchy import AreaOptions, Hierarchy
from segfuse.core.options import parse_options
from segfuse.core.runs import Runs, check_pixel_count, runs_in_strips
from segfuse.errors import InputError
from segfuse.methods.segmentation import Origin, Segmentation

if TYPE_CHECKING:
    from segfuse.methods.tiling.tree import SceneTree

STRIP_PIXELS = 1 << 23
EVERYTHING = slice(None)


class SceneSegmentation(Segmentation):
    """What `segment` returns at `working_size="full"`: one hierarchy of a whole scene.

    The labels stay in tiles on disk. `window`, `strips`, `boundaries_in` and `recut` take little
    memory on any scene. `labels`, `boundaries`, `hierarchy`, `cut` and `graph` are those of a
    `Segmentation`, and make arrays of the scene's size. It keeps no ensemble, and cannot select,
    refine or make superpixels.

    Attributes
    ----------
    shape : (H, W)
    region_count : int
        n. The labels are 1..n, each one 4-connected region; 0 where the scene has no value.
    areas : (n + 1,) ndarray of int64
        The pixels of each region, by its label. The first entry is 0.
    key : str
        A digest of the pixels, the seed and the tile size. It names their folder in a checkpoint.

    Examples
    --------
    >>> import segfuse
    >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"), working_size="full")
    >>> result.shape, int(result.areas.sum())
    ((321, 481), 154401)
    """

    members, weights, energy = (), np.empty(0), ()

    def __init__(
        self,
        tree: "SceneTree",
        origin: Origin,
        regions: int | None,
        level: float | None,
        min_area: int,
    ) -> None:
        self._merges, self._min_area, self.key = tree, min_area, tree.store.key
        vars(self)["_origin"] = origin  # a field of the frozen base
        self._pieces = tree.hierarchy(min_area)
        self._regions = self._pieces.cut(regions=regions, level=level)[0]

    def __repr__(self) -> str:
        return f"SceneSegmentation(shape={self.shape}, region_count={self.region_count})"

    @property
    def shape(self) -> tuple[int, int]:
        """The scene's height and width."""
        return self._merges.grid.height, self._merges.grid.width

    @cached_property
    def region_count(self) -> int:
        """The number of regions."""
        return int(self._regions.max())

    @cached_property
    def areas(self) -> Longs:
        """The pixels of each region."""
        return group_sums(self._regions, self._merges.areas).astype(np.int64)

    def window(self, rows: slice, columns: slice) -> Ints:
        """A part of the labels. Any thread may ask for one.

        Parameters
        ----------
        rows, columns : slice
            As in `labels[rows, columns]`, without steps.

        Returns
        -------
        (h, w) ndarray of int32

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"), working_size="full")
        >>> result.window(slice(100, 200), slice(400, None)).shape
        (100, 81)
        """
        return self._merges.window(self._regions, *self._spans(rows, columns))

    def strips(self) -> Iterator[tuple[slice, Ints]]:
        """All the labels from top to bottom, a few million at a time.

        Returns
        -------
        iterator of (slice, (h, W) ndarray of int32)
            Some rows, and their labels.
        """
        return ((rows, self.window(rows, EVERYTHING)) for rows in self._strips())

    def boundaries_in(self, rows: slice, columns: slice) -> Floats:
        """A part of the ultrametric contour map.

        Parameters
        ----------
        rows, columns : slice
            As in `boundaries[rows, columns]`, without steps.

        Returns
        -------
        (h, w) ndarray of float32
        """
        spans = self._spans(rows, columns)
        return self._merges.contours(self._leaves, self._pieces.heights, *spans)

    def recut(
        self, *, regions: int | None = None, level: float | None = None, min_area: int = 0
    ) -> "SceneSegmentation":
        """The same scene at another level of detail. It reads no pixel.

        Parameters
        ----------
        regions, level, min_area
            As for `Segmentation.cut`.

        Returns
        -------
        SceneSegmentation

        Examples
        --------
        >>> import segfuse
        >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"), working_size="full")
        >>> coarse = result.recut(regions=8, min_area=2000)
        >>> coarse.region_count, bool(coarse.areas[1:].min() >= 2000)
        (8, True)
        """
        min_area = parse_options(AreaOptions, {"min_area": min_area})["min_area"]
        return SceneSegmentation(
            self._merges, self._origin, regions, level, max(min_area, self._min_area)
        )

    def cut(
        self, *, regions: int | None = None, level: float | None = None, min_area: int = 0
    ) -> Ints:
        """The `labels` of `recut`."""
        return self.recut(regions=regions, level=level, min_area=min_area).labels

    @cached_property
    def labels(self) -> Ints:
        """All the labels as one array."""
        return self.window(EVERYTHING, EVERYTHING)

    @cached_property
    def boundaries(self) -> Floats:
        """The whole ultrametric contour map."""
        whole = np.empty(self.shape, np.float32)
        for rows in self._strips():
            whole[rows] = self.boundaries_in(rows, EVERYTHING)
        return whole

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """Every level of detail, with all its leaves in memory."""
        check_pixel_count(self.shape)
        spans = (self._spans(rows, EVERYTHING) for rows in self._strips())
        leaves = runs_in_strips(self._merges.window(self._leaves, *each) for each in spans)
        return Hierarchy(Runs.of(self.shape, *leaves), self._pieces.heights)

    def _lacks_analysis(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Not for a scene, whose pixels are not kept."""
        raise InputError("to select, refine or make superpixels, give working_size a number")

    select = refine = superpixels = _lacks_analysis

    @cached_property
    def _leaves(self) -> Ints:
        leaves: Ints = self._pieces.leaves.decode()[0]
        return leaves

    def _strips(self) -> Iterator[slice]:
        height, width = self.shape
        rows = max(1, STRIP_PIXELS // width)
        return (slice(top, min(top + rows, height)) for top in range(0, height, rows))

    def _spans(self, rows: slice, columns: slice) -> tuple[range, range]:
        if not all(isinstance(each, slice) and each.step in (None, 1) for each in (rows, columns)):
            raise InputError(f"a window is two slices without steps, not {rows!r} and {columns!r}")
        return range(self.shape[0])[rows], range(self.shape[1])[columns]
