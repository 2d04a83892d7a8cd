"""What a segmentation method says of itself, and what it does. None of it needs a kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol, TypedDict

from pydantic import Field

from segfuse._runtime.progress import Progress, staged
from segfuse._runtime.threads import Threads
from segfuse.methods.segmentation import Member, Segmentation

WORKING_SIZE = (
    "Longest side, in pixels, at which a larger image is analysed. More finds finer detail."
)
Seed = Annotated[
    int,
    Field(0, ge=0, lt=2**32),
    "Seed of the random choices. The same input, options and seed give the same labels.",
]
MinRegion = Annotated[
    int,
    Field(250, ge=0, le=1_000_000),
    "Regions of up to this many working pixels, and at most 5% of the image, are absorbed.",
]


class CommonOptions(TypedDict, total=False):
    """What every segmentation method takes."""

    working_size: Annotated[int, Field(320, ge=16, le=2048), WORKING_SIZE]
    seed: Seed


class Cost(NamedTuple):
    """What a run takes at its working size. Work counts in photos at the default options."""

    parallel_work: float
    """Generating the ensemble, where that is enough to be worth sharing among processes."""
    serial_work: float
    ensemble_bytes: float
    """Compressed, if the image is noise."""
    result_bytes: float = 0
    """Likewise, of what its result holds besides one label map."""


class Run(Protocol):
    """One method at work on one picture."""

    @property
    def parts(self) -> tuple[str, ...]:
        """Names of the ensemble's independent parts, in the order of their members."""

    def generate(self, part: str) -> tuple[Member, ...]:
        """One part's members: the same in any process, thread or order."""

    def fuse(
        self, members: tuple[Member, ...], threads: Threads, progress: Progress
    ) -> Segmentation:
        """The result from all parts' members. Reports each of its stages from 0 to 1."""


@dataclass(frozen=True)
class Method:
    options: Any
    """The `TypedDict` that declares them. Its docstring describes the method."""

    fusion_only: frozenset[str]
    """The options that leave the ensemble as it is, so that a stored one can be fused again."""

    run: str
    """Where its `Run` class is, which takes a picture and the options."""

    stages: Mapping[str, float]
    """In order, each with its share of the time. The first is `ensemble`."""

    cost: Callable[[int, int, Any], Cost]
    """From an image's height and width, and the options."""

    makes_hierarchy: bool = False

    requires: tuple[str, ...] = ()
    """The modules that it needs beyond the base install, from the extra of its own name."""

    require_cuda: str | None = None
    """If it can use a GPU: where the function is that raises unless there is one for it. Its `Run`
    then takes the device as well."""

    def in_stages(self, progress: Progress) -> Progress:
        """The callback for a run of this method, from one for the whole."""
        return staged(progress, self.stages)


def capped_min_region(min_region: int, shape: tuple[int, ...]) -> int:
    """What `MinRegion` comes to on a working image of this shape."""
    return min(min_region, shape[0] * shape[1] // 20)


def working_pixels(height: int, width: int, working_size: float) -> float:
    return height * width * min(1, working_size / max(height, width)) ** 2


def ensemble_cost(pixels: float, min_region: int) -> Cost:
    """Of a method that spends its time on clustering so many working pixels."""
    pixels *= 2 if min_region < 100 else 1
    return Cost(pixels / (320 * 240), 0, 8 * pixels)
