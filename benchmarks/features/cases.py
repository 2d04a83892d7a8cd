"""The table of features. Each is stated once, and its routes follow from its job."""

from typing import Literal, NamedTuple

from benchmarks.features import inputs, peers
from benchmarks.features.inputs import Inputs, dense, drawings, picture, unrelated, volumes
from benchmarks.features.jobs import (
    Evaluate,
    EvaluateDataSet,
    Fuse,
    FuseDataSets,
    Job,
    Refine,
    Save,
    Segment,
    Select,
)
from benchmarks.features.peers import Peer, decode, felzenszwalb
from segfuse.io import FORMATS
from segfuse.methods import METHODS
from segfuse.outputs import CONSENSUS_OUTPUTS, SEGMENTATION_OUTPUTS


class Case(NamedTuple):
    name: str
    inputs: Inputs
    job: Job
    peer: Peer
    step: Literal["read", "save"] | None = None
    """The only part of the job that the library's figures and the peer's are of."""


PNG, TIFF, REPORT, NIFTI = "labels.png", "labels.tif", "report.json", "labels.nii.gz"
CLASS_DRAWINGS, LARGE_PICTURE = drawings.of(inputs.as_classes), picture.at(400_000)
OUTPUT_PEERS = {
    **dict.fromkeys(["regions.geojson", "regions.gpkg"], peers.polygonise),
    **dict.fromkeys(["regions.csv", "regions.json", "coco.json"], peers.boxes),
}


def output(of, given, job):
    peer = OUTPUT_PEERS.get(job.output, peers.deflate)
    return Case(f"`{job.output}` of {of}", given, job, peer, "save")


def consensus_output(name):
    if CONSENSUS_OUTPUTS[name].needs & {"volume", "probabilities"}:
        return output("volumes", volumes, Fuse(name, kind="classes"))
    return output("a consensus", dense.at(100_000), Fuse(name, kind="regions"))


SEGMENTING = [
    *(Case(f"`{name}`", picture, Segment(PNG, method=name), felzenszwalb) for name in METHODS),
    Case("`hierarchy`, 4 views", picture, Segment(PNG, views=4), felzenszwalb),
    Case("`hierarchy`, noise", inputs.noise, Segment(PNG), felzenszwalb),
    Case("`fmbfm`, noise", inputs.noise, Segment(PNG, method="fmbfm"), felzenszwalb),
    Case("`hierarchy`, a camera's JPEG", picture.at(12_000_000), Segment(PNG), decode),
    Case("Superpixels", picture, Segment(PNG, superpixels=1200), peers.slic),
    Case("`select`", inputs.picture_and_box.at(60_000), Select("mask.png"), peers.grabcut),
    Case("`refine`", inputs.picture_and_mask.at(60_000), Refine(), peers.grabcut),
    Case("A scene", inputs.raster, Segment(TIFF, working_size="full"), felzenszwalb),
    Case(
        "A scene's polygons",
        inputs.raster,
        Segment("regions.gpkg", working_size="full"),
        felzenszwalb,
    ),
]
FUSING = [
    Case("`voi` and its report", drawings, Fuse(REPORT, kind="regions"), decode),
    Case("`vote` and its report", CLASS_DRAWINGS, Fuse(REPORT), peers.label_voting),
    *(
        Case(f"`{name}`", drawings.at(10), Fuse(PNG, criterion=name, kind="regions"), decode)
        for name in ("fmeasure", "nmf")
    ),
    Case(
        "`voi`, partial maps",
        drawings.of(inputs.with_gap).at(10),
        Fuse(PNG, void=255, kind="regions"),
        decode,
    ),
    Case("`voi`, ten large maps", inputs.large_drawings, Fuse(PNG, kind="regions"), decode),
    Case("`voi`, dense", dense, Fuse(TIFF, kind="regions"), decode),
    Case("`vote`, instances", dense.of("instances"), Fuse(TIFF, kind="instances"), decode),
    Case(
        "`vote`, noisy classes", inputs.noisy_classes, Fuse(PNG, kind="classes"), peers.label_voting
    ),
    Case("`vote`, probabilities", dense.of("probabilities", ".npy").at(100_000), Fuse(PNG), decode),
    Case("`vote`, with the picture", inputs.masks_and_picture, Fuse(PNG), decode),
    Case("`vote`, stacks", inputs.stacks, Fuse("regions.csv", image_id=0), peers.fill_polygons),
    Case("`vote`, volumes", volumes, Fuse(NIFTI), peers.label_voting),
    Case("`staple`, volumes", volumes.at(300_000), Fuse(NIFTI, criterion="staple"), peers.staple),
]
SCORING = [
    Case("Similar cells", dense.at(400_000), Evaluate(kind="regions"), peers.count_pairs),
    Case("Unrelated cells", unrelated, Evaluate(kind="regions"), peers.count_pairs),
    Case("Half-dense cells", unrelated.of(400), Evaluate(kind="regions"), peers.count_pairs),
    Case("Instances", dense.of("instances"), Evaluate(kind="instances"), peers.count_pairs),
    Case("Noisy classes", inputs.noisy_classes, Evaluate(kind="classes"), peers.surface_distances),
    Case("Volumes", volumes.at(300_000), Evaluate(kind="classes"), peers.surface_distances),
    Case("Folders", inputs.folders_of_maps, EvaluateDataSet(), peers.count_pairs_in_folders),
    Case("COCO's AP", inputs.coco, EvaluateDataSet(), peers.average_precision),
]
DATA_SETS = [
    Case("`coco`", inputs.coco.at(100), FuseDataSets(), peers.fill_polygons),
    *(
        Case(f"`{name}`", inputs.exports.of(name), FuseDataSets(), peers.fill_polygons)
        for name in FORMATS
        if name != "coco"
    ),
]
READING = [
    *(
        Case(f"`{suffix}` image", picture.of(suffix), Segment(PNG), peers.reader, "read")
        for suffix in (".jpg", ".png", ".tif", ".webp", ".avif", ".heic", ".bmp", ".gif", ".npy")
    ),
    *(
        Case(f"`{suffix}` maps", given, Fuse(TIFF, kind="classes"), peers.reader, "read")
        for suffix in (".png", ".tif", ".npy", ".mat", ".nii.gz", ".nrrd")
        for given in [
            volumes.of(suffix) if suffix in (".nii.gz", ".nrrd") else dense.of("classes", suffix)
        ]
    ),
]
WRITING = [
    *(output("leaves", LARGE_PICTURE, Segment(name, level=0)) for name in SEGMENTATION_OUTPUTS),
    *(
        consensus_output(name)
        for name, each in CONSENSUS_OUTPUTS.items()
        if "consensus" in each.needs
    ),
    *(
        output("small regions", inputs.many_regions, Save(name))
        for name in ("regions.geojson", "coco.json", "regions.csv", "regions.json")
    ),
]

CASES = {
    "Segmenting": SEGMENTING,
    "Fusing": FUSING,
    "Scoring": SCORING,
    "Fusing data sets": DATA_SETS,
    "Reading": READING,
    "Writing": WRITING,
}
