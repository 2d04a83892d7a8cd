"""Selecting objects in a stored segmentation."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import Field
from redis import RedisError

from segfuse import read_labels, segment
from segfuse.core import split_options
from segfuse.io import ReadOptions
from segfuse.methods import Selector
from segfuse.outputs import SELECTION_OUTPUTS, Selection, SourceImage
from segfuse_shared import sizes
from segfuse_shared.arrays import pack, unpack
from segfuse_shared.blobs import BlobStoreError
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import Job
from segfuse_shared.models import engine_options
from segfuse_shared.results import geometry_of
from segfuse_shared.store import GoneError, Store

SELECTOR = "selector"  # its name in a result
CACHED_SELECTORS = 4  # of about 10 MB each
SMALL_PIXELS = 1_000_000

# Costs count in the ordinary jobs of sizes.py.
OBJECTS_PER_COST = 24
MASK_PIXELS_PER_COST = 25_000_000
OBJECT_ROWS_PER_COST = 100_000
LEAF_RUNS_PER_COST = 2_000_000


class PromptHint(TypedDict, total=False):
    """What a caller knows of a job's later use."""

    expect_prompts: Annotated[
        bool | None,
        Field(None),
        "Whether objects will be selected. It changes no result, only how long each takes.",
    ]


def pack_selector(selector: Selector) -> bytes:
    """The names of its arrays, then those."""
    arrays = selector.arrays()
    return pack(np.frombuffer(json.dumps(list(arrays)).encode(), np.uint8), *arrays.values())


def keep_selector(store: Store, job_id: str, selector: Selector) -> None:
    """With a job that has succeeded without one. If that fails, it can be made again."""
    with suppress(BlobStoreError, GoneError, RedisError):
        store.add_result(store.get(job_id), SELECTOR, pack_selector(selector))


def lacks_selector(job: Job) -> bool:
    """As a job of format 1 or of a busy worker does. A worker then analyses its image again."""
    return SELECTOR not in job.spans


@lru_cache(CACHED_SELECTORS)
def _selector(store: Store, job_id: str) -> Selector:
    job = store.get(job_id)
    if lacks_selector(job):
        _, options = split_options(ReadOptions, engine_options(store, job))
        selector = segment(stored_picture(store, job), threads=1, **options).selector
        keep_selector(store, job_id, selector)
        return selector
    data = store.result(job, SELECTOR)
    names = json.loads(unpack(data, 1)[0].tobytes())
    return Selector.from_arrays(dict(zip(names, unpack(data, 1 + len(names))[1:], strict=True)))


def draw_selection(
    store: Store, job: Job, name: str, objects: list[Any], scribbles: bytes | None
) -> bytes:
    # A short file may hold a far larger picture than the job's, by which the cost was judged.
    limits = replace(store.settings.limits, max_pixels=max(job.pixels, SMALL_PIXELS))
    drawn = None if scribbles is None else read_labels(scribbles, name="scribbles", limits=limits)
    selection = Selection.of(_selector(store, job.id), objects, drawn)
    source = SourceImage(
        job.inputs[0].name, lambda: stored_picture(store, job), geometry=geometry_of(job)
    )
    return SELECTION_OUTPUTS[name].render(selection, source)


def selection_cost(job: Job, name: str, count: int, scribbles_size: int) -> float:
    cost = count / OBJECTS_PER_COST + count * math.sqrt(job.pixels) / OBJECT_ROWS_PER_COST
    cost += sizes.extent_of(job).leaf_runs / LEAF_RUNS_PER_COST
    has_labels = scribbles_size or name == "objects.png"
    cost += job.pixels / (sizes.ARRAY_VALUES_PER_COST if has_labels else MASK_PIXELS_PER_COST)
    cost += scribbles_size / sizes.PICTURE_BYTES_PER_COST
    if name == "cutout.png":
        cost += sizes.picture_cost(job)
    if lacks_selector(job):
        result = job.result or {}
        cost += sizes.segmentation_size(result["height"], result["width"], job.options).cost
    return cost
