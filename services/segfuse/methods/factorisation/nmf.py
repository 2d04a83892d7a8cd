"""Method `nmf`: k-means on colour, texture and histograms, fused by matrix factorisation."""

import numpy as np

from segfuse.core.kmeans import kmeans
from segfuse.image.picture import Picture
from segfuse.methods.factorisation import NmfOptions
from segfuse.methods.factorisation.base_maps import FEATURES, blurred, superpixel_means
from segfuse.methods.factorisation.run import FactorisingRun
from segfuse.methods.segmentation import Member

CLUSTER_COUNTS = 4, 6


class NmfRun(FactorisingRun):
    """The ensemble's parts are its features."""

    parts = tuple(FEATURES)

    def __init__(self, picture: Picture, options: NmfOptions) -> None:
        super().__init__(picture, options, options["smoothness"])
        self._colours = blurred(self.rgb, options["blur"])

    def generate(self, part: str) -> tuple[Member, ...]:
        points = superpixel_means(self.superpixels, FEATURES[part](self._colours))
        random = np.random.default_rng([self._options["seed"], self.parts.index(part)])
        return tuple(
            self.member(f"{part} K={count}", kmeans(points, self.areas, count, random))
            for count in CLUSTER_COUNTS
        )
