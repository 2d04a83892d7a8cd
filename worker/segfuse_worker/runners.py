"""What a worker does for each kind of job."""

from collections.abc import Mapping
from io import BytesIO
from tempfile import TemporaryFile
from typing import get_args

import numpy as np

import segfuse
from segfuse import methods
from segfuse.core import NO_LIMITS
from segfuse.fusion import CUDA_CRITERION, CriterionName, arrays_of
from segfuse_shared import fusions
from segfuse_shared.batches import BATCH
from segfuse_shared.data_sets import EVALUATION, FUSION, DataSetDrawing
from segfuse_shared.drawings import KEPT, Drawing
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import DRAWING
from segfuse_shared.models import engine_options
from segfuse_shared.pieces import put_file
from segfuse_worker import data_sets, images, scenes
from segfuse_worker.lease import JobResult, Lease
from segfuse_worker.rounds import Round, Step
from segfuse_worker.scratch import scratch_folder


def segment(lease: Lease, threads: int) -> JobResult | Round:
    return (scenes if lease.job.is_scene else images).segment(lease, threads)


def fuse(lease: Lease, threads: int) -> JobResult:
    store, job = lease.store, lease.job
    names = [each.name for each in job.inputs if each.field == "maps"]
    consensus = segfuse.fuse(
        (store.input(job, position) for position in range(len(names))),
        image=stored_picture(store, job) if job.image_position else None,
        names=names,
        limits=NO_LIMITS,
        threads=threads,
        device=store.settings.device if job.options["criterion"] == CUDA_CRITERION else "cpu",
        progress=lambda stage, done: lease.report(stage, done / 2),
        **engine_options(store, job),
    )
    lease.report("explaining", 0.5)
    return JobResult(fusions.describe(consensus), arrays_of(consensus))


def evaluate(lease: Lease, threads: int) -> JobResult:
    store, job = lease.store, lease.job
    labels, *truths = (store.input(job, position) for position in range(len(job.inputs)))
    names = [each.name for each in job.inputs]
    lease.report("scoring", 0.1)
    scores = segfuse.evaluate(labels, truths, names=names, limits=NO_LIMITS, **job.options)
    return JobResult(scores.to_dict(), {})


def draw(lease: Lease, threads: int) -> JobResult:
    store, asked = lease.store, lease.job.options
    job, name, parameters = store.get(asked["job"]), asked["name"], asked["parameters"]
    if job.is_scene:
        with scratch_folder(), TemporaryFile() as file:
            file.raw.name = name  # type: ignore[attr-defined]  # tifffile takes no number
            scenes.draw(store, job, name, parameters, file)
            return JobResult({"size": put_file(lease.files, KEPT, file)}, {})
    upload = store.input(lease.job, 0) if lease.job.inputs else None
    kind = DataSetDrawing if job.kind == FUSION else Drawing
    content = kind(job, name, parameters).draw(store, upload)
    return JobResult({"size": put_file(lease.files, KEPT, BytesIO(content))}, {})


RUNNERS: Mapping[str, Step] = {
    "segmentation": segment,
    BATCH: images.segment_batch,
    "fusion": fuse,
    "evaluation": evaluate,
    FUSION: data_sets.fuse,
    EVALUATION: data_sets.evaluate,
    DRAWING: draw,
}


def warm_up() -> None:
    """Compile or load the kernels that jobs need. PyTorch waits for a job, and so for the fork."""
    methods.warm_up()
    scenes.warm_up()
    data_sets.warm_up()
    quarters = np.arange(4, dtype=np.int32).reshape(2, 2).repeat(8, axis=0).repeat(8, axis=1)
    segfuse.evaluate(quarters, [quarters.T], kind="classes").to_dict()
    segfuse.evaluate(quarters, [quarters.T], kind="instances")
    for criterion in get_args(CriterionName):
        segfuse.fuse([quarters, quarters.T, quarters == [[[1]], [[2]]]], criterion, threads=1)
    masks = [quarters == 1, quarters > 1, np.eye(16, dtype=bool)]
    assert segfuse.fuse(masks, image=quarters.astype(np.uint8), threads=1).report
