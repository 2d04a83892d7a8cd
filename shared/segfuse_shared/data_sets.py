"""How the fusion of data sets is stored, and the files that are drawn from it.

The job keeps each chunk of images twice: as the raters drew it, and fused. To review an image is to
read one line of each. Only a download with decisions or in another format reads the inputs again.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from pydantic import ConfigDict, ValidationError

from segfuse import DataSetConsensus, InputError, Limits
from segfuse.core import NO_LIMITS
from segfuse.data_sets import (
    CHUNK_IMAGES,
    RANKING,
    RATERS,
    REPORT,
    DataSetOptions,
    Decisions,
    FusedImage,
    Plan,
    decode_chunk,
    decode_images,
    outlined,
    packing,
    settle,
)
from segfuse.io import read_data_sets
from segfuse_shared.arrays import unpack_whole
from segfuse_shared.drawings import Drawing
from segfuse_shared.files import Files
from segfuse_shared.jobs import Job, Model
from segfuse_shared.sizes import BYTES_PER_NAME, RECORD_BYTES, Size
from segfuse_shared.store import Store

FUSION, EVALUATION = "data-set-fusion", "data-set-evaluation"
ANNOTATIONS, EVERYTHING = "annotations", "consensus.zip"
DOWNLOADS = ANNOTATIONS, EVERYTHING, REPORT, RANKING, RATERS
ROWS, IMAGE, SCORES = "ranking.json", "image.json", "scores.json"
LINKS = {
    FUSION: {name: name for name in (*DOWNLOADS, ROWS)}
    | {"image": "images/{n}.json", "photo": "images/{n}.jpg"},
    EVALUATION: {SCORES: SCORES},
}
SINGLE_FILES = {"coco": "coco.json", "coco-results": "coco.json", "cvat": "cvat.xml"}

# In the units of sizes.py.
TEXT_BYTES_PER_COST = 500_000
PHOTO_BYTES_PER_COST = 2_000_000
MAP_BYTES_PER_COST = 20_000  # a label map's PNG is a hundredth of its pixels
CHUNK_BYTES_PER_COST = 2_000_000  # packed
ROWS_PER_COST = 100_000
STORED_PER_TEXT_BYTE = 3
SCORES_BYTES = 500_000  # with a thousand classes


class Decision(Model):
    """One object as one rater drew it, or gone if they did not."""

    model_config = ConfigDict(extra="forbid", strict=True)

    image: str
    """The image's name."""
    object: int
    """The object's place in that image's `objects`."""
    rater: str


class Review(Model):
    model_config = ConfigDict(extra="forbid")

    decisions: list[Decision]
    """Of two on the same object, the later one counts."""


def fusion_size(text_bytes: int, photo_bytes: int, files: int) -> Size:
    """Only a worker parses the files, so their length stands for their content."""
    cost = text_bytes / TEXT_BYTES_PER_COST + photo_bytes / PHOTO_BYTES_PER_COST
    stored = STORED_PER_TEXT_BYTE * text_bytes + photo_bytes + RECORD_BYTES
    return Size(0, cost / 3, cost * 2 / 3, stored, RECORD_BYTES + files * BYTES_PER_NAME)


def evaluation_size(text_bytes: int, picture_bytes: int) -> Size:
    cost = text_bytes / TEXT_BYTES_PER_COST + picture_bytes / MAP_BYTES_PER_COST
    return Size(0, cost, 0, SCORES_BYTES)


def read_plan(store: Store, job: Job, limits: Limits) -> Plan:
    """Before its survey."""
    data_sets = [
        data_set
        for position, each in enumerate(job.inputs)
        if each.field == "inputs"
        for data_set in read_data_sets(store.input(job, position), name=each.name, limits=limits)
    ]
    return Plan.of(data_sets, cast(DataSetOptions, job.options))


def pooled(plan: Plan, files: Files) -> DataSetConsensus:
    """From the stored chunks, each of which also holds what the survey found."""
    rules = decode_chunk(unpack_whole(files["drawn-0"]), slice(0)).rules
    numbers = range(-(-len(plan.blank.images) // CHUNK_IMAGES))
    images = (each for n in numbers for each in decode_images(unpack_whole(files[f"fused-{n}"])))
    return DataSetConsensus(replace(plan, rules=rules), {each.name: each for each in images})


def download(name: str, files: Mapping[str, bytes], format: str) -> bytes:
    """One of `DOWNLOADS`, from the `files` of a consensus."""
    if name == EVERYTHING:
        return packing.zip_of(files.items())
    if name != ANNOTATIONS:
        return files[name]
    own = [(path, files[path]) for path in files if path not in (REPORT, RANKING, RATERS)]
    return own[0][1] if format in SINGLE_FILES else packing.zip_of(own)


@dataclass(frozen=True)
class DataSetDrawing(Drawing):
    """A page of the ranking, an image's review, or a download that the job has not stored."""

    chunk_size: int = 0
    """Of an image: that of the file that holds it."""

    @property
    def cost(self) -> float:
        if self.name == ROWS:
            return float((self.job.result or {})["image_count"] / ROWS_PER_COST)
        if self.name == IMAGE:
            return self.chunk_size / CHUNK_BYTES_PER_COST
        # A zip's length says too little for the API ever to take this on.
        size = sum(each.size for each in self.job.inputs if each.field == "inputs")
        return 2 + size / TEXT_BYTES_PER_COST

    def draw(self, store: Store, upload: bytes | None = None) -> bytes:
        files, asked = Files(store, self.job), self.parameters
        if self.name == ROWS:
            rows = unpack_whole(files[ROWS]).splitlines()
            page = b",".join(rows[asked["start"] :][: asked["limit"]])
            return b'{"total":%d,"images":[%s]}' % (len(rows), page)
        if self.name == IMAGE:
            return _image(files, asked["number"])
        decisions = _parsed(upload) if upload else []
        consensus = pooled(read_plan(store, self.job, NO_LIMITS), files)
        consensus = replace(consensus, decisions=_settled(consensus.images, decisions))
        return download(self.name, consensus.files(asked["format"]), asked["format"])


def _image(files: Files, number: int) -> bytes:
    chunk, place = divmod(number, CHUNK_IMAGES)
    one = slice(place, place + 1)
    ((_, versions),) = decode_chunk(unpack_whole(files[f"drawn-{chunk}"]), one).images
    (image,) = decode_images(unpack_whole(files[f"fused-{chunk}"]), one)
    shown = {"number": number} | outlined(image, versions, {})
    return json.dumps(shown, separators=(",", ":")).encode()


def _parsed(body: bytes) -> list[Decision]:
    try:
        return Review.model_validate_json(body).decisions
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{'.'.join(map(str, first['loc'])) or 'the body'}: {first['msg']}: send JSON like "
            '{"decisions": [{"image": "cat.jpg", "object": 0, "rater": "ann.json"}]}'
        ) from None


def _settled(images: Mapping[str, FusedImage], decisions: list[Decision]) -> Decisions:
    settled: dict[tuple[str, int], str] = {}
    for each in decisions:
        settled |= settle(images, each.image, each.object, each.rater)
    return settled
