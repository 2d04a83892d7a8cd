"""Segmenting an image. The parts of a costly ensemble are tasks, for any free workers."""

from typing import NamedTuple

import structlog

from segfuse import methods
from segfuse.core import Geometry, shortfall, split_options
from segfuse.io import ReadOptions
from segfuse_shared import results, selections
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import Queue
from segfuse_shared.models import engine_options
from segfuse_shared.sizes import Size, segmentation_size
from segfuse_worker.lease import JobResult, Lease
from segfuse_worker.rounds import Round, per_job, step

log = structlog.get_logger()


class Started(NamedTuple):
    run: methods.Run
    size: Size
    geometry: Geometry | None


def segment(lease: Lease, threads: int) -> JobResult | Round:
    store, job = lease.store, lease.job
    if stored := store.part_names(job.id):
        log.info("reusing stored parts", parts=len(stored))
    run, size, _ = _start(lease)
    lacking = [part for part in run.parts if part not in stored]
    is_costly = job.queue != Queue.LIGHT and size.worth_spreading and len(lacking) > 1
    if is_costly and not store.has_backlog(job.queue):  # or no process would be free to help
        share = methods.METHODS[job.options["method"]].stages["ensemble"]
        return Round("ensemble", generate, lacking, then=complete, until=share)
    return complete(lease, threads)


@step
def generate(lease: Lease, threads: int) -> None:
    lease[lease.task] = _start(lease).run.generate(lease.task)


@step
def complete(lease: Lease, threads: int) -> JobResult:
    store, job = lease.store, lease.job
    for part in store.part_names(job.id):
        lease.parts[part] = results.unpack_part(store.part(job.id, part))
    run, _, geometry = _start(lease)
    progress = methods.METHODS[job.options["method"]].in_stages(lease.report)
    result = methods.complete(run, lease, threads, progress)
    summary, files = results.describe(result, lease.parts), {}
    if geometry:
        summary["geometry"] = geometry.to_json()
    if result.hierarchy:
        files[selections.SELECTOR] = selections.pack_selector(result.selector)
        if warning := shortfall(job.options["regions"], summary["leaf_count"]):
            summary["warning"] = warning
    return JobResult(summary, results.arrays_of(result), files)


@per_job
def _start(lease: Lease) -> Started:
    job, picture = lease.job, stored_picture(lease.store, lease.job)
    lease.report("ensemble", 0.0)
    _, options = split_options(ReadOptions, engine_options(lease.store, job))
    method = options.pop("method")
    device = lease.store.settings.device if methods.METHODS[method].require_cuda else "cpu"
    run = methods.start(method, picture, methods.parse_method_options(method, options), device)
    size = segmentation_size(picture.rgb.shape[0], picture.rgb.shape[1], job.options)
    return Started(run, size, picture.geometry)
