"""Pairing masks with their images, and refining one pair."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from segfuse import InputError, Limits, segment
from segfuse.core import split_options
from segfuse.inputs import read_coarse_mask
from segfuse.io import (
    LABEL_SUFFIXES,
    SUFFIXES,
    ReadOptions,
    encode_picture,
    read_picture,
    split_suffix,
)
from segfuse.outputs import Refined, overlay
from segfuse_cli.batch.inputs import find_inputs, is_folder
from segfuse_cli.batch.manifest import OutputPaths, real_path
from segfuse_cli.batch.runner import Product, Task, Work
from segfuse_cli.models import as_settings


def refining_tasks(
    images: Path, masks: Path, output: Path, asked: Mapping[str, Any], limits: Limits
) -> list[Task]:
    """`asked` has the masks' kind, the method with its options, and those for reading."""
    if is_folder(masks):
        if not is_folder(images) or real_path(images) == real_path(masks):
            raise InputError(f"{masks} is a folder of masks: give another one, of their images")
        if real_path(output).is_relative_to(real_path(masks)):
            raise InputError(f"{output} is within {masks}: write the results somewhere else")
    tasks, settings = [], {"version": version("segfuse"), **as_settings(asked)}
    pictures = _by_name(images, SUFFIXES) if is_folder(images) else None
    for name, (mask, *namesakes) in _by_name(masks, LABEL_SUFFIXES).items():
        image, *others = [images] if pictures is None else pictures.get(name, [images])
        fault = None
        if is_folder(image):
            fault = f"{images} has no image named {name}"
        elif namesakes or others:
            fault = f"{[*namesakes, *others][0]} has the same name: keep one"
        paths = OutputPaths(output / name.parent, name.name, "refined")
        make = partial(_refine, image, mask, asked, limits)
        tasks.append(Task(str(mask), [mask, image], paths, settings, make, fault=fault))
    return tasks


def _by_name(path: Path, suffixes: Collection[str]) -> dict[Path, list[Path]]:
    """A file, or those under a folder, by their paths within it less the suffix."""
    found = defaultdict(list)
    for each in find_inputs([path], suffixes):
        if each.fault:
            raise InputError(f"{each.path}: {each.fault}")
        found[each.subfolder / split_suffix(each.path)[0]].append(each.path)
    return dict(found)


def _refine(
    image_path: Path, mask: Path, asked: Mapping[str, Any], limits: Limits, work: Work
) -> Product:
    reading, options = split_options(ReadOptions, asked)
    content = read_coarse_mask(mask, str(mask), options.pop("kind"), limits)
    picture = read_picture(image_path, limits=limits, **reading)
    result = segment(picture, threads=work.threads, progress=work.progress, **options)
    refined = Refined.of(content, result)
    files = {
        refined.name: refined.encode(refined.name),
        "refined.overlay.png": encode_picture(overlay(picture.rgb, refined.labels), picture.valid),
    }
    return Product({"kind": refined.kind}, files)
