"""Every file that can be drawn from a job: by the API if that is cheap, or else by a worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from segfuse.core import CutOptions, Labels, split_options
from segfuse.io import encode_picture, encode_png, encode_runs
from segfuse.methods import encode_members, encode_segmentations
from segfuse.outputs import REFINED, SELECTION_OUTPUTS, PolygonOptions, encode_versions
from segfuse_shared import selections, sizes
from segfuse_shared.batches import ARCHIVE
from segfuse_shared.fusions import stored_consensus
from segfuse_shared.inputs import stored_picture
from segfuse_shared.jobs import Job
from segfuse_shared.refinements import draw_refined
from segfuse_shared.results import StoredSegmentation, job_outputs
from segfuse_shared.store import Store

Parameters = Mapping[str, Any]

KEPT = "output"  # the name of a drawing job's blob
PREVIEW_SIDE = 2048


class Drawer(NamedTuple):
    """How to draw a file that is not in the engine's table of outputs."""

    draw: Callable[[Store, Job, Parameters], bytes]
    cost: Callable[[Job], float]
    """In the units of sizes.py."""


@dataclass(frozen=True)
class Drawing:
    """One file of a job."""

    job: Job
    name: str
    parameters: Parameters
    """Checked, and fit for JSON. Of an output in the engine's table: its cut, `simplify` and
    `decisions`."""
    upload_size: int = 0
    """Of the scribbles that came with the request."""
    class_count: int = 1
    """Of the mask that came with it."""

    @property
    def runs_method(self) -> bool:
        """Whether it segments the job's image again."""
        return self.name in SELECTION_OUTPUTS and selections.lacks_selector(self.job)

    @property
    def needs_kernels(self) -> bool:
        return self.runs_method or self.name in REFINED

    @property
    def cost(self) -> float:
        if self.name in DRAWERS:
            return DRAWERS[self.name].cost(self.job)
        if self.name in SELECTION_OUTPUTS:
            count = len(self.parameters["objects"])
            return selections.selection_cost(self.job, self.name, count, self.upload_size)
        if self.name in REFINED:
            return sizes.refining_cost(self.job.pixels, self.class_count)
        output = job_outputs(self.job)[self.name]
        cut, _ = split_options(CutOptions, self.parameters)
        reviewing = sizes.versions_cost(self.job) if self.parameters.get("decisions") else 0
        return sizes.output_cost(self.job, output, is_cut=bool(cut)) + reviewing

    def draw(self, store: Store, upload: bytes | None = None) -> bytes:
        job = self.job
        if self.name in DRAWERS:
            return DRAWERS[self.name].draw(store, job, self.parameters)
        if self.name in SELECTION_OUTPUTS:
            objects = self.parameters["objects"]
            return selections.draw_selection(store, job, self.name, objects, upload)
        if self.name in REFINED:
            return draw_refined(store, job, self.name, upload or b"", self.parameters["kind"])
        output = job_outputs(job)[self.name]
        takes_image = output.takes_image and job.image_position is not None
        picture = stored_picture(store, job) if takes_image else None
        name = "" if job.image_position is None else job.inputs[job.image_position].name
        polygons, cut = split_options(PolygonOptions, self.parameters)
        if job.kind == "fusion":
            consensus = stored_consensus(store, job, self.parameters.get("decisions", ()))
            return output.render(consensus, picture, name, **polygons)
        result = StoredSegmentation(store, job, cast(CutOptions, cut))
        return output.render(result, picture, name, **polygons)


def _preview(store: Store, job: Job, parameters: Parameters) -> bytes:
    picture = stored_picture(store, job).shrunk(PREVIEW_SIDE)
    return encode_picture(picture.rgb, picture.valid)


def _versions(store: Store, job: Job, parameters: Parameters) -> bytes:
    return encode_versions(stored_consensus(store, job), parameters["slice"])


def _members(store: Store, job: Job, parameters: Parameters) -> bytes:
    return encode_members(StoredSegmentation(store, job).members)


def _archive(store: Store, job: Job, parameters: Parameters) -> bytes:
    return encode_segmentations([StoredSegmentation(store, job)])


def _member(encode: Callable[[Labels], bytes]) -> Drawer:
    def draw(store: Store, job: Job, parameters: Parameters) -> bytes:
        entry = (job.result or {})["members"][parameters["k"]]
        (member,) = StoredSegmentation(store, job).fetch_members([entry])
        return encode(member.labels)

    return Drawer(draw, sizes.members_cost)


DRAWERS: Mapping[str, Drawer] = {
    "preview.png": Drawer(_preview, sizes.picture_cost),
    "versions.json": Drawer(_versions, sizes.versions_cost),
    "members.npz": Drawer(_members, sizes.members_cost),
    ARCHIVE: Drawer(_archive, sizes.archive_cost),
    "member.png": _member(encode_png),
    "member.json": _member(encode_runs),
}
