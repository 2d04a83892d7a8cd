"""What a picture decides for itself, settled once for all the tiles of a scene."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Bytes, Floats, Longs
from segfuse.image.picture import Picture
from segfuse.image.pyramid import contrast_table, filled, level_counts, with_contrast
from segfuse.image.scene import Scene
from segfuse.image.step_edges import crisp_steps, is_dithering
from segfuse.methods.hierarchy.model import layers_for
from segfuse.methods.model import Model, load_model
from segfuse.methods.nn.layers import Layers
from segfuse.methods.tiling import SceneOptions
from segfuse.methods.tiling.blocks import Block, Grid
from segfuse.methods.tiling.graph import PlacedGraph

SURVEY_SIDE = 1024  # not the tiles' own, so that the plan is the same whatever their size
PATCH = 128
FEWEST_PATCHES, MOST_PATCHES = 8, 64
SAMPLED_SHARE = 1 / 16


class Plan(NamedTuple):
    grid: Grid
    key: str
    """A digest of the pixels and of all else that decides the tiles' results."""
    model: Model
    zoom: int
    contrast: Bytes
    """What each of the 256 levels becomes."""
    is_dithered: bool

    @property
    def layers(self) -> Layers:
        return layers_for(self.model, "hierarchy")

    def logits(self, graph: PlacedGraph) -> Floats:
        return graph.logits(self.layers, self.zoom)

    def encode(self) -> bytes:
        """As JSON, for another process, which must have the model."""
        plain = [each for each in self if each is not self.model]
        return json.dumps(plain, default=np.ndarray.tolist).encode()

    @classmethod
    def decode(cls, content: bytes, model: Model) -> "Plan":
        grid, key, zoom, contrast, is_dithered = json.loads(content)
        return cls(Grid(*grid), key, model, zoom, np.array(contrast, np.uint8), is_dithered)


class Survey(NamedTuple):
    """Of one square of the scene."""

    digest: str
    levels: Longs
    patches: Longs
    """`[patch, 3]`: its top, its left, and how many of its pixels have a value."""

    def encode(self) -> bytes:
        """As JSON, for another process."""
        return json.dumps(self, default=np.ndarray.tolist).encode()

    @classmethod
    def decode(cls, content: bytes) -> "Survey":
        digest, levels, patches = json.loads(content)
        return cls(digest, np.array(levels), np.array(patches))


def plan_scene(scene: Scene, options: SceneOptions, threads: Threads, progress: Progress) -> Plan:
    """Read the scene once, and plan from that."""
    load_model(options["model"]).level_for("hierarchy")  # so that a wrong one is told now
    squares, surveys = survey_squares(scene.shape), []
    for each in threads.map(partial(survey, scene), squares):
        surveys.append(each)
        progress("survey", len(surveys) / len(squares))
    return plan_from(scene, surveys, options)


def survey_squares(shape: tuple[int, int]) -> list[Block]:
    return Grid(*shape, SURVEY_SIDE).tiles_at(*map(range, shape))


def survey(scene: Scene, square: Block) -> Survey:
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
    return Survey(digest.hexdigest(), levels, np.array(patches))


def plan_from(scene: Scene, surveys: Sequence[Survey], options: SceneOptions) -> Plan:
    """From the surveys of all the squares, in order."""
    model, zoom, seed = load_model(options["model"]), options["zoom"], options["seed"]
    grid = Grid(*scene.shape, options["tile_size"] // zoom)  # as much memory at any zoom
    digests, levels, patches = zip(*surveys, strict=True)
    deciding = version("segfuse"), model.digest, grid, zoom, seed, digests
    key = hashlib.sha256(repr(deciding).encode()).hexdigest()[:32]

    contrast = contrast_table(np.sum(levels, axis=0))
    sample = with_contrast(_sample(scene, np.concatenate(patches), seed), contrast)
    is_dithered = is_dithering(crisp_steps(sample))
    return Plan(grid, key, model, zoom, contrast, is_dithered)


def colours_of(picture: Picture) -> Bytes:
    """Its pixels, with the nearest colour where they have no value."""
    return picture.rgb if picture.valid is None else filled(picture.rgb, picture.valid)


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
