"""What the two networks are told. Embeddings enter only as distances, so any model's will do."""

from typing import NamedTuple

import cv2
import numpy as np

from segfuse.core.arrays import Bools, Floats, Indices, group_sums
from segfuse.methods.selection.outline import Grid
from segfuse.methods.selection.prompt import Box
from segfuse.methods.selection.scene import CUTS, VIEWS, Scene, padded

SIDE = 96  # of the grid over the object
MARGIN = 0.15  # around the object, as a share of its size
BOX_MARGIN = 0.06
LEAST_MARGIN = 0.02  # as a share of the picture's size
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
    """Of one prompt in one scene."""

    def __init__(self, scene: Scene, cues: Cues) -> None:
        self._scene, self._cues = scene, cues
        of = scene.superpixels
        self._include, self._exclude = (
            Reach.of(scene, np.bincount(of.labels[*points.T], minlength=of.areas.size) > 0)
            for points in cues[:2]
        )

    def of_regions(self) -> Floats:
        """`[region, feature]`"""
        marks = [*self._of_marks(self._include), *self._of_marks(self._exclude)]
        return np.column_stack([self._scene.traits, *marks, self._of_box()]).astype(np.float32)

    def window(self, shares: Floats) -> Box:
        """Where to look closely: around the box or the likely regions, and all that is included."""
        scene, (include, _, box) = self._scene, self._cues
        of = scene.superpixels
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

    def of_grid(self, logits: Floats, shares: Floats, window: Box) -> Floats:
        """`[y, x, feature]`, in a window, given what the first network said of the regions."""
        scene, (include, exclude, box) = self._scene, self._cues
        of = scene.superpixels
        grid = Grid.over(window, SIDE, of.labels)
        size = np.subtract(window[2:], window[:2])
        table = np.zeros((of.areas.size, 24), np.float32)
        table[:, 0], table[:, 1] = logits[of.regions].clip(-8, 8) / 3, 2 * shares[of.regions] - 1
        table[:, 2:5], table[:, 5:8] = self._include.nearness[:, :3], self._exclude.nearness[:, :3]
        table[:, 8:12] = scene.log_odds(shares)
        table[:, 12:14] = np.log(size / SIDE).clip(-2, 2)
        table[:, 14], table[:, 15] = (
            of.view_ends.size == VIEWS,
            np.log(of.areas / size.prod()) / 2 + 3,
        )
        maps = table.take(grid.leaves, axis=0)

        shading = of.shading[window.window]
        how = cv2.INTER_AREA if size.min() > SIDE else cv2.INTER_LINEAR
        light, edge = np.moveaxis(cv2.resize(shading, (SIDE, SIDE), interpolation=how), 2, 0)
        light = light.astype(np.float32)
        maps[..., 16] = (light - cv2.blur(light, (9, 9))) / (0.5 * light.std() + 4)
        maps[..., 17] = edge / np.float32(20) - 4.5
        for first, points in ((18, include), (20, exclude)):
            distances = grid.distances_from(points)
            maps[..., first], maps[..., first + 1] = 3 / (1 + distances**2 / 6), 8 / (4 + distances)
        if box:
            down = np.minimum(grid.y + 0.5 - box.top, box.bottom - grid.y - 0.5) / size[0]
            across = np.minimum(grid.x + 0.5 - box.left, box.right - grid.x - 0.5) / size[1]
            depth = np.minimum(down[:, None], across)
            maps[..., 22], maps[..., 23] = (60 * depth).clip(-1, 1), 4 * depth
        return maps

    def _of_marks(self, reach: Reach) -> list[Floats]:
        scene, marked = self._scene, np.flatnonzero(reach.marked)
        count = scene.region_areas.size
        if not marked.size:
            return [np.zeros((count, 11 + VIEWS), np.float32)]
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
            padded(1 - np.log(scene.unlikeness[:, some].min(axis=1) + 0.05) / 2).T,
        ]

    def _of_box(self) -> Floats:
        scene, box = self._scene, self._cues.box
        if not box:
            return np.zeros((scene.region_areas.size, 17 + 2 * len(CUTS) + VIEWS), np.float32)
        of, (low, high) = scene.superpixels, np.reshape(box, (2, 2)) / scene.unit
        held = group_sums(scene.runs.labels, box.overlaps(scene.runs)) / of.labels.size
        shares = (held / scene.areas).astype(np.float32).clip(max=1)
        ancestors = []
        for cut in scene.cuts:
            within = np.bincount(cut, held)
            ancestors += [(within / np.bincount(cut, scene.areas))[cut]]
            ancestors += [np.sqrt(within / held.sum())[cut]]
        places = ((2 * scene.centres - low - high) / (high - low)).clip(-2, 2)
        means = [
            shares,
            shares**8,
            *ancestors,
            Reach.of(scene, shares < 0.3).nearness,
            scene.log_odds(scene.pooling @ shares),
            np.abs(places),
            np.abs(places).max(axis=1),
            np.hypot(*places.T),
            *(shares * np.exp(-8 * np.abs(side - along)) for along in places.T for side in (-1, 1)),
        ]
        whole = [1, *(np.log(high - low).clip(-4, 1) / 2 + 0.5)]
        return np.hstack(
            [scene.pooling @ np.column_stack(means), np.tile(whole, (scene.region_areas.size, 1))]
        )
