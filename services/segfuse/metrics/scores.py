"""Every score of one label map. Kernels load only when something is scored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segfuse.core.arrays import Labels
from segfuse.core.geometry import check_size
from segfuse.core.label_map import as_labels
from segfuse.errors import InputError


@dataclass(frozen=True)
class Scores:
    """What `evaluate` returns: how well a label map agrees with its ground truths.

    No score is ever NaN.

    Attributes
    ----------
    pri : float
        Probabilistic Rand index: the share of pixel pairs on which they agree. 1 is best.
    voi : float
        Variation of information, in bits. 0 is best.
    covering : float
        Each true region's best intersection over union, weighted by its area. 1 is best.
    gce : float
        Global consistency error, which forgives any refinement. 0 is best.
    bde : float
        Boundary displacement error, in pixels. 0 is best.
    boundary_precision : float or None
        The share of boundary pixels that match some truth's. None if the map has no boundary.
    boundary_recall : float or None
        The share of the truths' boundary pixels that are matched. None if they have none.
    boundary_f : float or None
        The harmonic mean of the two. None if there is no boundary on either side.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> scores = segfuse.evaluate(np.zeros((2, 2), int), np.array([[1, 2], [1, 2]]))
    >>> scores.voi, scores.boundary_precision, scores.boundary_recall
    (1.0, None, 0.0)
    """

    pri: float
    voi: float
    covering: float
    gce: float
    bde: float
    boundary_precision: float | None
    boundary_recall: float | None
    boundary_f: float | None


def evaluate(labels: NDArray[Any], truths: NDArray[Any] | Iterable[NDArray[Any]]) -> Scores:
    """Score a label map as the Berkeley benchmark does [1]_ [2]_.

    Only which pixels share an id matters, and 0 is an id like any other.

    Parameters
    ----------
    labels : (H, W) ndarray
        A map of integer ids.
    truths : (H, W) ndarray, or iterable of them
        One map of the same size, or one for each annotator.

    Returns
    -------
    Scores
        The region scores and the boundary scores, over all annotators.

    Raises
    ------
    InputError
        If an array is no label map, or their sizes differ.

    References
    ----------
    .. [1] P. Arbelaez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
           image segmentation", IEEE TPAMI 33(5), 2011.
    .. [2] D. Martin, C. Fowlkes and J. Malik, "Learning to detect natural image boundaries using
           local brightness, color, and texture cues", IEEE TPAMI 26(5), 2004.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> labels = np.array([[1, 1, 2, 2]])
    >>> segfuse.evaluate(labels, [labels + 5, np.ones_like(labels)]).covering
    0.75
    """
    from segfuse.metrics.truths import Truths

    labels, maps = check(labels, truths)
    return Truths(maps).scores(labels)


def check(labels: Any, truths: Any) -> tuple[Labels, list[Labels]]:
    """The map and its truths as integer arrays; an `InputError` if they cannot be compared."""
    several = truths.ndim == 3 if isinstance(truths, np.ndarray) else isinstance(truths, Iterable)
    given: list[Any] = list(truths) if several else [truths]
    if not given:
        raise InputError("there is no ground truth: give at least one label map")
    labels, maps = _as_labels("the label map", labels), []
    for number, truth in enumerate(given, 1):
        name = "the ground truth" if len(given) == 1 else f"ground truth {number}"
        maps.append(_as_labels(name, truth))
        check_size("the label map", labels.shape, name, maps[-1].shape)
    return labels, maps


def _as_labels(name: str, array: Labels) -> Labels:
    try:
        return as_labels(array)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
