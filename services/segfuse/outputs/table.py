"""The table of what a result can be written as."""

import json
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from segfuse.core.hierarchy import Hierarchy
from segfuse.core.label_map import LabelMap
from segfuse.core.value_map import ValueMap
from segfuse.errors import InputError
from segfuse.fusion.consensus import Consensus
from segfuse.fusion.storage import encode_consensus
from segfuse.image.picture import Picture
from segfuse.io.coco import coco_document
from segfuse.io.encoders import encode_array, encode_csv, encode_jpeg, encode_json, encode_picture
from segfuse.io.geojson import geojson_document
from segfuse.io.label_writers import encode_nifti, encode_nrrd, encode_png, encode_runs, encode_tiff
from segfuse.io.value_writers import values_as_nifti, values_as_npy, values_as_tiff
from segfuse.methods.segmentation import Segmentation
from segfuse.outputs.contact_sheet import contact_sheet
from segfuse.outputs.heat_map import heat_map, most_disputed
from segfuse.outputs.pictures import grey_levels, mean_colour_picture, overlay
from segfuse.outputs.region_table import RegionProperties, region_rows, region_table
from segfuse.outputs.report_tables import disputed_region_rows, input_rows

Need = Literal[
    "segmentation", "hierarchy", "consensus", "image", "plane", "volume", "probabilities"
]
"""What an output may need besides a label map. A `plane` is a 2-D map."""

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
    "csv": "text/csv",
}


@dataclass(frozen=True)
class Subject:
    """What an output is made from."""

    result: Segmentation | Consensus
    given_picture: Picture | None
    image_name: str

    @cached_property
    def label_map(self) -> LabelMap:
        return self.result.label_map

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

    @property
    def picture(self) -> Picture:
        if self.given_picture is None:
            raise InputError("this output shows the image's colours: pass the image too")
        if (shape := self.given_picture.rgb.shape[:2]) != self.result.labels.shape:
            raise InputError(
                f"the image has shape {shape} and the labels {self.result.labels.shape}: "
                "pass the image that was segmented"
            )
        return self.given_picture


@dataclass(frozen=True)
class Output:
    """One kind of result file."""

    name: str
    description: str
    encode: Callable[[Subject], bytes]
    needs: Set[Need] = frozenset()

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.name.rpartition(".")[2]]

    def render(
        self, result: Segmentation | Consensus, picture: Picture | None = None, image_name: str = ""
    ) -> bytes:
        """The file's content. The image's name goes where a format has a field for it."""
        return self.encode(Subject(result, picture, image_name))


def _regions(of: Subject) -> list[RegionProperties]:
    return region_table(of.label_map, of.segmentation.boundaries, of.picture)


def _ensemble(of: Subject) -> bytes:
    result = of.segmentation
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
    Output("labels.tif", "The label map as a TIFF", lambda of: encode_tiff(of.label_map)),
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
        lambda of: encode_json([vars(region) for region in _regions(of)]),
        {"segmentation", "image"},
    ),
    Output(
        "regions.csv",
        "The table of regions, for spreadsheets",
        lambda of: encode_csv(region_rows(_regions(of))),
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
        lambda of: values_as_npy(of.disagreement, of.disagreement.shape),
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
        lambda of: values_as_npy(
            of.probabilities, (len(of.probabilities.values), *of.probabilities.shape)
        ),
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
        "inputs.csv",
        "Each input of a fusion: its weight, and its agreement with the others",
        lambda of: encode_csv(input_rows(of.consensus.report), bom=True),
        {"consensus"},
    ),
    Output(
        "regions.json",
        "The regions, most disputed first, and their match in each input",
        lambda of: encode_json(of.consensus.report["regions"]),
        {"consensus"},
    ),
    Output(
        "regions.csv",
        "The regions, most disputed first, and their label in each input",
        lambda of: encode_csv(disputed_region_rows(of.consensus.report), bom=True),
        {"consensus"},
    ),
    Output(
        "regions.geojson",
        "The regions as polygons with holes, in pixel coordinates",
        lambda of: encode_json(geojson_document(of.plane)),
        {"plane"},
    ),
    Output(
        "coco.json",
        "The regions as a COCO data set with RLE masks",
        lambda of: encode_json(coco_document(of.plane, of.image_name)),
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
    return SEGMENTATION_OUTPUTS if has_hierarchy else outputs_with("segmentation", "image", "plane")


def consensus_outputs(is_volume: bool, has_classes: bool, has_image: bool) -> Mapping[str, Output]:
    """Those that suit one consensus."""
    needs: dict[Need, bool] = {"probabilities": has_classes, "image": has_image}
    return outputs_with("consensus", "volume" if is_volume else "plane", *filter(needs.get, needs))


SEGMENTATION_OUTPUTS = outputs_with("segmentation", "hierarchy", "image", "plane")
CONSENSUS_OUTPUTS = outputs_with("consensus", "image", "plane", "volume", "probabilities")
"""Those that some consensus has."""
