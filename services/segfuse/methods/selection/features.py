"""What the two networks are told. Embeddings enter only as distances, so any model's will do."""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse.core.arrays import Bools, Floats, Indices, group_sums
from segfuse.methods.selection.networks import sigmoid
from segfuse.methods.selection.outline import Grid
from segfuse.methods.selection.prompt import Box
from segfuse.methods.selection.scene import CUTS, DESCRIPTORS, TINY, Scene, padded

SIDE = 96  # of the grid over the object
MARGIN = 0.15  # around the object, as a share of its size
BOX_MARGIN = 0.06
LEAST_MARGIN = 0.02  # as a share of the picture's size
GAP = 0.025  # between a box's side and the lines along it, as a share of its size
PLANES = 8  # the most features that vary within a superpixel
MOST_COMPARED = 64  # of the marked superpixels


class Cues(NamedTuple):
    """A prompt, in working pixels."""

    include: Indices
    exclude: Indices
    box: Box | None


class Reach(NamedTuple):
    """How near each superpixel is to the marks of one kind. It is all 0 if there are none."""

    marked: Bools
    nearness: Floats
    """`[superpixel, feature]`"""
    levels: Floats

    @classmethod
    def of(cls, scene: Scene, marked: Bools) -> "Reach":
        if not marked.any():
            nothing = np.zeros((marked.size, 4), np.float32)
            return cls(marked, nothing, nothing[:, 0] + 1)
        geodesic, levels = scene.geodesic_from(marked), scene.ultrametric_from(marked)
        nearness = [
            np.exp(-8 * geodesic),
            1.2 - np.log(geodesic + 0.05) / 2,
            2 - 2 * levels,
            -np.log(levels + 0.02) / 2,
        ]
        return cls(marked, np.column_stack(nearness), levels)


class Features:
    """Of one prompt in one scene. A *guess* is each region's logit of being on the object."""

    def __init__(self, scene: Scene, cues: Cues) -> None:
        self._scene, self._cues = scene, cues
        of = scene.superpixels
        self._include, self._exclude = (
            Reach.of(scene, np.bincount(of.labels[*points.T], minlength=of.areas.size) > 0)
            for points in cues[:2]
        )
        self._held = np.zeros_like(of.areas)
        """The share of each superpixel that is in the box."""
        self._along, self._beyond = np.zeros((2, 4, scene.region_areas.size), np.float32)
        """`[side, region]`: its share of a line just inside the box, and of one just outside."""
        if box := cues.box:
            self._held[:] = group_sums(scene.runs.labels, box.overlaps(scene.runs)) / of.areas
            self._along, self._beyond = (_side_shares(scene, box, gap) for gap in (-GAP, GAP))

    def of_prompt(self) -> Floats:
        """`[region, feature]`"""
        marks = [*self._of_marks(self._include), *self._of_marks(self._exclude)]
        return np.column_stack([self._scene.traits, *marks, self._of_box()]).astype(np.float32)

    def of_guess(self, guess: Floats) -> Floats:
        """`[region, feature]`: how each region fits the object that was guessed."""
        scene, shares = self._scene, sigmoid(guess)
        inside = shares * scene.region_areas + TINY
        columns = [
            2 * shares - 1,
            scene.log_odds(shares, of_regions=True),
            np.log(scene.spread_from(inside) + 0.5) - 1.5,
            np.full(shares.size, np.log(inside.sum() + 0.001) / 2 + 1.5),
            *scene.support_from(shares),
            self._slack(shares).T,
        ]
        return np.column_stack(columns).astype(np.float32)

    def window(self, guess: Floats) -> Box:
        """Where to look closely: around the box or the likely regions, and all that is included."""
        scene, (include, _, box) = self._scene, self._cues
        of, shares = scene.superpixels, sigmoid(guess)
        if box and box.holds(include).all():
            low, high = np.reshape(box, (2, 2))
            margin = BOX_MARGIN * (high - low) + 1
        else:
            likely = (shares[of.regions] > min(0.35, shares.max() / 2)) | self._include.marked
            radii = np.sqrt(of.areas[likely, None]) / 2
            places = np.vstack([of.centres[likely] - radii, of.centres[likely] + radii, include])
            low, high = places.min(axis=0), places.max(axis=0) + 1
            margin = MARGIN * (high - low) + LEAST_MARGIN * scene.unit
        low, high = np.maximum(low - margin, 0), np.minimum(high + margin, of.labels.shape)
        return Box(*np.floor(low).astype(int).tolist(), *np.ceil(high).astype(int).tolist())

    def of_grid(self, guess: Floats, window: Box) -> Floats:
        """`[y, x, feature]`, on a grid over a window."""
        scene, (include, exclude, box) = self._scene, self._cues
        of, shares, size = scene.superpixels, sigmoid(guess), np.subtract(window[2:], window[:2])
        grid = Grid.over(window, SIDE, of.labels)

        how = cv2.INTER_AREA if size.min() > SIDE else cv2.INTER_LINEAR
        shading = cv2.resize(of.shading[window.window], (SIDE, SIDE), interpolation=how)
        light, edge = np.moveaxis(shading, 2, 0).astype(np.float32, order="C")
        planes = [(light - cv2.blur(light, (9, 9))) / (0.5 * light.std() + 4), edge / 20 - 4.5]
        for distances in map(grid.distances_from, (include, exclude)):
            planes += [3 / (1 + distances**2 / 6), 8 / (4 + distances)]
        if box:
            down = np.minimum(grid.y + 0.5 - box.top, box.bottom - grid.y - 0.5) / size[0]
            across = np.minimum(grid.x + 0.5 - box.left, box.right - grid.x - 0.5) / size[1]
            depth = np.minimum(down[:, None], across, dtype=np.float32)
            planes += [(60 * depth).clip(-1, 1), 4 * depth]

        of_regions = [guess.clip(-8, 8) / 3, 2 * shares - 1, self._slack(shares).max(axis=0)]
        columns = [
            np.zeros((of.areas.size, PLANES)),
            np.column_stack(of_regions)[of.regions],
            self._include.nearness[:, :3],
            self._exclude.nearness[:, :3],
            scene.log_odds(shares, of_regions=False),
            self._held**4,
            np.log(of.areas / size.prod()) / 2 + 3,
            np.tile([*np.log(size / SIDE).clip(-2, 2), scene.has_backbone], (of.areas.size, 1)),
        ]
        maps = np.column_stack(columns).astype(np.float32).take(grid.leaves, axis=0)
        for channel, plane in enumerate(planes):
            maps[..., channel] = plane
        return maps

    def _slack(self, shares: Floats) -> Floats:
        """`[side, region]`: whether the object needs a region to reach a side of its box."""
        reaches = (self._along > 0) * np.where(self._beyond > 0, np.float32(0.3), np.float32(1))
        reached = (self._along > 0) * shares
        return 2 * reaches * np.exp(2 * (reached - reached.sum(axis=1, keepdims=True)))

    def _of_marks(self, reach: Reach) -> list[Floats]:
        scene, marked = self._scene, np.flatnonzero(reach.marked)
        count = scene.region_areas.size
        if not marked.size:
            return [np.zeros((count, 11 + DESCRIPTORS), np.float32)]
        has_mark = np.bincount(scene.superpixels.regions[marked], minlength=count) > 0
        some = marked[:: -(-marked.size // MOST_COMPARED)]
        apart = np.square(scene.region_centres[:, None] - scene.centres[some]).sum(axis=2)
        apart = np.sqrt(apart.min(axis=1))
        # All that the tree joins to the marks no later than it joins each region.
        levels = scene.pooling @ reach.levels
        order = levels.argsort(kind="stable")
        last = levels[order].searchsorted(levels + 1e-5) - 1
        joined = np.column_stack([scene.region_areas, scene.region_frame])[order].cumsum(axis=0)
        return [
            np.full(count, 1 + np.log(min(marked.size, MOST_COMPARED)) / 2),
            2 * has_mark,
            np.exp(-10 * apart),
            0.5 - np.log(apart + 0.02) / 2,
            np.full(count, 5 * scene.centres[marked].std(axis=0).sum()),
            np.log(joined[last] + 0.005) / 2 + 1,
            scene.pooling @ reach.nearness,
            padded(1 - np.log(scene.unlikeness_of(some) + 0.05) / 2).T,
        ]

    def _of_box(self) -> Floats:
        scene, box, shares = self._scene, self._cues.box, self._held
        count = scene.region_areas.size
        if not box:
            return np.zeros((count, 21 + 2 * len(CUTS) + DESCRIPTORS), np.float32)
        held, ancestors = shares * scene.areas, []
        for cut in scene.cuts:
            within = np.bincount(cut, held)
            ancestors += [(within / np.bincount(cut, scene.areas))[cut]]
            ancestors += [np.sqrt(within / held.sum())[cut]]
        low, high = np.reshape(box, (2, 2)) / scene.unit
        places = ((2 * scene.centres - low - high) / (high - low)).clip(-2, 2)
        means = [
            shares,
            shares**8,
            *ancestors,
            Reach.of(scene, shares < 0.3).nearness,
            np.abs(places),
            np.abs(places).max(axis=1),
            np.hypot(*places.T),
        ]
        return np.hstack(
            [
                scene.pooling @ np.column_stack(means),
                scene.log_odds((scene.pooling @ shares).clip(max=1), of_regions=True),
                2 * np.vstack([self._along, self._beyond]).T ** 0.25,
                np.tile([1, *(np.log(high - low).clip(-4, 1) / 2 + 0.5)], (count, 1)),
            ]
        )


def _side_shares(scene: Scene, box: Box, gap: float) -> Floats:
    """`[side, region]`: of a line along each side of a box, a gap outside it, if there is room."""
    of = scene.superpixels
    shares = np.zeros((2, 2, scene.region_areas.size), np.float32)
    for axis, labels in enumerate((of.labels, of.labels.T)):
        spanned, along = box.window[axis], box.window[1 - axis]
        step = round(gap * (spanned.stop - spanned.start) + np.sign(gap))
        for end, line in enumerate((spanned.start - step, spanned.stop - 1 + step)):
            if 0 <= line < len(labels):
                regions = of.regions[labels[line, along]]
                shares[axis, end] = np.bincount(regions, minlength=shares.shape[2]) / regions.size
    return shares.reshape(4, -1)
