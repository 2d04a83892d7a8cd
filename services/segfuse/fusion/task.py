"""What a criterion is given, and what it gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from segfuse._runtime.devices import Device
from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles, Longs
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import Runs
from segfuse.core.value_map import ValueMap


class FusionTask(NamedTuple):
    maps: Sequence[LabelMap]
    """Those with any weight, the most trusted first. They have one kind."""
    weights: Doubles
    threads: Threads
    progress: Progress
    probabilities: Sequence[ValueMap | None] = ()
    """For that kind: each map's own, unless it came as ids."""
    device: Device = "cpu"

    @property
    def runs(self) -> list[Runs]:
        return [each.runs for each in self.maps]


class Verdict(NamedTuple):
    fused: LabelMap
    classes: Longs | None = None
    """Of a consensus of classes: their ids."""
    probabilities: Callable[[], ValueMap] | None = None
    """Works out a channel for each of them."""
    rates: Doubles | None = None
    """`[map, 2]`: the sensitivity and the specificity, where the criterion estimates them."""
