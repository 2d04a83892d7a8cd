"""Fusing and scoring annotated data sets. Each chunk of a fusion's images is a task."""

import json
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import segfuse
from segfuse import InputError, LimitError
from segfuse.data_sets import (
    CHUNK_IMAGES,
    Plan,
    are_data_sets,
    decode_chunk,
    encode_chunk,
    encode_images,
    fuse_chunk,
    packing,
    survey_chunk,
)
from segfuse.io import DataSet, blaming, encode_jpeg, read_data_sets, read_picture
from segfuse_shared import data_sets
from segfuse_shared.arrays import pack_file, unpack_whole
from segfuse_shared.drawings import PREVIEW_SIDE
from segfuse_worker.lease import JobResult, Lease
from segfuse_worker.rounds import Round, per_job, step
from segfuse_worker.scratch import scratch_folder

LISTS = "classes", "missing", "errors", "skipped"  # of the scores, which only their file has
PHOTO = "its photo"
MOST_RESULT_BYTES = 2**20
READ, FUSED = 0.2, 0.85  # the job's progress by then


def fuse(lease: Lease, threads: int) -> JobResult | Round:
    """Reads the inputs once, and gives each task only its own images."""
    plan = _plan(lease)
    lease.report("weighing", READ / 2)
    chunks = plan.surveyed(map(survey_chunk, plan.survey_chunks())).chunks()
    for number, chunk in enumerate(chunks):
        lease.files[f"drawn-{number}"] = pack_file(encode_chunk(chunk))
        lease.report("weighing", READ * (1 + number / len(chunks)) / 2)
    _store_photos(lease, plan)
    if len(chunks) > 1:
        return Round("fusion", fuse_task, map(str, range(len(chunks))), then=pool, until=FUSED)
    lease.report("fusion", READ)
    _fuse(lease, 0)
    return pool(lease, threads)


@step
def fuse_task(lease: Lease, threads: int) -> None:
    _fuse(lease, int(lease.task))


@step
def pool(lease: Lease, threads: int) -> JobResult:
    lease.report("storing", FUSED)
    consensus = data_sets.pooled(_plan(lease), lease.files)
    summary, files, stored = dict(consensus.summary), consensus.files(), set(lease.files)
    for name in data_sets.DOWNLOADS:
        lease.files[name] = data_sets.download(name, files, summary["format"])
    numbers = {name: number for number, name in enumerate(consensus.images)}
    rows = []
    for row in consensus.ranking:
        number = numbers[row["image"]]
        error = json.loads(lease.files[key]) if (key := f"photo-error-{number}") in stored else None
        photo = {"has_photo": f"photo-{number}" in stored, "photo_error": error}
        rows.append({"number": number, **photo, **row})
    lease.files[data_sets.ROWS] = pack_file("\n".join(map(json.dumps, rows)).encode())
    summary["error_count"] = len(summary.pop("errors"))
    summary["photo_count"] = sum(row["has_photo"] for row in rows)
    summary["photo_error_count"] = sum(bool(row["photo_error"]) for row in rows)
    return _result(summary)


@per_job
def _plan(lease: Lease) -> Plan:
    settings = lease.store.settings
    plan = data_sets.read_plan(lease.store, lease.job, settings.limits)
    if len(plan.inputs) > settings.max_maps:
        raise LimitError(
            f"{len(plan.inputs):,} raters are past a job's limit of {settings.max_maps:,} "
            "(SEGFUSE_MAX_MAPS): send fewer"
        )
    return plan


def _fuse(lease: Lease, number: int) -> None:
    chunk = decode_chunk(unpack_whole(lease.files[f"drawn-{number}"]))
    lease.files[f"fused-{number}"] = pack_file(encode_images(fuse_chunk(chunk)))
    for image in range(number * CHUNK_IMAGES, (number + 1) * CHUNK_IMAGES):
        if (original := lease.files.pop(f"original-{image}", None)) is not None:
            with _without_a_bad_photo(lease, image):
                picture = read_picture(original, name=PHOTO, limits=lease.store.settings.limits)
                lease.files[f"photo-{image}"] = encode_jpeg(picture.shrunk(PREVIEW_SIDE).rgb)


def _store_photos(lease: Lease, plan: Plan) -> None:
    """Those that came as photos go before those that lie among a rater's files."""
    numbers = {name: number for number, name in enumerate(plan.blank.images)}
    has_maps = any(each.format == "coco-panoptic" for each in plan.inputs)  # whose PNGs are none
    for position, each in sorted(enumerate(lease.job.inputs), key=lambda e: e[1].field != "images"):
        if each.field == "images" or not has_maps:
            data = lease.store.input(lease.job, position)
            if each.field == "images" or packing.is_zip(data):
                for image, read in packing.photos_in(data, each.name, [*plan.blank.images]).items():
                    if image in numbers:
                        _store_photo(lease, numbers.pop(image), read)


def _store_photo(lease: Lease, image: int, read: Callable[[], bytes]) -> None:
    with _without_a_bad_photo(lease, image):
        with blaming(PHOTO):
            original = read()
        lease.files[f"original-{image}"] = original


@contextmanager
def _without_a_bad_photo(lease: Lease, image: int) -> Iterator[None]:
    """The image is reviewed without it, and its row in the ranking says why."""
    try:
        yield
    except InputError as error:
        lease.files[f"photo-error-{image}"] = json.dumps(str(error)).encode()


def evaluate(lease: Lease, threads: int) -> JobResult:
    with scratch_folder() as folder, chdir(folder):  # so that messages name no server's path
        scores = segfuse.evaluate_data_set(
            *_to_score(lease),
            limits=lease.store.settings.limits,
            threads=threads,
            progress=lease.report,
            **lease.job.options,
        )
    figures = scores.to_dict()
    lease.files[data_sets.SCORES] = json.dumps(figures).encode()
    counts = {"missing_count": len(scores.missing), "error_count": len(scores.errors)}
    return _result({name: figures[name] for name in figures if name not in LISTS} | counts)


def _to_score(lease: Lease) -> Iterator[Path | DataSet | bytes]:
    """Zips of label maps are unpacked, since those are scored as folders."""
    job = lease.job
    files = {each.field: lease.store.input(job, n) for n, each in enumerate(job.inputs)}
    if all(map(packing.is_zip, files.values())):
        for field, data in files.items():
            Path(field).mkdir()
            with blaming(field):
                for path, content in packing.unzipped(data, as_folder=True):
                    Path(field, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(field, path).write_bytes(content)
        if not are_data_sets(folders := list(map(Path, files))):
            yield from folders
            return
    for each, data in zip(job.inputs, files.values(), strict=True):
        first, *others = read_data_sets(data, name=each.name, limits=lease.store.settings.limits)
        yield data if others else first  # the engine refuses several raters, in its own words


def _result(summary: dict[str, Any]) -> JobResult:
    """Every list of jobs carries it, so it must be small, and hold no half of a character."""
    text = json.dumps(summary, ensure_ascii=False).encode(errors="replace")
    if len(text) > MOST_RESULT_BYTES:
        raise LimitError("the names of the raters, classes or skipped shapes are too long")
    return JobResult(json.loads(text), {})


def warm_up() -> None:
    """Two shapes that are no boxes, and a third that divides them."""
    halves = [[0, 0, 8, 0, 8, 16, 0, 15]], [[8, 0, 16, 1, 16, 16, 8, 16]]
    drawn = [[[[0, 0, 16, 0, 16, 16, 0, top]]] for top in (10, 16)] + [halves]
    files = [json.dumps([{"segmentation": each} for each in own]).encode() for own in drawn]
    segfuse.fuse_data_sets(files, threads=1)
    segfuse.evaluate_data_set(files[0], files[2])
