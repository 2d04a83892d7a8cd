"""Dividing the fusion of data sets into chunks of images."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from segfuse.data_sets.options import DataSetOptions
from segfuse.data_sets.records import FusedImage
from segfuse.data_sets.reliability import Survey, pooled_reliability
from segfuse.data_sets.scores import has_scores, models_among
from segfuse.data_sets.task import Chunk, Reliability, Rules, Versions
from segfuse.errors import InputError
from segfuse.io.annotations import DataSet, aligned, blank

CHUNK_IMAGES = 50  # a server finds the images of its stored jobs by this
SURVEYED_OBJECTS = 500  # of each rater. More would hardly change an estimate of their reliability


@dataclass(frozen=True, eq=False)
class Plan:
    """The same inputs and options give the same plan, in whatever order the inputs come."""

    inputs: Sequence[DataSet]
    """Aligned, in the order of the raters' names."""
    blank: DataSet
    """The result, before it has objects."""
    rules: Rules

    @classmethod
    def of(cls, data_sets: Sequence[DataSet], options: DataSetOptions) -> "Plan":
        if len(data_sets) < 2:
            found = f"{data_sets[0].rater} is the only rater" if data_sets else "there is no input"
            raise InputError(f"{found}: give the annotations of two or more")
        _check_folders(data_sets)
        given = _weights(options, len(data_sets))
        data_sets = aligned(data_sets)
        weights = {each.rater: weight for each, weight in zip(data_sets, given, strict=True)}
        inputs = sorted(data_sets, key=lambda each: each.rater)
        result = blank(inputs)
        if len(result.images) == sum(len(each.images) for each in inputs):
            examples = ", and ".join(map(_example, inputs[:2]))
            raise InputError(f"no image is in two inputs, so there is nothing to fuse: {examples}")
        _check_result_lists(inputs)
        target = replace(
            result, format=options["format"] or result.format, images={}, classes={}, original=None
        )
        reliability = dict.fromkeys(weights, Reliability())
        models, are_scored = models_among(inputs), all(map(has_scores, inputs))
        quorum = options["quorum"] or (1 if len(models) == len(inputs) else None)
        rules = Rules(options, weights, reliability, are_scored, models, quorum, target)
        return cls(inputs, result, rules)

    def versions(self, image: str) -> Versions:
        return {each.rater: each.images[image] for each in self.inputs if image in each.images}

    def survey_chunks(self) -> list[Chunk]:
        """For the first round: a sample of the images that three or more raters had."""
        if not self.rules.options["reliability"]:
            return []
        sample, seen = [], Counter[str]()
        for image in sorted(self.blank.images, key=lambda name: zlib.crc32(ascii(name).encode())):
            versions = self.versions(image)
            if len(versions) > 2 and any(seen[rater] < SURVEYED_OBJECTS for rater in versions):
                sample.append(image)
                seen.update({rater: len(each.objects) for rater, each in versions.items()})
        return list(self._chunks(sample))

    def surveyed(self, surveys: Iterable[Survey]) -> "Plan":
        """The plan for the second round, from what `survey_chunk` gave."""
        reliability = pooled_reliability(self.rules.weights, surveys)
        return replace(self, rules=self.rules._replace(reliability=reliability))

    def chunks(self) -> list[Chunk]:
        return list(self._chunks(list(self.blank.images)))

    def _chunks(self, images: Sequence[str]) -> Iterator[Chunk]:
        for start in range(0, len(images), CHUNK_IMAGES):
            names = images[start : start + CHUNK_IMAGES]
            yield Chunk([(name, self.versions(name)) for name in names], self.rules)


def fuse_chunk(chunk: Chunk) -> list[FusedImage]:
    """A pure function. An image that cannot be fused gets an `error`, and costs no other."""
    from segfuse.data_sets.voting import fuse_image  # here, since it loads Numba

    fused = []
    for name, versions in chunk.images:
        try:
            fused.append(fuse_image(name, versions, chunk.rules))
        except (InputError, MemoryError) as error:
            fused.append(FusedImage(name, tuple(versions), error=str(error) or "out of memory"))
    return fused


def _weights(options: DataSetOptions, count: int) -> list[float]:
    weights = [1.0] * count if options["weights"] is None else list(options["weights"])
    if len(weights) != count:
        raise InputError(f"there are {len(weights)} weights for {count} raters: give one for each")
    if (options["quorum"] or 1) > (voters := sum(map(bool, weights))):
        raise InputError(f"quorum={options['quorum'] or 1}: only {voters} raters have a vote")
    return weights


def _check_folders(data_sets: Sequence[DataSet]) -> None:
    """Beside other inputs, a folder's files may as well be one rater's `train` and `val`."""
    folders = {each.folder for each in data_sets}
    if len(folders) > 1:
        raise InputError(
            f"{min(filter(None, folders))} has several files of the same images, which may be "
            "several raters' or one rater's: give each rater's file by itself"
        )


def _check_result_lists(inputs: Sequence[DataSet]) -> None:
    """A result list counts as having had every image, so one of other images would vote on all."""
    listed = {name for each in inputs if each.format != "coco-results" for name in each.images}
    for each in (each for each in inputs if each.format == "coco-results"):
        found = [name for name, image in each.images.items() if image.objects]
        if listed and found and listed.isdisjoint(found):
            raise InputError(
                f"{each.rater} is of images that no other input has, such as {found[0]}: "
                "give it the `images` of the file that the model ran on"
            )


def _example(data_set: DataSet) -> str:
    skipped = ", ".join(f"{kind} ({count:,})" for kind, count in data_set.skipped.items())
    nothing = f"only what cannot be fused: {skipped}" if skipped else "none"
    return f"{data_set.rater} has {next(iter(data_set.images), nothing)}"
