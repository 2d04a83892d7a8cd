"""Score a label map: take the inputs, settle what they are, and give the scores that suit."""

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from typing import Any, Unpack

import numpy as np

from segfuse.core.geometry import check_size
from segfuse.core.label_map import LabelMap
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options, parse_options
from segfuse.errors import InputError
from segfuse.io.label_readers import read_labels, read_truths
from segfuse.metrics.options import EvaluateOptions
from segfuse.metrics.scores import Scores

Source = Any


def evaluate(
    labels: Source,
    truths: Source | Iterable[Source],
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
        A map of integer ids. The masked pixels of a masked array are void. A file brings its
        spacing, no-data and class names.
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
    >>> segfuse.evaluate(mask, truth, kind="classes", void=255).iou
    0.5
    """
    checked = parse_options(EvaluateOptions, options)
    maps = _read(_named_sources(labels, truths, names), checked["void"], limits)
    kind = checked["kind"] or "regions"
    reason = "kind says so" if checked["kind"] else "no kind was given"
    spacing = _spacing(checked["spacing"], maps)
    from segfuse.metrics.comparison import Comparison  # here, since it loads Numba

    comparison = Comparison(maps[0], maps[1:])
    fields = comparison.regions()
    if len(spacing) == 2:
        fields |= comparison.boundaries()
    if kind == "instances":
        fields |= comparison.instances(checked["iou_threshold"])
    if kind == "classes":
        tolerance = checked["tolerance"]
        fields |= comparison.classes(spacing, max(spacing) if tolerance is None else tolerance)
    return Scores(kind=kind, reason=reason, void_share=comparison.void_share, **fields)


document_options(evaluate, {"evaluate": EvaluateOptions})


def _named_sources(labels: Any, truths: Any, names: Sequence[str] | None) -> list[tuple[str, Any]]:
    """The map and then each truth, with what to call it."""
    if isinstance(truths, np.ndarray):
        several = truths.ndim == 1 + getattr(labels, "ndim", truths.ndim)
    else:
        several = isinstance(truths, Iterable) and not isinstance(truths, str | bytes)
    sources = [labels, *(truths if several else [truths])]
    if len(sources) == 1:
        raise InputError("there is no ground truth: give at least one label map")
    if names is None:
        numbered = [f"ground truth {number}" for number in range(1, len(sources))]
        roles = ["the label map", *(numbered if numbered[1:] else ["the ground truth"])]
        names = [
            str(source) if isinstance(source, str | PathLike) else role
            for source, role in zip(sources, roles, strict=True)
        ]
    if len(names) != len(sources):
        raise InputError(f"there are {len(names)} names for {len(sources)} maps: give one for each")
    return list(zip(names, sources, strict=True))


def _read(sources: list[tuple[str, Any]], void: int | None, limits: Limits) -> list[LabelMap]:
    maps: list[LabelMap] = []
    for name, source in sources:
        if not isinstance(source, str | bytes | PathLike):
            arrays = [source]
        elif maps:
            arrays = read_truths(source, name=name, limits=limits)
        else:
            arrays = [read_labels(source, name=name, limits=limits)]
        for array in arrays:
            try:
                maps.append(LabelMap.of(array, void))
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            check_size(sources[0][0], maps[0].shape, name, maps[-1].shape)
    return maps


def _spacing(given: Collection[float] | None, maps: Sequence[LabelMap]) -> tuple[float, ...]:
    axes = len(maps[0].shape)
    if given is None:
        return next((each.geometry.spacing for each in maps if each.geometry), (1.0,) * axes)
    if len(given) != axes:
        raise InputError(
            f"spacing={given}: the maps have {axes} axes, so give it as {','.join('zyx'[-axes:])}"
        )
    return tuple(given)
