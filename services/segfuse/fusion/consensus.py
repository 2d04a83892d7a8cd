"""What `segfuse.fuse` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from segfuse.core.arrays import Bools, Doubles, Floats, Labels, Longs
from segfuse.core.label_map import Kind, LabelMap
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.fusion.review import Dispute, Review, decided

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
    box : tuple of int
        x, y, width and height; in a volume x, y, z, width, height and depth.
    dispute : float
        From 0 to 1: one less the weighted mean of `ious`, over the inputs that vote here.
    matches : tuple of int or None
        For each input, the id that overlaps it best; None where the input abstains.
    ious : tuple of float
        The intersection over union with each match; for classes, with each input's same class.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> whole, split = np.array([[0, 0, 7, 7, 7]]), np.array([[0, 0, 2, 2, 3]])
    >>> segfuse.fuse([whole, whole, split], kind="instances").regions[0]
    FusedRegion(label=7, area=3, box=(2, 0, 3, 1), dispute=0.1111, matches=(7, 7, 2), ious=(1.0,...
    """

    label: int
    area: int
    box: tuple[int, ...]
    dispute: float
    matches: tuple[int | None, ...]
    ious: tuple[float, ...]


class Explanation(Protocol):
    """Where a consensus gets its attributes of the same names: from the maps, or from storage."""

    @property
    def fused(self) -> LabelMap: ...

    @property
    def disagreement(self) -> ValueMap: ...

    @property
    def probabilities(self) -> ValueMap | None: ...

    @property
    def report(self) -> dict[str, Any] | None:
        """If it has been written already."""

    @property
    def review(self) -> Review: ...

    def disputes(self) -> tuple[Dispute, ...]: ...

    def agreement(self) -> Doubles: ...

    def pairwise(self) -> Doubles: ...

    def estimated_pairwise(self) -> Doubles | None:
        """For the report, where the exact table would take most of its time."""

    def regions(self) -> tuple[FusedRegion, ...]: ...


@dataclass(frozen=True, eq=False)
class Consensus:
    """What `fuse` returns: the fused label map, and how each input stands to it.

    Agreement runs from 0 to 1. It is Cohen's kappa [1]_ for classes, and else normalised mutual
    information; NaN for two maps that never vote on the same pixel. The attributes from `labels`
    on are worked out when they are first read.

    Attributes
    ----------
    kind : {"classes", "instances", "regions", "probabilities"}
        What the inputs were taken for. Binary masks are classes.
    reason : str
        Why.
    criterion : str
        The one that fused the maps.
    names : tuple of str
        What the inputs are called in the report.
    weights : (N,) ndarray of float64
        Each input's weight in the fusion. Their mean is 1.
    outliers : (N,) ndarray of bool
        The inputs that got no weight, because they are unlike the majority.
    classes : (C,) ndarray of int64, or None
        For classes and probabilities: the ids, in rising order.
    sensitivity, specificity : (N,) ndarray of float64, or None
        From "staple": the shares of the objects' pixels, and of the background's, that each input
        labels rightly.
    labels : (H, W) or (D, H, W) ndarray of int
        The consensus, with the inputs' ids wherever they agree on one.
    probabilities : (C, H, W) or (C, D, H, W) ndarray of float32, or None
        That of each of `classes`: its share of the votes, its mean probability, or STAPLE's.
    agreement : (N,) ndarray of float64
        Each input's agreement with the consensus; of just two, with the other.
    pairwise : (N, N) ndarray of float64
        The agreement of each two inputs.
    disagreement : ndarray of float32
        For each pixel, the weighted share of the voting inputs that put it in another region.
    regions : tuple of FusedRegion
        Every region, the most disputed first.
    instances : tuple of FusedRegion
        For instances: the regions that are objects, by id.
    disputes : tuple of Dispute
        The places to review, by the weighted number of pixels at stake. At most 1,000.
    decisions : dict of int to int
        For each dispute that `take` has settled, the index of the input whose version was taken.
    report : dict
        All but the arrays of pixels, ready for JSON. From 200 maps on, its `pairwise` may be an
        estimate, and it then has `pairwise_is_estimated`.

    References
    ----------
    .. [1] J. Cohen, "A coefficient of agreement for nominal scales", Educational and
           Psychological Measurement 20(1), 1960.

    Examples
    --------
    >>> import numpy as np, segfuse
    >>> small, large = np.array([[0, 0, 0, 1, 1]]), np.array([[0, 0, 1, 1, 1]])
    >>> consensus = segfuse.fuse([small, small, large])
    >>> consensus.kind, consensus.reason, consensus.agreement.round(2)
    ('classes', 'they are binary masks', array([1.  , 1.  , 0.62]))
    >>> consensus.probabilities[1].round(2)
    array([[0.  , 0.  , 0.33, 1.  , 1.  ]], dtype=float32)
    """

    kind: Kind
    reason: str
    criterion: str
    names: tuple[str, ...]
    weights: Doubles
    outliers: Bools
    classes: Longs | None
    sensitivity: Doubles | None
    specificity: Doubles | None
    _explanation: Explanation = field(repr=False)
    decisions: Mapping[int, int] = field(default_factory=dict, kw_only=True)

    @cached_property
    def labels(self) -> Labels:
        """The consensus."""
        return self._decided.decode()

    @property
    def label_map(self) -> LabelMap:
        """`labels`, with what its ids mean."""
        fused = self._decided
        return fused.with_labels(self.labels) if "labels" in vars(self) else fused  # may be edited

    @cached_property
    def probabilities(self) -> Floats | None:
        """That of each of `classes`, at each pixel."""
        return None if (found := self._explanation.probabilities) is None else found.decode()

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
        """The weighted share of the voting inputs that put a pixel in another region."""
        return self._explanation.disagreement.decode()[0]

    @cached_property
    def regions(self) -> tuple[FusedRegion, ...]:
        """Every region, the most disputed first."""
        return self._explanation.regions()

    @property
    def instances(self) -> tuple[FusedRegion, ...]:
        """For instances: the regions that are objects, by id."""
        objects = (each for each in self.regions if each.label and self.kind == "instances")
        return tuple(sorted(objects, key=lambda region: region.label))

    @cached_property
    def disputes(self) -> tuple[Dispute, ...]:
        """The places to review, the weightiest first."""
        return self._explanation.disputes()

    def take(self, number: int, input: int | str) -> Self:
        """The consensus in which one dispute is as an input has it.

        Only the labels change. The figures remain those of the fusion.

        Parameters
        ----------
        number : int
            The dispute's place in `disputes`.
        input : int or str
            One of `names`, or its index.
        """
        if number not in range(len(self.disputes)):
            raise InputError(f"there is no dispute {number}: the {len(self.disputes)} count from 0")
        found = [index for index, name in enumerate(self.names) if input in (index, name)]
        if len(found) != 1:
            raise InputError(
                f"{len(found)} inputs are called {input!r}: give an index under {len(self.names)}"
            )
        taken = replace(self, decisions={**self.decisions, number: found[0]})
        vars(taken)["disputes"] = self.disputes
        return taken

    @cached_property
    def report(self) -> dict[str, Any]:
        """All but the arrays of pixels, ready for JSON."""
        return self._explanation.report or self._written_report()

    @cached_property
    def _decided(self) -> LabelMap:
        fused = self._explanation.fused
        return decided(fused, self._explanation.review, self.decisions) if self.decisions else fused

    def _written_report(self) -> dict[str, Any]:
        fused = self._explanation.fused
        columns = {"name": self.names, "weight": _figures(self.weights)}
        columns |= {"agreement": _figures(self.agreement), "outlier": self.outliers.tolist()}
        if self.sensitivity is not None and self.specificity is not None:
            # A rater's specificity is near 1 wherever the objects are small.
            columns["sensitivity"] = _figures(self.sensitivity, 6)
            columns["specificity"] = _figures(self.specificity, 8)
        classes = [] if self.classes is None else self.classes.tolist()
        estimate = self._explanation.estimated_pairwise()
        return {
            "format": REPORT_FORMAT,
            "kind": self.kind,
            "reason": self.reason,
            "criterion": self.criterion,
            **dict(zip(("width", "height", "depth"), reversed(fused.shape), strict=False)),
            "classes": [{"label": id_, "name": fused.info(id_).name} for id_ in classes],
            "region_count": len(self.regions),
            "disagreement": float(f"{self._explanation.disagreement.mean():.4g}"),
            "inputs": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
            "pairwise": _figures(self.pairwise if estimate is None else estimate),
            **({} if estimate is None else {"pairwise_is_estimated": True}),
            "regions": [vars(region) for region in self.regions],
        }


def _figures(values: Doubles, digits: int = 4) -> Any:
    figures = values.round(digits).astype(object)
    figures[np.isnan(values)] = None
    return figures.tolist()
