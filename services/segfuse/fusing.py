"""`segfuse.fuse`. It stands above `fusion` and `methods`, since a picture may have a say."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from numpy.typing import NDArray

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress, ignore_progress, staged
from segfuse._runtime.threads import Threads
from segfuse.core.geometry import check_size
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options
from segfuse.errors import InputError
from segfuse.fusion.consensus import Consensus
from segfuse.fusion.criteria import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    CriterionName,
    FuseOptions,
    check_criterion_device,
    parse_criterion_options,
)
from segfuse.image.picture import Picture
from segfuse.inputs import Map, gather, separate_maps
from segfuse.io import Source, as_picture
from segfuse.methods import Segmentation, segment
from segfuse.methods.model import DEFAULT_MODEL, ModelSource

STAGES = {"reading": 0.3, "weighing": 0.1, "fusion": 0.6}


def fuse(
    maps: Iterable[Map] | Map,
    criterion: CriterionName = DEFAULT_CRITERION,
    *,
    image: NDArray[Any] | Source | Picture | Segmentation | None = None,
    model: ModelSource | None = None,
    names: Sequence[str] | None = None,
    image_id: int | str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
    device: Device = "cpu",
    progress: Progress | None = None,
    **options: Unpack[FuseOptions],
) -> Consensus:
    """Fuse several segmentations of one image or volume into one.

    Binary masks, class maps, instances, regions and probabilities are told apart, and the result's
    `kind` and `reason` say what they were taken for. The order of the maps changes nothing.

    Parameters
    ----------
    maps : iterable of ndarray or path-like
        Two or more (H, W) maps or (D, H, W) volumes, of any ids or of probabilities. They are never
        changed, and a generator's ids are never in memory together. A file brings its palette,
        class names, no-data and geometry. A stack of overlapping masks, as (N, H, W) booleans or
        from `read_masks`, is made into one map: it may be one of the maps, or stand alone.
    criterion : {"auto", "vote", "staple", "voi", "fmeasure", "nmf"}, default "auto"
        What makes the consensus: a weighted vote, STAPLE's estimate [1]_, the least mean variation
        of information [2]_, the best mean F-measure of the boundaries [3]_, or the fit to the maps'
        co-association [4]_. "auto" is "voi" for regions, and "vote" for all else.
    image : ndarray, path-like or Segmentation, optional
        The picture that was labelled, or what `segment` made of it. Its edges settle the pixels
        on which the maps disagree.
    model : str or path-like, optional
        The fitted weights that find the edges of `image`: as for `segment`.
    names : sequence of str, optional
        What to call the maps in messages and in the report; by default their paths.
    image_id : int or str, optional
        The image whose masks to read, from COCO files that cover several.
    limits : Limits, optional
        The largest file to read. It also bounds the total area of a stack of masks.
    threads : int, optional
        For files, "fmeasure", `image` and the report; by default one per core. It changes no label.
    device : {"cpu", "cuda"}, default "cpu"
        With "cuda", "fmeasure" scores its moves on an NVIDIA GPU. It changes no label.
    progress : callable, optional
        Called on this thread with the stage and the share that is done. May raise to cancel.
    **options
        Those of the criterion, under Other Parameters.

    Returns
    -------
    Consensus
        The fused `labels`, each map's weight and agreement, and where the maps disagree.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If a map is no label map, their grids differ, only `kind` can say what they are, or the
        criterion or an option is wrong.
    LimitError
        If an input is past `limits`, or "nmf" or "staple" would have too many classes.
    ModelError
        If the device cannot be used.

    References
    ----------
    .. [1] S. K. Warfield, K. H. Zou and W. M. Wells, "Simultaneous truth and performance level
           estimation (STAPLE)", IEEE Transactions on Medical Imaging 23(7), 2004.
    .. [2] M. Meila, "Comparing clusterings: an information based distance", Journal of
           Multivariate Analysis 98(5), 2007.
    .. [3] C. Helou and M. Mignotte, "A precision-recall criterion based consensus model for
           fusing multiple segmentations".
    .. [4] Ghosh, Pfeiffer and Mulligan, on the consensus of segmentations by non-negative matrix
           factorisation, WACV 2009.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> maps = np.array([[[0, 0, 7, 7]], [[0, 0, 7, 255]], [[0, 0, 0, 2]]])
    >>> consensus = segfuse.fuse(maps, void=255)
    >>> consensus.kind, consensus.labels
    ('classes', array([[0, 0, 7, 2]]))
    """
    checked = parse_criterion_options(criterion, options)
    if model is not None and (image is None or isinstance(image, Segmentation)):
        raise InputError("model is for segmenting image: give the picture too, or leave it out")
    check_criterion_device(criterion, device)
    from segfuse.fusion.pipeline import find_consensus  # here, since it loads Numba

    progress = staged(progress or ignore_progress, STAGES)
    progress("reading", 0.0)
    inputs = gather(
        separate_maps(maps, checked["kind"]),
        names,
        kind=checked["kind"],
        void=checked["void"],
        limits=limits,
        image_id=image_id,
        expected=CRITERIA[criterion].expects,
        threads=Threads(threads).count,
        on_each=lambda count: progress("reading", 1 - 1 / count),  # a generator has no length
    )
    if len(inputs.maps) == 1 and not inputs.has_stacks:
        raise InputError(
            f"{inputs.names[0]} is the only map: give two or more to fuse, or one stack of masks"
        )
    progress("weighing", 0.0)
    settle = None
    if image is not None:
        from segfuse.methods.refinement import disputes

        first = inputs.names[0], inputs.maps[0].shape
        segmented = _segmented(image, model, *first, limits, threads)
        settle = partial(disputes.settle, segmented)
        if segmented.geometry and not inputs.maps[0].geometry:
            placed = [replace(each, geometry=segmented.geometry) for each in inputs.maps]
            inputs = inputs._replace(maps=placed)
    return find_consensus(inputs, criterion, checked, threads, progress, settle, device)


document_options(fuse, CRITERION_OPTIONS)


def _segmented(
    image: NDArray[Any] | Source | Picture | Segmentation,
    model: ModelSource | None,
    name: str,
    shape: tuple[int, ...],
    limits: Limits,
    threads: int | None,
) -> Segmentation:
    if len(shape) > 2:
        raise InputError(f"{name} is a volume, and image is for 2-D maps: leave it out")
    if isinstance(image, Segmentation):
        check_size(name, shape, "the image", image.labels.shape)
        return image
    picture = as_picture(image, limits)
    check_size(name, shape, "the image", picture.rgb.shape[:2])
    return segment(picture, threads=threads, model=DEFAULT_MODEL if model is None else model)
