"""Segmenting a scene, in a round of surveys and a round of blocks, and drawing its outputs."""

import json
import math
from collections.abc import Mapping
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np

import segfuse
from segfuse.core import NO_LIMITS, parse_options, shortfall, split_options
from segfuse.image import Scene
from segfuse.io import ReadOptions, encode_picture, open_scene
from segfuse.methods import SceneOptions, SceneTasks
from segfuse.outputs import SCENE_OUTPUTS, PolygonOptions
from segfuse_shared.arrays import pack_file, unpack_whole
from segfuse_shared.files import Files
from segfuse_shared.jobs import Job
from segfuse_shared.models import engine_options
from segfuse_shared.pieces import open_input
from segfuse_shared.scenes import OVERVIEW, PREVIEW, overview_step
from segfuse_shared.store import Store
from segfuse_worker.lease import JobResult, Lease
from segfuse_worker.overview import kept_picture, outlined
from segfuse_worker.rounds import Round, per_job, step

LOOK = "look"
SURVEYED, JOINED = 0.05, 0.98  # the progress after each round


class Opened(NamedTuple):
    scene: Scene
    options: SceneOptions
    stack: ExitStack
    """Keeps the scene open. It holds nothing that must be released."""


class Packed:
    """A job's files as the engine's blobs, compressed. The last so many that were read are kept."""

    def __init__(self, files: Any, kept: int = 0) -> None:
        self._files, self._read = files, lru_cache(kept)(files.__getitem__)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> bytes:
        return unpack_whole(self._read(name))

    def __setitem__(self, name: str, content: bytes) -> None:
        self._files[name] = pack_file(content)

    def __delitem__(self, name: str) -> None:
        del self._files[name]


def segment(lease: Lease, threads: int) -> Round:
    scene = _opened(lease).scene
    lease.report("survey", 0.0)
    lease.files[LOOK] = json.dumps(scene.look).encode()
    return Round("survey", survey, _tasks(lease).surveys(), plan, until=SURVEYED)


@step
def survey(lease: Lease, threads: int) -> None:
    _tasks(lease).survey(lease.task)


@step
def plan(lease: Lease, threads: int) -> Round:
    tasks = _tasks(lease)
    tasks.plan()
    blocks, parents = tasks.blocks()
    return Round("tiles", block, blocks, link, until=JOINED, parents=parents)


@step
def block(lease: Lease, threads: int) -> None:
    _tasks(lease).block(lease.task)


@step
def link(lease: Lease, threads: int) -> JobResult:
    lease.report("linkage", JOINED)
    tasks = _tasks(lease)
    result = tasks.result()
    (height, width), reduction = result.shape, overview_step(*result.shape)
    summary: dict[str, Any] = {
        "width": width,
        "height": height,
        "region_count": result.region_count,
        "leaf_count": tasks.leaf_count(result),
        "energy": [],
        "members": [],
        "overview": {
            "width": math.ceil(width / reduction),
            "height": math.ceil(height / reduction),
        },
    }
    if result.geometry:
        summary["geometry"] = result.geometry.to_json()
    if warning := shortfall(lease.job.options["regions"], summary["leaf_count"]):
        summary["warning"] = warning
    return JobResult(summary, {})


def draw(store: Store, job: Job, name: str, parameters: Mapping[str, Any], file: BinaryIO) -> None:
    """One of the files of a job that has succeeded, in little memory at any size."""
    files = Files(store, job)
    scene, options, stack = _open(store, job, files)
    with stack:
        if name == PREVIEW:
            picture = kept_picture(store, job, scene)
            file.write(encode_picture(picture.rgb, picture.valid))
            return
        polygons, cut = split_options(PolygonOptions, parameters)
        # Outputs are written in strips, each of which meets a row of tiles or two.
        tiles = 2 * math.ceil(scene.shape[1] * options["zoom"] / options["tile_size"])
        result = SceneTasks(scene, _recut(options, cut), Packed(files, kept=tiles)).result()
        if name == OVERVIEW:
            picture = kept_picture(store, job, scene)
            file.write(encode_picture(outlined(picture.rgb, result), picture.valid))
        else:
            SCENE_OUTPUTS[name].write(file, result, scene, job.inputs[0].name, **polygons)


def warm_up() -> None:
    """Compile or load the kernels of tiles, joins and outputs, on a scene of two tiles."""
    pixels = np.random.default_rng(0).integers(256, size=(32, 160, 3), dtype=np.uint8)
    result = segfuse.segment(pixels, working_size="full", tile_size=128, min_area=9, threads=1)
    for name in ("labels.tif", "regions.csv", "regions.geojson"):
        SCENE_OUTPUTS[name].render(result, Scene.of(pixels))


def _recut(options: SceneOptions, cut: Mapping[str, Any]) -> SceneOptions:
    """What a request leaves out stays as the job has it."""
    options = options | {"min_area": max(options["min_area"], cut.get("min_area", 0))}
    if cut.get("regions") is None and cut.get("level") is None:
        return options
    return options | {"regions": cut["regions"], "level": cut["level"]}


def _tasks(lease: Lease) -> SceneTasks:
    scene, options, _ = _opened(lease)
    return SceneTasks(scene, options, Packed(lease.files))


@per_job
def _opened(lease: Lease) -> Opened:
    return _open(lease.store, lease.job, lease.files)


def _open(store: Store, job: Job, files: Files) -> Opened:
    """Without limits: one that was lowered since must not fail the job."""
    reading, others = split_options(ReadOptions, engine_options(store, job))
    options = parse_options(SceneOptions, split_options(SceneOptions, others)[0])
    look = json.loads(files[LOOK]) if LOOK in files else None
    stream, name = open_input(store, job), job.inputs[0].name
    opening = open_scene(stream, name=name, limits=NO_LIMITS, look=look, **reading)
    return Opened((stack := ExitStack()).enter_context(opening), options, stack)
