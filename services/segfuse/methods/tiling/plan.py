"""What a picture decides for itself, settled once for all the tiles of a scene."""

import hashlib
import json
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Doubles, Longs
from segfuse.image.picture import Picture
from segfuse.image.pyramid import contrast_table, filled, level_counts, with_contrast
from segfuse.image.scene import Scene
from segfuse.image.step_edges import crisp_steps, is_dithering
from segfuse.methods.hierarchy.ensemble import MEMBER_SPACES, HierarchyEnsemble
from segfuse.methods.hierarchy.evidence import gather
from segfuse.methods.hierarchy.merging import merge
from segfuse.methods.hierarchy.model import merge_classifier, shipped
from segfuse.methods.nn.edge_network import predict_edges
from segfuse.methods.tiling.blocks import Block, Grid

SURVEY_SIDE = 1024  # not the tiles' own, so that the plan is the same whatever their size
PATCH = 128
FEWEST_PATCHES, MOST_PATCHES = 8, 64
SAMPLED_SHARE = 1 / 16
PIXELS_PER_PIECE = 128  # on average, once a tile has merged its basins
SURE = -4.0  # the logit up to which a merge may be lost within a leaf


class Plan(NamedTuple):
    grid: Grid
    key: str
    """A digest of the pixels and of all else that decides the tiles' results."""
    contrast: Bytes
    """What each of the 256 levels becomes."""
    centres: tuple[Bytes, ...]
    """Of each member's clusters, so that a cluster is the same one in every tile."""
    weights: Doubles
    """Of the members."""
    is_dithered: bool
    thresholds: tuple[float, ...]
    """For each round of merging in a tile, the logit up to which it merges."""

    def encode(self) -> bytes:
        """As a few kB of JSON, for another process."""
        return json.dumps(self, default=np.ndarray.tolist).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Plan":
        grid, key, contrast, centres, weights, is_dithered, thresholds = json.loads(content)
        return cls(
            Grid(*grid),
            key,
            np.array(contrast, np.uint8),
            tuple(np.array(each, np.uint8) for each in centres),
            np.array(weights),
            is_dithered,
            tuple(thresholds),
        )


class Survey(NamedTuple):
    """Of one square of the scene."""

    digest: bytes
    levels: Longs
    patches: Longs
    """`[patch, 3]`: its top, its left, and how many of its pixels have a value."""


def plan_scene(
    scene: Scene, tile_size: int, seed: int, threads: Threads, progress: Progress
) -> Plan:
    """Read the scene once, and analyse a sample of it as if that were a photo."""
    height, width = scene.shape
    squares = Grid(height, width, SURVEY_SIDE).tiles_at(range(height), range(width))
    grid, surveys = Grid(height, width, tile_size), []
    for survey in threads.map(partial(_survey, scene), squares):
        surveys.append(survey)
        progress("survey", len(surveys) / len(squares))
    digests, levels, patches = zip(*surveys, strict=True)
    key = hashlib.sha256(f"{version('segfuse')} {grid} {seed}".encode() + b"".join(digests))

    contrast = contrast_table(np.sum(levels, axis=0))
    sample = with_contrast(_sample(scene, np.concatenate(patches), seed), contrast)
    ensemble, layers = HierarchyEnsemble(sample, seed), shipped("hierarchy")
    centres = tuple(map(ensemble.centres, MEMBER_SPACES))
    members = list(map(ensemble.clusters, MEMBER_SPACES, centres))
    _, graph, weights = gather(sample, predict_edges(sample, layers), members)

    thresholds = []
    for each in merge(graph, sample.shape[:2], merge_classifier(layers)):
        thresholds.append(min(float(each.logits[each.merged].max()), SURE))
        if each.owners.max() * PIXELS_PER_PIECE < sample[..., 0].size or thresholds[-1] == SURE:
            break
    is_dithered = is_dithering(crisp_steps(sample))
    return Plan(
        grid,
        key.hexdigest()[:32],
        contrast,
        centres,
        weights,
        is_dithered,
        (*thresholds,) or (SURE,),
    )


def colours_of(picture: Picture) -> Bytes:
    """Its pixels, with the nearest colour where they have no value."""
    return picture.rgb if picture.valid is None else filled(picture.rgb, picture.valid)


def _survey(scene: Scene, square: Block) -> Survey:
    picture = scene.window(*square.slices)
    valid = np.ones(picture.rgb.shape[:2], bool) if picture.valid is None else picture.valid
    digest = hashlib.sha256(picture.rgb.data)
    digest.update(np.packbits(valid).data)
    levels = level_counts(picture.rgb)
    levels[0] -= 3 * (valid.size - np.count_nonzero(valid))  # they are black
    patches = [
        (top, left, np.count_nonzero(valid[y : y + PATCH, x : x + PATCH]))
        for y, top in list(enumerate(square.rows))[::PATCH]
        for x, left in list(enumerate(square.columns))[::PATCH]
    ]
    return Survey(digest.digest(), levels, np.array(patches))


def _sample(scene: Scene, patches: Longs, seed: int) -> Bytes:
    """Patches from all over the part of the scene that has values, side by side."""
    fullest = patches[patches[:, 2] >= patches[:, 2].max() / 2]
    count = int(np.clip(len(fullest) * SAMPLED_SHARE, FEWEST_PATCHES, MOST_PATCHES))
    chosen, whole = [], Grid(*scene.shape, PATCH)
    for top, left, _ in np.random.default_rng(seed).permutation(fullest)[:count].tolist():
        (patch,) = whole.tiles_at(range(top, top + 1), range(left, left + 1))
        rgb = colours_of(scene.window(*patch.slices))
        chosen.append(np.pad(rgb, ((0, PATCH - len(rgb)), (0, 0), (0, 0)), "symmetric"))
    return np.hstack(chosen)
