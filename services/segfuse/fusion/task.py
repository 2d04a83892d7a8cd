"""What a criterion is given, and the steps with which the criteria of regions all finish."""

from collections.abc import Sequence
from typing import NamedTuple

from segfuse._runtime.progress import Progress
from segfuse._runtime.threads import Threads
from segfuse.core.arrays import Doubles
from segfuse.core.label_map import LabelMap
from segfuse.core.runs import Runs
from segfuse.fusion.criteria import CommonFuseOptions
from segfuse.fusion.ids import with_input_ids
from segfuse.fusion.specks import without_specks


class FusionTask(NamedTuple):
    maps: Sequence[LabelMap]
    """Those with any weight, the most trusted first."""
    weights: Doubles
    threads: Threads
    progress: Progress

    @property
    def runs(self) -> list[Runs]:
        return [each.runs for each in self.maps]

    def finished(self, regions: Runs, options: CommonFuseOptions) -> LabelMap:
        """The consensus with these regions: without specks, and with the maps' ids."""
        if not options["keep_specks"]:
            regions = without_specks(regions, self.runs, self.weights)
        return with_input_ids(regions, self.maps, self.weights)
