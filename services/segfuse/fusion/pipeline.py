"""Fuse label maps: weigh them, find their consensus, and keep what explains it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Unpack

from segfuse._runtime.progress import Progress, ignore_progress, staged
from segfuse._runtime.threads import Threads
from segfuse.core.label_map import LabelMap
from segfuse.core.limits import DEFAULT_LIMITS, Limits
from segfuse.core.options import document_options
from segfuse.fusion.consensus import Consensus
from segfuse.fusion.criteria import (
    CRITERIA,
    CRITERION_OPTIONS,
    DEFAULT_CRITERION,
    CriterionName,
    FuseOptions,
    parse_criterion_options,
)
from segfuse.fusion.inputs import Map, checked_maps, checked_weights, name_of, shared_meaning

STAGES = {"reading": 0.3, "weighing": 0.1, "fusion": 0.6}


def fuse(
    maps: Iterable[Map] | Map,
    criterion: CriterionName = DEFAULT_CRITERION,
    *,
    names: Sequence[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[FuseOptions],
) -> Consensus:
    """Fuse several segmentations of one image into one.

    Parameters
    ----------
    maps : iterable of (H, W) ndarray
        Two or more label maps with any ids. They are never changed, and a generator's are never
        in memory together. A stack of overlapping masks, as an (N, H, W) boolean array or from
        `read_masks`, is made into one partition: it may be one of the maps, or stand alone.
    criterion : {"voi", "fmeasure", "nmf", "vote"}, default "voi"
        What the consensus optimises: the mean variation of information from the maps [1]_, the
        mean F-measure of its boundaries [2]_, or the fit to the maps' co-association [3]_.
        "vote" gives each pixel its heaviest class, for maps whose ids mean the same everywhere.
    names : sequence of str, optional
        What to call the maps in messages and in the report.
    limits : Limits, optional
        Bounds the total area of a stack of masks.
    threads : int, optional
        How many threads "fmeasure" uses; by default one per core. The result is the same.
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
        If a map is no label map, their sizes differ, or the criterion or an option is wrong.
    LimitError
        If a stack of masks is past `limits`, or "nmf" would have too many clusters.

    References
    ----------
    .. [1] M. Meila, "Comparing clusterings: an information based distance", Journal of
           Multivariate Analysis 98(5), 2007.
    .. [2] C. Helou and M. Mignotte, "A precision-recall criterion based consensus model for
           fusing multiple segmentations".
    .. [3] Ghosh, Pfeiffer and Mulligan, on the consensus of segmentations by non-negative matrix
           factorisation, WACV 2009.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> maps = np.array([[[0, 0, 7, 7]], [[0, 0, 7, 255]], [[0, 0, 0, 2]]])
    >>> segfuse.fuse(maps, void=255).labels
    array([[0, 0, 7, 7]])
    """
    checked = parse_criterion_options(criterion, options)
    # Imported here, since they load Numba.
    from segfuse.fusion.explanation import ComputedExplanation
    from segfuse.fusion.stacks import flatten
    from segfuse.fusion.task import FusionTask
    from segfuse.fusion.weights import Reliability

    progress = staged(progress or ignore_progress, STAGES)
    progress("reading", 0.0)
    inputs, void, kind = [], checked["void"], CRITERIA[criterion].kind
    for each in checked_maps(maps, names, limits):
        label_map = flatten(each, void) if isinstance(each, Sequence) else LabelMap.of(each, void)
        inputs.append(replace(label_map, kind=kind or label_map.kind))
        progress("reading", 1 - 1 / len(inputs))  # a generator does not say how many will come
    named = tuple(name_of(index, names) for index in range(len(inputs)))
    meaning = shared_meaning(inputs, named)

    progress("weighing", 0.0)
    given = checked_weights(checked["weights"], len(inputs))
    by_id = all(each.has_class_ids for each in inputs)
    reliability = Reliability.of(inputs, given, by_id)
    # A partition that differs is often just coarser or finer, so only class maps are graded.
    weights = reliability.weights(given, graded=by_id)
    order = reliability.best_first(weights)
    progress("fusion", 0.0)
    with Threads(threads) as pool:
        task = FusionTask([inputs[index] for index in order], weights[order], pool, progress)
        fused = resolve_name(CRITERIA[criterion].fuse)(task, checked)
    fused = replace(fused, **meaning)
    explanation = ComputedExplanation(fused, inputs, weights)
    return Consensus(fused.decode(), criterion, named, weights, reliability.outliers, explanation)


document_options(fuse, CRITERION_OPTIONS)
