"""Looking into a job's files, to price it, and so that a bad one makes no job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from segfuse import InputError, LimitError, Limits
from segfuse.core import LAYERS, LabelMap, ValueMap, counted_pixels
from segfuse.data_sets import check_annotated, is_picture, packing
from segfuse.inputs import Input, each_input, on_one_grid, shape_of
from segfuse.io import blaming
from segfuse_shared.settings import Settings
from segfuse_shared.sizes import boundary_length

VALUES_PER_RUN = 16  # so many probabilities cost as much as a run of ids


class File(NamedTuple):
    field: str
    name: str
    data: bytes


@dataclass
class Survey:
    """How much there is to some maps."""

    shape: tuple[int, ...] = ()
    runs: list[int] = field(default_factory=list)
    boundaries: list[int] = field(default_factory=list)
    """Both of each map."""
    regions: int = 0
    """Of the map that has most."""
    covered: int = 0
    """By all masks together."""
    may_have_stack: bool = False

    @classmethod
    def of(
        cls, files: Sequence[File], options: Mapping[str, Any], limits: Limits, settings: Settings
    ) -> "Survey":
        """Only one map is in memory at a time."""
        survey = cls()
        sources, names = [file.data for file in files], [file.name for file in files]
        kind, image_id = options.get("kind"), options.get("image_id")

        def with_known_grid() -> Iterator[Input]:
            for each in each_input(sources, names, limits, kind=kind, image_id=image_id):
                is_known = survey._add(each)
                survey._check(len(files), settings)
                yield from [each] * is_known

        for each in on_one_grid(with_known_grid()):
            survey.shape = shape_of(each.content) or survey.shape
        return survey

    def _add(self, each: Input) -> bool:
        """Whether its grid is known. Only a worker tells a stack of booleans from a volume."""
        content, is_known = each.content, True
        self.shape = max(self.shape, shape_of(content), key=counted_pixels)
        if isinstance(content, LabelMap):
            runs, regions = content.runs.labels.size, content.ids.size - 1
            is_known = content.dtype != bool or len(content.shape) == 2
        elif isinstance(content, ValueMap):
            runs, regions = content.values.size // VALUES_PER_RUN, len(content.values)
        else:
            runs, regions = sum(mask.counts.size for mask in content), len(content)
            self.covered += sum(mask.area for mask in content)
        self.runs.append(runs)
        self.boundaries.append(
            boundary_length(content.runs) if isinstance(content, LabelMap) else runs
        )
        self.regions = max(self.regions, regions)
        self.may_have_stack |= isinstance(content, Sequence) or not is_known
        return is_known

    def _check(self, files: int, settings: Settings) -> None:
        count, most = max(files, len(self.runs)), settings.max_job_pixels
        if count > settings.max_maps or count * counted_pixels(self.shape) > most:
            raise LimitError(
                f"the maps are past a job's limit of {settings.max_maps:,} maps (SEGFUSE_MAX_MAPS) "
                f"or {most:,} pixels in all (SEGFUSE_MAX_JOB_PIXELS): send fewer"
            )
        if self.covered > LAYERS * most:
            raise LimitError(
                f"the masks cover more than {LAYERS} times a job's limit of "
                f"{most:,} pixels (SEGFUSE_MAX_JOB_PIXELS): send fewer"
            )


def unpacked_bytes(files: Sequence[File], settings: Settings) -> tuple[int, int]:
    """Of data sets' annotations, and of their pictures. To parse them is left to a worker."""
    text = pictures = 0
    for file in files:
        with blaming(file.name):
            sizes = _sizes(file)
        pictures += sum(size for path, size in sizes.items() if is_picture(path))
        text += sum(size for path, size in sizes.items() if not is_picture(path))
        if text + pictures > settings.max_data_set_bytes:
            raise LimitError(
                f"unzipped, the files are past a job's limit of {settings.max_data_set_bytes:,} "
                "bytes (SEGFUSE_MAX_DATA_SET_BYTES): send fewer images, or no photos"
            )
    return text, pictures


def _sizes(file: File) -> Mapping[str, int]:
    if packing.is_zip(file.data):
        return packing.unpacked_sizes(file.data)
    if file.field != "images":
        check_annotated(file.data)
        return {"": len(file.data)}
    if not is_picture(file.name):
        raise InputError("expected a zip, or a photo under the name that its image has")
    return {file.name: len(file.data)}
