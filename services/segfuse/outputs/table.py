"""The table of what a result can be written as."""

import json
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import BinaryIO, Literal

from segfuse.errors import InputError
from segfuse.fusion.consensus import Consensus
from segfuse.fusion.storage import encode_consensus
from segfuse.image.picture import Picture
from segfuse.image.scene import Scene
from segfuse.io.coco import encode_coco
from segfuse.io.encoders import encode_array, encode_csv, encode_jpeg, encode_json, encode_picture
from segfuse.io.gis import has_extra
from segfuse.io.label_writers import encode_nifti, encode_nrrd, encode_png, encode_runs
from segfuse.io.value_writers import values_as_nifti, values_as_tiff
from segfuse.methods.segmentation import Segmentation
from segfuse.outputs import streams
from segfuse.outputs.contact_sheet import contact_sheet
from segfuse.outputs.heat_map import heat_map, most_disputed
from segfuse.outputs.pictures import grey_levels, mean_colour_picture, overlay
from segfuse.outputs.report_tables import input_rows
from segfuse.outputs.review import encode_disputes
from segfuse.outputs.streams import Streamed
from segfuse.outputs.subject import Subject

Need = Literal[
    "segmentation", "hierarchy", "consensus", "image", "plane", "volume", "probabilities", "geo"
]
"""What an output may need besides a label map. A `plane` is a 2-D map, and `geo` the extra."""

MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "tif": "image/tiff",
    "npy": "application/octet-stream",
    "npz": "application/octet-stream",
    "nii": "application/octet-stream",
    "nrrd": "application/octet-stream",
    "gz": "application/gzip",
    "json": "application/json",
    "geojson": "application/geo+json",
    "gpkg": "application/geopackage+sqlite3",
    "csv": "text/csv",
}


@dataclass(frozen=True)
class Output:
    """One kind of result file."""

    name: str
    description: str
    encode: Callable[[Subject], bytes]
    needs: Set[Need] = frozenset()

    measures: bool = False
    """Whether it measures the image's bands, if it is given one that it does not need."""

    has_polygons: bool = False
    """Whether it takes `PolygonOptions`."""

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.name.rpartition(".")[2]]

    @property
    def takes_image(self) -> bool:
        return self.measures or "image" in self.needs

    def render(
        self,
        result: Segmentation | Consensus,
        picture: Picture | Scene | None = None,
        image_name: str = "",
        simplify: float = 0,
    ) -> bytes:
        """The file's content. The image's name goes where a format has a field for it."""
        return self.encode(Subject(result, picture, image_name, simplify))

    def write(
        self,
        file: BinaryIO,
        result: Segmentation | Consensus,
        picture: Picture | Scene | None = None,
        image_name: str = "",
        simplify: float = 0,
    ) -> None:
        """The same into a seekable file. Those of `SCENE_OUTPUTS` are never whole in memory."""
        subject = Subject(result, picture, image_name, simplify)
        if isinstance(self.encode, Streamed):
            self.encode.write(file, subject)
        else:
            file.write(self.encode(subject))


def _ensemble(of: Subject) -> bytes:
    if not (result := of.segmentation).members:
        raise InputError("a scene keeps no ensemble to show: give working_size a number")
    return encode_picture(contact_sheet(of.picture.rgb, result.members, result.weights))


def _hierarchy(of: Subject) -> bytes:
    leaves = of.hierarchy.leaves
    return encode_json(
        {
            "width": leaves.width,
            "height": leaves.height,
            "heights": of.hierarchy.heights.tolist(),
            "lengths": leaves.lengths.tolist(),
            "leaves": leaves.labels.tolist(),
        }
    )


OUTPUTS = (
    Output(
        "labels.png",
        "The label map: with a palette for ids to 255, else 16-bit for ids to 65,535",
        lambda of: encode_png(of.label_map),
        {"plane"},
    ),
    Output(
        "labels.tif", "The label map as a TIFF; of a GeoTIFF, in its place", streams.labels_tiff
    ),
    Output(
        "labels.npy", "The label map as a NumPy array", lambda of: encode_array(of.result.labels)
    ),
    Output(
        "labels.nii.gz",
        "The label map as NIfTI",
        lambda of: encode_nifti(of.label_map),
        {"consensus", "volume"},
    ),
    Output(
        "labels.nii",
        "The label map as NIfTI, uncompressed",
        lambda of: encode_nifti(of.label_map, compressed=False),
        {"consensus", "volume"},
    ),
    Output(
        "labels.nrrd",
        "The label map as NRRD, with the names of 3D Slicer's segments",
        lambda of: encode_nrrd(of.label_map),
        {"consensus", "volume"},
    ),
    Output(
        "labels.json",
        "The label map as runs in reading order",
        lambda of: encode_runs(of.label_map),
    ),
    Output(
        "overlay.png",
        "The image with its regions outlined",
        lambda of: encode_picture(overlay(of.picture.rgb, of.result.labels), of.picture.valid),
        {"image"},
    ),
    Output(
        "overlay.jpg",
        "The same as a JPEG, which is much smaller",
        lambda of: encode_jpeg(overlay(of.picture.rgb, of.result.labels)),
        {"image"},
    ),
    Output(
        "mean.png",
        "Each region in its mean colour",
        lambda of: encode_picture(
            mean_colour_picture(of.picture.rgb, of.label_map), of.picture.valid
        ),
        {"image"},
    ),
    Output(
        "boundaries.png",
        "Boundary strength, from black for 0 to white for 1",
        lambda of: encode_picture(grey_levels(of.segmentation.boundaries)),
        {"segmentation"},
    ),
    Output(
        "ensemble.png",
        "Every member of the ensemble, with its weight",
        _ensemble,
        {"segmentation", "image"},
    ),
    Output(
        "regions.json",
        "Each region's area, box, centroid, mean colour, neighbours and boundary strength",
        streams.table_json,
        {"segmentation", "image"},
    ),
    Output(
        "regions.csv",
        "The table of regions, for spreadsheets",
        streams.table_csv,
        {"segmentation", "image"},
    ),
    Output(
        "disagreement.png",
        "A heat map of where a fusion's inputs disagree; of a volume, in its most disputed slice",
        lambda of: encode_picture(heat_map(*most_disputed(of.disagreement, of.label_map))),
        {"consensus"},
    ),
    Output(
        "disagreement.npy",
        "For each pixel, the share of a fusion's inputs that disagree",
        streams.disagreement_npy,
        {"consensus"},
    ),
    Output(
        "disagreement.nii.gz",
        "The same as NIfTI",
        lambda of: values_as_nifti(of.disagreement, of.label_map.geometry),
        {"consensus", "volume"},
    ),
    Output(
        "probabilities.npy",
        "Each class's probability at each pixel, with the classes as the first axis",
        streams.probabilities_npy,
        {"consensus", "probabilities"},
    ),
    Output(
        "probabilities.tif",
        "The same as a TIFF, with a band for each class",
        lambda of: values_as_tiff(of.probabilities, of.label_map.geometry),
        {"consensus", "probabilities"},
    ),
    Output(
        "probabilities.nii.gz",
        "The same as NIfTI, with the classes as the fourth axis",
        lambda of: values_as_nifti(of.probabilities, of.label_map.geometry),
        {"consensus", "probabilities", "volume"},
    ),
    Output(
        "fusion.npz",
        "The whole consensus in little space, as the Python client fetches it",
        lambda of: encode_consensus(of.consensus),
        {"consensus"},
    ),
    Output(
        "report.json",
        "A fusion's inputs, their pairwise agreement, and its regions with their matches",
        lambda of: json.dumps(of.consensus.report, allow_nan=False).encode(),
        {"consensus"},
    ),
    Output(
        "disputes.json",
        "The places to review, the weightiest first, and whose version was taken in each",
        lambda of: encode_disputes(of.consensus),
        {"consensus"},
    ),
    Output(
        "inputs.csv",
        "Each input of a fusion: its weight, and its agreement with the others",
        lambda of: encode_csv(input_rows(of.consensus.report), bom=True),
        {"consensus"},
    ),
    Output(
        "regions.json",
        "The regions, most disputed first, and their match in each input",
        streams.disputes_json,
        {"consensus"},
        measures=True,
    ),
    Output(
        "regions.csv",
        "The regions, most disputed first, and their label in each input",
        streams.disputes_csv,
        {"consensus"},
        measures=True,
    ),
    Output(
        "regions.geojson",
        "The regions as polygons with holes; of a GeoTIFF, in longitude and latitude",
        streams.geojson,
        {"plane"},
        has_polygons=True,
    ),
    Output(
        "regions.gpkg",
        "The polygons and their measures as a GeoPackage, in a GeoTIFF's own coordinates",
        streams.geopackage,
        {"plane", "geo"},
        measures=True,
        has_polygons=True,
    ),
    Output(
        "coco.json",
        "The regions as a COCO data set with RLE masks",
        lambda of: encode_coco(of.plane, of.image_name),
        {"plane"},
    ),
    Output(
        "hierarchy.json",
        "The finest regions and the levels at which they join, from which any cut follows",
        _hierarchy,
        {"segmentation", "hierarchy"},
    ),
)


def outputs_with(*at_hand: Need) -> Mapping[str, Output]:
    """By name, the outputs that need no more than this."""
    return {output.name: output for output in OUTPUTS if output.needs <= set(at_hand)}


def segmentation_outputs(has_hierarchy: bool) -> Mapping[str, Output]:
    """Those that suit one segmentation, and that this install can write."""
    needs: dict[Need, bool] = {"hierarchy": has_hierarchy, "geo": has_extra()}
    return outputs_with("segmentation", "image", "plane", *filter(needs.get, needs))


def consensus_outputs(is_volume: bool, has_classes: bool, has_image: bool) -> Mapping[str, Output]:
    """Those that suit one consensus."""
    needs: dict[Need, bool] = {"probabilities": has_classes, "image": has_image, "geo": has_extra()}
    return outputs_with("consensus", "volume" if is_volume else "plane", *filter(needs.get, needs))


SEGMENTATION_OUTPUTS = outputs_with("segmentation", "hierarchy", "image", "plane", "geo")
SCENE_OUTPUTS = {
    name: each for name, each in SEGMENTATION_OUTPUTS.items() if isinstance(each.encode, Streamed)
}
"""Those that take little memory at any size."""
CONSENSUS_OUTPUTS = outputs_with("consensus", "image", "plane", "volume", "probabilities", "geo")
"""Those that some consensus has."""
