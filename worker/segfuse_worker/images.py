"""Segmenting an image, or a batch. The parts of a costly ensemble are tasks, for free workers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import structlog

from segfuse import Segmentation, methods
from segfuse.core import Geometry, split_options
from segfuse.io import ReadOptions
from segfuse_shared import results
from segfuse_shared.batches import ARCHIVE
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import Queue
from segfuse_shared.models import engine_options
from segfuse_shared.selections import SELECTOR, keep_selector, pack_selector
from segfuse_shared.sizes import Size, segmentation_size
from segfuse_worker.lease import JobResult, Lease
from segfuse_worker.rounds import Round, per_job, step

# Up to this cost, the selector is much of a job's work, and a first prompt can repeat the rest.
QUICK = 2

log = structlog.get_logger()


class Started(NamedTuple):
    run: methods.Run
    size: Size
    geometry: Geometry | None

    def placed(self, result: Segmentation) -> Segmentation:
        return replace(result, _origin=methods.Origin(geometry=self.geometry))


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
    return _complete(lease, threads, stored)


@step
def generate(lease: Lease, threads: int) -> None:
    lease[lease.task] = _start(lease).run.generate(lease.task)


@step
def complete(lease: Lease, threads: int) -> JobResult:
    return _complete(lease, threads, lease.store.part_names(lease.job.id))


def _complete(lease: Lease, threads: int, stored_parts: Iterable[str]) -> JobResult:
    store, job = lease.store, lease.job
    for part in stored_parts:
        lease.parts[part] = results.unpack_part(store.part(job.id, part))
    started = _start(lease)
    progress = methods.METHODS[job.options["method"]].in_stages(lease.report)
    result = started.placed(methods.complete(started.run, lease, threads, progress))
    summary = results.describe(result, lease.parts, job.options.get("regions"))
    ended = JobResult(summary, results.arrays_of(result))
    is_quick = started.size.cost <= QUICK
    if not result.hierarchy or (is_quick and job.expect_prompts is False):
        return ended
    if job.expect_prompts or not is_quick:
        return ended._replace(files={SELECTOR: pack_selector(result.selector)})
    return ended._replace(spare_work=lambda: keep_selector(store, job.id, result.selector))


def segment_batch(lease: Lease, threads: int) -> JobResult:
    job, summaries = lease.job, []

    def each_result() -> Iterator[Segmentation]:
        for position in range(len(job.inputs)):
            lease.report("segmenting", position / len(job.inputs))
            started = _start_on(lease, position)
            result = methods.complete(started.run, {}, threads, lambda *_: lease.check())
            result = started.placed(result)
            summaries.append(results.summarise(result, job.options.get("regions")))
            yield result

    lease.files[ARCHIVE] = methods.encode_segmentations(each_result())
    return JobResult({"image_count": len(summaries), "images": summaries}, {})


@per_job
def _start(lease: Lease) -> Started:
    started = _start_on(lease, 0)
    lease.report("ensemble", 0.0)
    return started


def _start_on(lease: Lease, position: int) -> Started:
    job, picture = lease.job, stored_picture(lease.store, lease.job, position)
    _, options = split_options(ReadOptions, engine_options(lease.store, job))
    method = options.pop("method")
    device = lease.store.settings.device if methods.METHODS[method].require_cuda else "cpu"
    run = methods.start(method, picture, methods.parse_method_options(method, options), device)
    size = segmentation_size(picture.rgb.shape[0], picture.rgb.shape[1], job.options)
    return Started(run, size, picture.geometry)
