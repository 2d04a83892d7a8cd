"""What an output is made from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Protocol, TypedDict, runtime_checkable

from pydantic import Field

from segfuse.core.arrays import Floats, Ints
from segfuse.core.geometry import Geometry
from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import LabelMap
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.fusion.consensus import Consensus
from segfuse.image.picture import Picture
from segfuse.image.scene import Scene
from segfuse.io.layer import Layer
from segfuse.methods.segmentation import Segmentation


class PolygonOptions(TypedDict, total=False):
    """How to draw polygons."""

    simplify: Annotated[
        float,
        Field(0, ge=0, le=10_000),
        "Leave out the polygons' details of less than about this many pixels. No gaps open.",
    ]


@runtime_checkable
class Windowed(Protocol):
    """A segmentation that is read in parts, as that of a scene is."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def window(self, rows: slice, columns: slice) -> Ints: ...

    def boundaries_in(self, rows: slice, columns: slice) -> Floats: ...


@dataclass(frozen=True)
class Subject:
    result: Segmentation | Consensus
    image: Picture | Scene | None
    image_name: str
    simplify: float = 0

    @cached_property
    def geometry(self) -> Geometry | None:
        """The result's own, or else the image's."""
        result = self.result
        own = result.label_map.geometry if isinstance(result, Consensus) else result.geometry
        return own or (self.scene.geometry if self.image and self.image.geometry else None)

    @cached_property
    def label_map(self) -> LabelMap:
        return replace(self.result.label_map, geometry=self.geometry)

    @property
    def shape(self) -> tuple[int, ...]:
        if isinstance(self.result, Consensus):
            return self.result.label_map.shape
        return self.result.shape if isinstance(self.result, Windowed) else self.result.labels.shape

    @cached_property
    def layer(self) -> Layer:
        if isinstance(result := self.result, Windowed):
            count = self.segmentation.region_count
            return Layer.of_windows(result.shape, count, result.window, self.geometry)
        return Layer.of(self.plane)

    def boundaries_in(self, rows: slice, columns: slice) -> Floats:
        if isinstance(self.result, Windowed):
            return self.result.boundaries_in(rows, columns)
        return self.segmentation.boundaries[rows, columns]

    @property
    def segmentation(self) -> Segmentation:
        assert isinstance(self.result, Segmentation)
        return self.result

    @property
    def consensus(self) -> Consensus:
        assert isinstance(self.result, Consensus)
        return self.result

    @property
    def plane(self) -> LabelMap:
        if len(self.label_map.shape) > 2:
            raise InputError("this output is for 2-D maps, and the result is a volume")
        return self.label_map

    @property
    def disagreement(self) -> ValueMap:
        return self.consensus._explanation.disagreement

    @property
    def probabilities(self) -> ValueMap:
        if (found := self.consensus._explanation.probabilities) is None:
            raise InputError(
                f"only classes have probabilities, and this consensus is of {self.consensus.kind}"
            )
        if not len(found.values):
            raise InputError("every input abstains everywhere, so there are no classes")
        return found

    @property
    def hierarchy(self) -> Hierarchy:
        if self.segmentation.hierarchy is None:
            raise InputError("this result has no hierarchy to write: use the method hierarchy")
        return self.segmentation.hierarchy

    @cached_property
    def scene(self) -> Scene:
        if self.image is None:
            raise InputError("this output shows the image's colours: pass the image too")
        scene = Scene.of(self.image)
        if scene.shape != self.shape:
            raise InputError(
                f"the image has shape {scene.shape} and the labels {self.shape}: "
                "pass the image that was segmented"
            )
        return scene

    @cached_property
    def picture(self) -> Picture:
        scene, everything = self.scene, slice(None)
        return (
            self.image if isinstance(self.image, Picture) else scene.window(everything, everything)
        )
