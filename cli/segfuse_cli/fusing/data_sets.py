"""Fusing annotated data sets: on all cores, and so that a stopped run can go on."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segfuse import DataSetConsensus, InputError, Limits
from segfuse.core import available_cores
from segfuse.data_sets import (
    Chunk,
    DataSetOptions,
    FusedImage,
    Plan,
    decode_images,
    each_data_set,
    encode_images,
    fuse_chunk,
    packing,
    survey_chunk,
)
from segfuse.io import Format, write_atomically
from segfuse_cli import console
from segfuse_cli.batch.inputs import is_folder
from segfuse_cli.batch.manifest import Manifest, OutputPaths, real_path, sha256_of
from segfuse_cli.batch.processes import in_processes, without_collector

WARM_UP_IMAGES = 3
RATER_COLUMNS = "rater", "images", "objects", "reliability", "iou", "size", "missed", "extra"
SHOWN_RATERS, SHOWN_IMAGES = 20, 3


@without_collector()
def run(
    inputs: Sequence[Path],
    output: Path,
    options: DataSetOptions,
    limits: Limits,
    threads: int | None,
    force: bool,
    as_json: bool,
) -> int:
    """Returns the exit status."""
    paths = OutputPaths(output, "", "data-sets")
    with console.usage_errors():
        for folder in filter(is_folder, inputs):
            if real_path(output).is_relative_to(real_path(folder)):
                raise InputError(f"{output} is within {folder}: write the results somewhere else")

    with console.input_errors(), console.engine_notices():
        read = [each_data_set([path], limits) for path in inputs]
        plan = Plan.of([each for own in read for each in own], options)
        asked = {"version": version("segfuse"), "raters": plan.rules.weights, **options}
        settings = json.loads(json.dumps(asked))
        sha256 = " ".join(map(_digest, inputs, (own[0].format for own in read)))
        manifest = paths.manifest()
        is_done = not force and (manifest.sha256, manifest.settings) == (sha256, settings)
        is_done = is_done and all(paths.is_as_written(each, manifest) for each in manifest.outputs)
        if not (is_done and manifest.summary):
            key = hashlib.sha256(json.dumps([sha256, settings]).encode()).hexdigest()
            drafts = paths.manifest_file.with_name("chunks")
            if force:
                shutil.rmtree(drafts, ignore_errors=True)
            consensus = _fused(plan, drafts / key, threads or available_cores())
            fresh = Manifest(sha256=sha256, settings=settings, digests=manifest.digests)
            manifest = _write(consensus, paths, fresh, inputs, force)
            shutil.rmtree(drafts, ignore_errors=True)
            is_done = False

    summary = manifest.summary or {}
    files = [str(paths.file(name)) for name in manifest.outputs]
    console.warn_of_gaps(summary["skipped"], summary["errors"])
    if as_json:
        console.dump(json.dumps([summary | {"outputs": files}], indent=2))
    else:
        _show(summary, files, is_done)
    return int(bool(summary["errors"]))


def _fused(plan: Plan, drafts: Path, cores: int) -> DataSetConsensus:
    """Each chunk's result is stored in `drafts` as it comes, and one that is there is taken."""
    plan = plan.surveyed(map(survey_chunk, plan.survey_chunks()))
    chunks = {drafts / f"{number}.json": chunk for number, chunk in enumerate(plan.chunks())}
    pending = {draft: chunk for draft, chunk in chunks.items() if not draft.exists()}
    for chunk in list(pending.values())[:1]:
        fuse_chunk(chunk._replace(images=chunk.images[:WARM_UP_IMAGES]))  # loads the kernels once
    images: dict[str, FusedImage] = {}
    with (
        in_processes(_encoded_fusion, list(pending.values()), min(cores, len(pending))) as answers,
        console.progress_bar("Fusing", len(plan.blank.images)) as advance,
    ):
        for draft in chunks:
            if draft in pending:
                write_atomically(draft, next(answers))
            for image in decode_images(draft.read_bytes()):
                images[image.name] = image
                advance()
    return DataSetConsensus(plan, images)


def _encoded_fusion(chunk: Chunk) -> bytes:
    return encode_images(fuse_chunk(chunk))


def _write(
    consensus: DataSetConsensus,
    paths: OutputPaths,
    manifest: Manifest,
    inputs: Sequence[Path],
    force: bool,
) -> Manifest:
    files, taken = consensus.files(), set(map(real_path, inputs))

    def is_input(name: str) -> bool:
        return any(map(real_path(paths.file(name)).is_relative_to, taken))

    if clash := next(filter(is_input, files), None):
        raise InputError(f"{paths.file(clash)} is among the inputs: write to another folder")
    if not force:
        paths.check_replaceable(files, manifest)
    # An earlier run's file for an image that is now gone, or has failed, would pass for ours.
    earlier = paths.manifest()
    is_same_format = (earlier.summary or {}).get("format") == consensus.summary["format"]
    for name in set(earlier.outputs) - files.keys() if is_same_format else ():
        if paths.is_as_written(name, manifest) and not is_input(name):
            paths.file(name).unlink()
    worst = [row["image"] for row in consensus.ranking if row["disagreement"]][:SHOWN_IMAGES]
    return paths.write(files, manifest, consensus.summary | {"review_first": worst})


def _digest(path: Path, format: Format) -> str:
    """Of all the files that were read."""
    if format in ("yolo", "coco-panoptic"):  # whose names, sizes and PNGs may lie outside the path
        return hashlib.sha256(packing.packed(path)).hexdigest()
    if not is_folder(path):
        return sha256_of(path)
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("*"))):
        if file.suffix.lower() in (".json", ".xml"):
            digest.update(ascii((file.relative_to(path).as_posix(), sha256_of(file))).encode())
    return digest.hexdigest()


def _show(summary: Mapping[str, Any], files: Sequence[str], is_done: bool) -> None:
    raters = summary["raters"]
    images, objects = (console.counted(summary[f"{n}_count"], n) for n in ("image", "object"))
    console.say(
        f"{console.counted(len(raters), 'rater')} -> {console.listed_files(files)} ({images}, "
        f"{objects} kept, {summary['left_out']:,} left out{', done before' if is_done else ''})"
    )
    if len(raters) > SHOWN_RATERS:
        raters = sorted(raters, key=lambda each: each["reliability"])
    rows = ([*map(each.get, RATER_COLUMNS), each["other_class"]] for each in raters[:SHOWN_RATERS])
    console.show_table([[*RATER_COLUMNS, "other class"], *rows])
    if len(raters) > SHOWN_RATERS:
        console.say("Those are the least reliable. All raters are in raters.csv.")
    if alone := summary["single_rater_images"]:
        console.say(
            f"Taken as drawn, since only one rater had them: {console.counted(alone, 'image')}"
        )
    alphas = [summary[f"{each}_alpha"] for each in ("object", "pixel")]
    of_objects, of_pixels = ("-" if each is None else f"{each:.3f}" for each in alphas)
    console.say(f"Krippendorff's alpha: {of_objects} of objects, {of_pixels} of pixels")
    if disputes := [f"{count:,} {kind}" for kind, count in summary["disputes"].items() if count]:
        console.say(f"Disputes: {', '.join(disputes)}")
    if summary["review_first"]:
        console.say(f"Review first: {', '.join(summary['review_first'])} (all in summary.csv)")
