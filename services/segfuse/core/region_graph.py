"""The region adjacency graph that users get, in the forms that other libraries take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from segfuse.core.arrays import Doubles, Floats, Longs


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Regions as nodes, and their common borders as edges. `Segmentation.graph` makes one.

    Attributes
    ----------
    labels : (n,) ndarray of int64
        Each node's label, in rising order. With labels from 1 to n, node i has label i + 1.
    areas : (n,) ndarray of int64
        Each node's number of pixels.
    centroids : (n, 2) ndarray of float64
        Each node's mean x and y.
    edges : (m, 2) ndarray of int64
        The two nodes of each border, the lower first. Rows are sorted.
    lengths : (m,) ndarray of int64
        Of each border, in sides of pixels.
    strengths : (m,) ndarray of float64
        The mean along each border of the level that removes it: from 0 within a leaf, to 1.

    Examples
    --------
    >>> import segfuse
    >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"))
    >>> graph = result.graph(result.superpixels(300))
    >>> graph.to_scipy().shape, len(graph.edge_index), int(graph.areas.sum())
    ((300, 300), 2, 154401)
    """

    labels: Longs
    areas: Longs
    centroids: Doubles
    edges: Longs
    lengths: Longs
    strengths: Doubles

    @property
    def edge_index(self) -> Longs:
        """(2, 2m): each edge in both directions, as PyTorch Geometric takes them."""
        return np.ascontiguousarray(np.vstack([self.edges, self.edges[:, ::-1]]).T)

    @property
    def edge_attr(self) -> Floats:
        """(2m, 2): the length and the strength of each column of `edge_index`."""
        return np.tile(np.column_stack([self.lengths, self.strengths]), (2, 1)).astype(np.float32)

    def to_scipy(self, weights: ArrayLike | None = None) -> Any:
        """The adjacency matrix, as SciPy, scikit-learn and NetworkX take it.

        Parameters
        ----------
        weights : (m,) array_like, optional
            One for each edge, such as `strengths`. By default `lengths`.

        Returns
        -------
        (n, n) scipy.sparse.csr_array
            It is symmetric, and has an entry for each edge, even if its weight is 0.
        """
        from scipy.sparse import csr_array  # which is slow to load, and few programs need

        values = np.broadcast_to(self.lengths if weights is None else weights, self.lengths.shape)
        ends = self.edge_index.astype(np.int32)  # scikit-learn refuses wider indices
        return csr_array((np.tile(values, 2), tuple(ends)), shape=(self.labels.size,) * 2)
