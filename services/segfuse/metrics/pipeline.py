"""Score a label map: take the inputs, settle what they are, and give the scores that suit."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from typing import Any, Unpack

import numpy as np

from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.masks import Mask
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError
from segfuse.inputs import Gathered, Map, gather
from segfuse.metrics.options import EvaluateOptions
from segfuse.metrics.scores import Scores

FEW_IDS = 12
SEVERAL_OBJECTS = 4


def evaluate(
    labels: Map,
    truths: Map | Iterable[Map],
    *,
    names: Sequence[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[EvaluateOptions],
) -> Scores:
    """Score a label map against ground truth.

    Every map gets the region scores and, in 2-D, the boundary scores of the Berkeley benchmark
    [1]_ [2]_. Masks and class maps also get Dice, IoU and surface distances [3]_, and instances
    panoptic quality [4]_.

    Parameters
    ----------
    labels : (H, W) or (D, H, W) ndarray, or path-like
        A map of ids, or any other map that `fuse` takes. The masked pixels of a masked array are
        void. A file brings its spacing, no-data and class names.
    truths : one such map, or iterable of them
        One map on the same grid, or one for each annotator. A .mat file brings all its truths.
    names : sequence of str, optional
        What to call the map and then each truth in messages.
    limits : Limits, optional
        The largest file to read.
    **options
        Under Other Parameters.

    Returns
    -------
    Scores
        Over all annotators.

    Other Parameters
    ----------------
    {options}

    Raises
    ------
    InputError
        If an input is no label map, their grids differ, every pixel is void, or an option is wrong.
    LimitError
        If a file is past `limits`, or there are too many classes.

    References
    ----------
    .. [1] P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
           image segmentation", IEEE TPAMI 33(5), 2011.
    .. [2] D. Martin, C. Fowlkes and J. Malik, "Learning to detect natural image boundaries using
           local brightness, color, and texture cues", IEEE TPAMI 26(5), 2004.
    .. [3] S. Nikolov et al., "Clinically applicable segmentation of head and neck anatomy for
           radiotherapy", Journal of Medical Internet Research 23(7), 2021.
    .. [4] A. Kirillov, K. He, R. Girshick, C. Rother and P. Dollar, "Panoptic segmentation",
           CVPR 2019.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> labels = np.array([[1, 1, 2, 2]])
    >>> segfuse.evaluate(labels, [labels + 5, np.ones_like(labels)]).covering
    0.75
    >>> mask, truth = np.array([[0, 1, 1, 1]]), np.array([[0, 0, 1, 255]])
    >>> scores = segfuse.evaluate(mask, truth, void=255)
    >>> scores.kind, scores.iou
    ('classes', 0.5)
    """
    checked = parse_options(EvaluateOptions, options)
    kind, tolerance = checked["kind"], checked["tolerance"]
    sources = [labels, *_separate_truths(truths, labels, kind)]
    names = _names_of(sources) if names is None else names
    gathered = gather(
        sources, names, kind=kind, void=checked["void"], limits=limits, classes_in_doubt=True
    )
    if gathered.names[0] != names[0]:  # those of one file are numbered
        raise InputError(f"{names[0]} holds several label maps: pick one with the option page")
    result, *true = gathered.maps
    spacing = _spacing(checked["spacing"], result)
    from segfuse.metrics.comparison import Comparison  # here, since it loads Numba

    comparison = Comparison(result, true)
    fields = comparison.regions()
    if len(result.shape) == 2:
        fields |= comparison.boundaries()
    if gathered.kind == "instances" or (kind is None and _may_be_instances(gathered)):
        fields |= comparison.instances(checked["iou_threshold"])
    if result.has_class_ids or (kind is None and _may_be_classes(gathered)):
        fields |= comparison.classes(spacing, max(spacing) if tolerance is None else tolerance)
    return Scores(
        kind=gathered.kind, reason=gathered.reason, void_share=comparison.void_share, **fields
    )


document_options(evaluate, {"evaluate": EvaluateOptions})


def _separate_truths(truths: Any, labels: Map, kind: Kind | None) -> list[Map]:
    """An array with one axis more than the map holds several, unless it is a stack of masks."""
    if isinstance(truths, np.ndarray):
        is_stack = truths.dtype == bool and kind == "instances"
        several = truths.ndim == 1 + getattr(labels, "ndim", truths.ndim) and not is_stack
    elif isinstance(truths, Sequence) and truths and isinstance(truths[0], Mask):
        several = False
    else:
        several = isinstance(truths, Iterable) and not isinstance(truths, str | bytes)
    if separate := list(truths) if several else [truths]:
        return separate
    raise InputError("there is no ground truth: give at least one label map")


def _names_of(sources: Sequence[Map]) -> list[str]:
    """Each one's path, or else its role."""
    numbered = [f"ground truth {number}" for number in range(1, len(sources))]
    roles = ["the label map", *(numbered if len(numbered) > 1 else ["the ground truth"])]
    return [
        str(source) if isinstance(source, str | PathLike) else role
        for source, role in zip(sources, roles, strict=True)
    ]


def _spacing(given: Collection[float] | None, label_map: LabelMap) -> tuple[float, ...]:
    axes = len(label_map.shape)
    if given is None:
        return label_map.geometry.spacing if label_map.geometry else (1.0,) * axes
    if len(given) != axes:
        raise InputError(
            f"spacing={given}: the maps have {axes} axes, so give it as {','.join('zyx'[-axes:])}"
        )
    return tuple(given)


def _may_be_classes(gathered: Gathered) -> bool:
    """Whether all share most of a few ids. Swapped classes look just like renumbered regions."""
    ids = np.concat([each.ids[each.present] for each in gathered.maps])
    holders = np.unique(ids, return_counts=True)[1]
    return holders.size <= FEW_IDS and bool(np.mean(holders == len(gathered.maps)) > 0.5)


def _may_be_instances(gathered: Gathered) -> bool:
    """Whether the classes count up from 0. Objects that are numbered alike look just like them."""
    ids = np.unique(np.concat([each.ids[each.present] for each in gathered.maps]))
    is_counted = np.array_equal(ids, np.arange(ids.size))
    return gathered.kind == "classes" and is_counted and ids[-1] >= SEVERAL_OBJECTS
