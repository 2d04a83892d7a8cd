"""Segment an image: generate a method's ensemble, then fuse it."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Protocol, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress, ignore_progress
from segfuse._runtime.threads import Threads
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError, ModelError
from segfuse.image.picture import Picture
from segfuse.image.scene import Scene
from segfuse.io.images import ReadOptions, as_picture
from segfuse.io.scenes import open_scene
from segfuse.io.source import Source, is_source
from segfuse.methods.method import Run
from segfuse.methods.model import load_model
from segfuse.methods.segmentation import Member, Origin, Segmentation
from segfuse.methods.table import (
    DEFAULT_METHOD,
    METHOD_OPTIONS,
    METHODS,
    MethodName,
    SegmentOptions,
    check_device,
    missing,
    parse_method_options,
)
from segfuse.methods.tiling import SceneOptions, is_tiled
from segfuse.methods.tiling.result import SceneSegmentation

ADDED = "added"  # the part that keeps the members which a run makes while it fuses


class Parts(Protocol):
    """Where a run keeps each part of its ensemble, so that another run can reuse it."""

    def get(self, part: str, /) -> tuple[Member, ...] | None: ...

    def __setitem__(self, part: str, members: tuple[Member, ...], /) -> None: ...


Checkpoint = dict[str, Any] | str | PathLike[str]


@overload
def segment(  # type: ignore[overload-overlap]  # without a working size, this one is meant
    image: NDArray[Any] | Source | Picture,
    method: MethodName = ...,
    *,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress | None = None,
    checkpoint: dict[str, Any] | None = None,
    page: int | None = None,
    bands: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[SegmentOptions],
) -> Segmentation: ...


@overload
def segment(
    image: NDArray[Any] | Source | Picture | Scene,
    method: Literal["hierarchy"] = ...,
    *,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress | None = None,
    checkpoint: Checkpoint | None = None,
    page: int | None = None,
    bands: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[SceneOptions],
) -> SceneSegmentation: ...


def segment(  # type: ignore[misc]  # its options are those that help() lists
    image: Any,
    method: MethodName = DEFAULT_METHOD,
    *,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress | None = None,
    checkpoint: Checkpoint | None = None,
    page: int | None = None,
    bands: Sequence[int] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[SegmentOptions],
) -> Segmentation:
    """Divide an image into regions.

    Parameters
    ----------
    image : ndarray, path-like or bytes
        Grey, RGB or RGBA, or five or more bands, with the channels last and in any real dtype. It
        is never changed. Of a file, the result keeps the name, the place on the map and the
        bands, so that `save` needs no image.
    method : {"hierarchy", "deep", "fmbfm", "nmf", "fastcon"}, default "hierarchy"
        "hierarchy" finds edges with a small network, and merges the basins between them by a
        learned model, into regions at every level of detail [1]_. "deep" adds the features of
        DINOv2 [2]_. The others have no trained weights, and fuse k-means maps: "fmbfm" by the
        F-measure [3]_, "nmf" and "fastcon" by matrix factorisation [4]_.
    threads : int, optional
        How many threads to use; by default one per core. The result does not depend on it.
    device : {"cpu", "cuda"}, default "cpu"
        "cuda" gives an NVIDIA GPU the k-means and the F-measure fusion of "fmbfm", whose labels
        stay the same, or the backbone of "deep", where rounding may move a boundary.
    progress : callable, optional
        Called on this thread with the stage and the share that is done. May raise to cancel.
    checkpoint : dict or path-like, optional
        Receives the ensemble, part by part. A later run reuses what it holds for the same image
        and ensemble options. A scene's receives its tiles, and may be a folder.
    page, bands, limits : optional
        For a file: see `read_image`.
    **options
        Those of the method, under Other Parameters. `working_size="full"` makes "hierarchy"
        analyse every pixel of a scene, in tiles of `tile_size`. A TIFF or .npy file is then read
        by windows.

    Returns
    -------
    Segmentation
        The `labels` at the image's size, their boundary strength, and the ensemble. Of a scene, a
        `SceneSegmentation`, which also gives them window by window.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If the array is no image, or the method or an option is wrong.
    ModelError
        If "deep" lacks its packages or its pretrained model, or the device cannot be used.

    References
    ----------
    .. [1] P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
           image segmentation", IEEE TPAMI 33(5), 2011.
    .. [2] M. Oquab et al., "DINOv2: learning robust visual features without supervision", 2023.
    .. [3] C. Helou and M. Mignotte, "A precision-recall criterion based consensus model for
           fusing multiple segmentations".
    .. [4] Ghosh, Pfeiffer and Mulligan, on the consensus of segmentations by non-negative matrix
           factorisation, WACV 2009.

    Examples
    --------
    >>> import segfuse
    >>> result = segfuse.segment(segfuse.read_image("examples/coffee.jpg"), regions=12)
    >>> result.labels.shape, result.region_count
    ((321, 481), 12)
    """
    if is_tiled(options) and method == "hierarchy":
        tiled = parse_options(SceneOptions, options)
        check_device(method, device)
        with _as_scene(image, limits, page=page, bands=bands) as (scene, origin):
            run = resolve_name("segfuse.methods.tiling.run:segment_scene")
            found: Segmentation = run(scene, origin, tiled, checkpoint, threads, progress)
        return found
    if isinstance(checkpoint, str | PathLike):
        raise InputError("only a scene keeps its checkpoint in a folder: pass a dict")
    checked = parse_method_options(method, options)
    picture = as_picture(image, limits, page=page, bands=bands)
    if METHODS[method].makes_hierarchy and not (is_source(image) or picture.name):
        picture = deepcopy(picture)  # the result keeps it, and the caller may reuse the array
    progress = METHODS[method].in_stages(progress or ignore_progress)
    parts = {} if checkpoint is None else checkpoint.setdefault(_key(method, picture, checked), {})
    progress("ensemble", 0.0)
    result = complete(start(method, picture, checked, device), parts, threads, progress)
    kept = picture if is_source(image) else None  # an array is the caller's to change
    return replace(result, _origin=Origin(picture.name, picture.geometry, kept))


document_options(segment, METHOD_OPTIONS)


def start(method: str, picture: Picture, options: SegmentOptions, device: Device = "cpu") -> Run:
    """Load a method and set it to work on a picture."""
    if cure := missing(method):
        raise ModelError(cure)
    check_device(method, device)
    run = resolve_name(METHODS[method].run)
    return run(picture, options) if device == "cpu" else run(picture, options, device)


def complete(run: Run, parts: Parts, threads: int | None, progress: Progress) -> Segmentation:
    """Add to `parts` those of the run's ensemble that it lacks, and fuse them all."""
    found = {name: members for name in run.parts if (members := parts.get(name))}
    lacking = [name for name in run.parts if name not in found]
    with Threads(threads) as pool:
        for name, members in zip(lacking, pool.map(run.generate, lacking), strict=True):
            parts[name] = found[name] = members
            progress("ensemble", len(found) / len(run.parts))
        ensemble = tuple(member for name in run.parts for member in found[name])
        result = run.fuse(ensemble, pool, progress)
    if added := tuple(member for member in result.members if member not in ensemble):
        parts[ADDED] = added
    return result


def warm_up() -> None:
    """Compile or load every kernel and table, so that no later run waits. It loads no backbone.

    Examples
    --------
    >>> import segfuse
    >>> segfuse.methods.warm_up()
    """
    picture = Picture(np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8))
    for name in (name for name, method in METHODS.items() if not method.requires):
        run = start(name, picture, parse_method_options(name, {"working_size": 32}))
        result = complete(run, {}, 1, ignore_progress)
        if result.hierarchy:
            result.select(include=(0, 0))
    squares = np.tile(np.pad(np.full((6, 6), 250, np.uint8), 3), (8, 8))
    segment(squares + picture.rgb[..., 0] % 4, threads=1)  # a drawing to be posterised
    result = segment(picture.rgb, views=2, superpixels=9, threads=1)
    result.cut(level=0, min_area=9)
    result.graph(result.refine(result.labels))
    result.refine(result.boundaries)


@contextmanager
def _as_scene(
    image: Any, limits: Limits, **reading: Unpack[ReadOptions]
) -> Iterator[tuple[Scene, Origin]]:
    """The scene, and what its result remembers of it: of a file, how to open it again."""
    if not is_source(image):
        scene = image if isinstance(image, Scene) else Scene.of(as_picture(image, **reading))
        yield scene, Origin(scene.name, scene.geometry)
        return
    with open_scene(image, limits=limits, **reading) as scene:
        source = Path(image).absolute() if isinstance(image, str | PathLike) else image
        again = partial(open_scene, source, limits=limits, look=scene.look, **reading)
        yield scene, Origin(scene.name, scene.geometry, reopen=again)


def _key(method: str, picture: Picture, options: SegmentOptions) -> str:
    """A digest of all that decides an ensemble."""
    deciding = [each for each in options.items() if each[0] not in METHODS[method].fusion_only]
    if "model" in options:  # its file may have been fitted anew
        deciding.append(("digest", load_model(options["model"]).digest))
    digest = hashlib.sha256(f"{method} {picture.rgb.shape} {deciding}".encode())
    digest.update(picture.rgb.data)
    digest.update(b"" if picture.valid is None else picture.valid.data)
    return digest.hexdigest()
