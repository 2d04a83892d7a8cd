"""Method `fastcon`: colour quantisations, fused by matrix factorisation without smoothness."""

import numpy as np

from segfuse.image.picture import Picture
from segfuse.methods.factorisation import FastconOptions
from segfuse.methods.factorisation.base_maps import blurred, quantise, superpixel_means
from segfuse.methods.factorisation.run import FactorisingRun
from segfuse.methods.segmentation import Member

BLURS = {"blur=2": 2, "blur=4": 4}
LEVELS = 6, 10


class FastconRun(FactorisingRun):
    """The ensemble's parts are its blurs."""

    parts = tuple(BLURS)

    def __init__(self, picture: Picture, options: FastconOptions) -> None:
        super().__init__(picture, options, smoothness=0)

    def generate(self, part: str) -> tuple[Member, ...]:
        colours = superpixel_means(
            self.superpixels, np.moveaxis(blurred(self.rgb, BLURS[part]), 2, 0)
        )
        boxes = quantise(colours, self.areas, max(LEVELS))
        return tuple(self.member(f"{part} K={count}", boxes[count - 1]) for count in LEVELS)
