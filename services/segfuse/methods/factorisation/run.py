"""What the methods `nmf` and `fastcon` share: all but their base maps."""

import cv2
import numpy as np
from scipy import sparse

from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles, Indices, Ints, group_sums
from segfuse.core.components import label_components
from segfuse.core.run_kernels import relabel
from segfuse.fusion.factorisation import (
    NmfProblem,
    border_matrix,
    factorise,
    indicator_matrix,
    kmeans_start,
)
from segfuse.image.picture import Picture
from segfuse.image.pyramid import Pyramid
from segfuse.image.superpixels import SPACING, Superpixels
from segfuse.methods.factorisation import FastconOptions
from segfuse.methods.factorisation.base_maps import superpixel_means
from segfuse.methods.method import capped_min_region
from segfuse.methods.segmentation import Member, Segmentation
from segfuse.methods.strength import mean_by_border

DIFFUSION_STEPS = 80
MOVING = 0.9  # the most that leaves a superpixel in a step: with all, neighbours would just swap
CONTRAST = 3.0  # the difference in colour across which diffusion slows by a factor of e
EXPLAINED = 0.83  # of the trace of M, by the automatic number of clusters
ALIKE = 1.0  # levels, in the mean and in the deviation of each channel


class FactorisingRun:
    """The paper's objects are superpixels. A method adds `parts`, and `generate` for its maps."""

    def __init__(self, picture: Picture, options: FastconOptions, smoothness: float) -> None:
        self._options, self._smoothness = options, smoothness
        self._pyramid = Pyramid(picture, options["working_size"])
        self.rgb = self._pyramid.working
        self.superpixels = Superpixels.of(self.rgb, SPACING)
        self.areas = self.superpixels.graph.areas.astype(np.float64)

    def member(self, name: str, clusters: Indices) -> Member:
        """The map that gives each superpixel a cluster from 0. A cluster may be in many pieces."""
        runs = self.superpixels.runs
        return Member(name, relabel(runs, clusters.astype(np.int32)[runs.labels] + 1))

    def fuse(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> Segmentation:
        maps, weights = np.array([member.labels for member in members]), np.ones(len(members))
        problem = self._pose(maps, weights)
        spectrum = problem.spectrum()
        rank = 1 + int(spectrum.cumsum().searchsorted(EXPLAINED * spectrum.sum()))
        start = kmeans_start(problem, self._options["clusters"] or rank, self._options["seed"])
        clusters, residuals = factorise(problem, start, progress)

        progress("refinement", 0.0)
        runs, graph = self.superpixels.runs, self.superpixels.graph
        min_region = capped_min_region(self._options["min_region"], runs.shape)
        regions = label_components(graph, clusters.astype(np.int32) + 1, 0)
        regions = label_components(graph, self._without_halos(regions), min_region)
        labels, boundary = self._pyramid.enlarge(relabel(runs, regions[runs.labels]), min_region)
        support = _support(maps, self._pyramid.at_working_size(boundary))
        boundaries = np.zeros(labels.shape, np.float32)
        boundaries.flat[boundary] = mean_by_border(labels, boundary, support)
        energy = tuple((residuals + np.square(spectrum).sum()).tolist())
        return Segmentation(labels, boundaries, members, weights, energy)

    def _pose(self, maps: Ints, weights: Doubles) -> NmfProblem:
        """Base maps know nothing of place, so like superpixels first mix their votes."""
        runs, graph = self.superpixels.runs, self.superpixels.graph
        inside = np.empty(self.areas.size, np.intp)
        inside[runs.labels] = runs.bounds[:-1]
        votes = indicator_matrix(maps.reshape(len(maps), -1)[:, inside], weights).toarray()
        step = self._diffusion(border_matrix(graph))
        for _ in range(DIFFUSION_STEPS):
            votes = step @ votes
        votes /= np.linalg.norm(votes, axis=1, keepdims=True)
        return NmfProblem.of(votes, graph, self._smoothness)

    def _diffusion(self, borders: sparse.csr_array) -> sparse.csr_array:
        """One step of a random walk among the superpixels that seldom crosses an edge."""
        lab = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2Lab)
        colours = superpixel_means(self.superpixels, cv2.split(lab))
        colours[:, 0] *= 0.2  # L at half its usual weight
        flow = borders.tocoo(copy=True)
        contrast = np.linalg.norm(colours[flow.row] - colours[flow.col], axis=1)
        flow.data *= MOVING * np.exp(-contrast / CONTRAST) / borders.sum(axis=1)[flow.row]
        return sparse.csr_array(flow + sparse.diags_array(1 - flow.sum(axis=1)))

    def _without_halos(self, regions: Ints) -> Ints:
        """Join touching regions that look the same: blur draws bands beside every crisp edge."""
        channels = np.moveaxis(self.rgb, 2, 0).astype(np.float32)
        sums = superpixel_means(self.superpixels, [*channels, *channels**2]) * self.areas[:, None]
        moments = np.array([group_sums(regions - 1, column) for column in sums.T])
        means, squares = np.split(moments / group_sums(regions - 1, self.areas), 2)
        looks = np.vstack([means, np.sqrt((squares - means**2).clip(0))])

        graph = self.superpixels.graph
        one, other = regions[graph.pairs.T] - 1
        alike = (np.abs(looks[:, one] - looks[:, other]) < ALIKE).all(axis=0)
        joined = graph._replace(pairs=graph.pairs[alike], lengths=graph.lengths[alike])
        return label_components(joined, np.ones_like(regions), 0)


def _support(maps: Ints, pixels: Indices) -> Doubles:
    """For some flat pixels, the share of the maps with a boundary next to it; at least one's."""
    near = np.ones((3, 3), np.uint8)
    edges = [cv2.morphologyEx(each.astype(np.uint8), cv2.MORPH_GRADIENT, near) for each in maps]
    votes = np.count_nonzero([each.ravel()[pixels] for each in edges], axis=0)
    return np.asarray(np.maximum(votes, 1) / len(maps))
