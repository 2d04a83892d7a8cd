"""What `segfuse.fuse` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from segfuse.core.arrays import Bools, Doubles, Floats, Labels
from segfuse.core.label_map import LabelMap
from segfuse.fusion.criteria import CRITERIA

REPORT_FORMAT = 1


@dataclass(frozen=True)
class FusedRegion:
    """All the pixels of one id in a consensus, and how each input stands to them.

    Attributes
    ----------
    label : int
        The id.
    area : int
        The number of its pixels.
    box : (int, int, int, int)
        x, y, width and height.
    dispute : float
        From 0 to 1: one less the weighted mean of `ious`, over the inputs that vote here.
    matches : tuple of int or None
        For each input, the id that overlaps it best; None where the input abstains.
    ious : tuple of float
        The intersection over union with each match; for `vote`, with each input's same class.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> whole, split = np.array([[0, 0, 7, 7, 7]]), np.array([[0, 0, 2, 2, 3]])
    >>> segfuse.fuse([whole, whole, split]).regions[0]
    FusedRegion(label=7, area=3, box=(2, 0, 3, 1), dispute=0.1111, matches=(7, 7, 2), ious=(1.0,...
    """

    label: int
    area: int
    box: tuple[int, int, int, int]
    dispute: float
    matches: tuple[int | None, ...]
    ious: tuple[float, ...]


class Explanation(Protocol):
    """Where a consensus gets its attributes of the same names."""

    @property
    def fused(self) -> LabelMap: ...

    def agreement(self) -> Doubles: ...

    def pairwise(self) -> Doubles: ...

    def disagreement(self) -> Floats: ...

    def regions(self) -> tuple[FusedRegion, ...]: ...


@dataclass(frozen=True, eq=False)
class Consensus:
    """What `fuse` returns: the fused label map, and how each input stands to it.

    Agreement runs from 0 to 1. It is normalised mutual information, and for `vote` Cohen's kappa
    [1]_; NaN for two maps that never vote on the same pixel. The attributes from `agreement` on
    are worked out when they are first read.

    Attributes
    ----------
    labels : (H, W) ndarray of int
        The consensus, with the inputs' ids wherever they agree on one.
    criterion : str
        The one that fused the maps.
    names : tuple of str
        What the inputs are called in the report.
    weights : (N,) ndarray of float64
        Each input's weight in the fusion. Their mean is 1.
    outliers : (N,) ndarray of bool
        The inputs that got no weight, because they are unlike the majority.
    agreement : (N,) ndarray of float64
        Each input's agreement with the consensus.
    pairwise : (N, N) ndarray of float64
        The agreement of each two inputs.
    disagreement : (H, W) ndarray of float32
        The weighted share of the voting inputs that put a pixel in another region.
    regions : tuple of FusedRegion
        Every region, the most disputed first.
    report : dict
        All but the two images, ready for JSON.

    References
    ----------
    .. [1] J. Cohen, "A coefficient of agreement for nominal scales", Educational and
           Psychological Measurement 20(1), 1960.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> whole, split = np.array([[0, 0, 7, 7, 7]]), np.array([[0, 0, 2, 2, 3]])
    >>> consensus = segfuse.fuse([whole, whole, split])
    >>> consensus.agreement.round(2)
    array([1.  , 1.  , 0.78])
    >>> consensus.disagreement.round(2)
    array([[0.  , 0.  , 0.  , 0.  , 0.33]], dtype=float32)
    """

    labels: Labels
    criterion: str
    names: tuple[str, ...]
    weights: Doubles
    outliers: Bools
    _explanation: Explanation = field(repr=False)

    @classmethod
    def from_report(
        cls,
        labels: Labels,
        disagreement: Floats,
        report: Mapping[str, Any],
        options: Mapping[str, Any],
        **more: Any,
    ) -> Self:
        """The consensus that another process found. Its figures have the report's four decimals."""
        names, weights, outliers = zip(
            *((each["name"], each["weight"], each["outlier"]) for each in report["inputs"]),
            strict=True,
        )
        explanation = _ReportedExplanation(labels, disagreement, report, options)
        figures = report["criterion"], names, np.array(weights), np.array(outliers)
        return cls(labels, *figures, explanation, **more)

    @property
    def label_map(self) -> LabelMap:
        """`labels`, with what its ids mean."""
        return self._explanation.fused.with_labels(self.labels)

    @cached_property
    def agreement(self) -> Doubles:
        """Each input's agreement with the consensus."""
        return self._explanation.agreement()

    @cached_property
    def pairwise(self) -> Doubles:
        """`[a, b]`: the agreement of two inputs."""
        return self._explanation.pairwise()

    @cached_property
    def disagreement(self) -> Floats:
        """(H, W): the weighted share of the voting inputs that put a pixel in another region."""
        return self._explanation.disagreement()

    @cached_property
    def regions(self) -> tuple[FusedRegion, ...]:
        """Every region, the most disputed first."""
        return self._explanation.regions()

    @cached_property
    def report(self) -> dict[str, Any]:
        """All but the two images, ready for JSON."""
        inputs = zip(self.names, self.weights, self.agreement, self.outliers.tolist(), strict=True)
        return {
            "format": REPORT_FORMAT,
            "criterion": self.criterion,
            "width": self.labels.shape[1],
            "height": self.labels.shape[0],
            "region_count": len(self.regions),
            "disagreement": _figure(self.disagreement.mean(dtype=np.float64)),
            "inputs": [
                {"name": name, "weight": _figure(weight), "agreement": _figure(a), "outlier": out}
                for name, weight, a, out in inputs
            ],
            "pairwise": [list(map(_figure, row)) for row in self.pairwise.tolist()],
            "regions": [vars(region) for region in self.regions],
        }


def reported_label_map(labels: Labels, options: Mapping[str, Any]) -> LabelMap:
    """The stored labels of a fusion with a `criterion` and a `void` among these options."""
    kind = CRITERIA[options["criterion"]].kind or "regions"
    return replace(LabelMap.of(labels, options["void"]), kind=kind)


@dataclass(frozen=True, eq=False)
class _ReportedExplanation:
    labels: Labels
    shares: Floats
    report: Mapping[str, Any]
    options: Mapping[str, Any]

    @cached_property
    def fused(self) -> LabelMap:
        return reported_label_map(self.labels, self.options)

    def agreement(self) -> Doubles:
        return np.array([each["agreement"] for each in self.report["inputs"]], float)

    def pairwise(self) -> Doubles:
        return np.array(self.report["pairwise"], float)

    def disagreement(self) -> Floats:
        return self.shares

    def regions(self) -> tuple[FusedRegion, ...]:
        return tuple(
            FusedRegion(*(_frozen(region[each.name]) for each in fields(FusedRegion)))
            for region in self.report["regions"]
        )


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _figure(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
