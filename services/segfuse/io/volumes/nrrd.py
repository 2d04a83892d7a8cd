"""NRRD, with the names and colours of 3D Slicer's segments.

pynrrd parses the header. It would also unpack data without bound, open any path that a header
names, and drop the letters of a name that are not ASCII, so the rest is done here.
"""

import bz2
import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import IO, Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype
from numpy.typing import NDArray
from zlib_ng import gzip_ng

from segfuse.core.geometry import RAS, Geometry
from segfuse.core.label_map import SegmentInfo
from segfuse.errors import InputError
from segfuse.io.volumes.volume import Volume, array_affine, gzipped, spatial_affine, stored_strips

UNPACKERS: Mapping[str, Any] = {
    "raw": lambda stream: stream,
    **dict.fromkeys(["gzip", "gz"], gzip_ng.open),
    **dict.fromkeys(["bzip2", "bz2"], bz2.open),
}
LPS = np.diag([-1, -1, 1, 1])  # to and from RAS: what ITK and Slicer write


def accepts(start: bytes) -> bool:
    return start.startswith(b"NRRD000")


def read(stream: IO[bytes]) -> Volume:
    lines = takewhile(bytes.strip, iter(stream.readline, b""))
    header = nrrd.read_header([line.decode(errors="replace") for line in lines])
    if any(
        header.get(each) for each in header if re.fullmatch("data ?file|(byte|line) ?skip", each)
    ):
        raise InputError("a NRRD header whose voxels lie elsewhere: save both as one .nrrd")
    shape = tuple(header["sizes"].tolist()[::-1])
    if any(key.endswith("_Layer") and value != "0" for key, value in header.items()):
        raise InputError("its segments overlap, in several layers: export them as one label map")
    return Volume(shape, _strips(stream, header, shape), _geometry(header), _table(header))


def encode(volume: Volume, dtype: np.dtype[Any]) -> bytes:
    shape, placement = volume.shape, []
    if volume.geometry and volume.geometry.is_placed:
        affine = (LPS @ spatial_affine(volume.geometry))[:3] + 0.0
        # ITK wants as many axes as the space has, so a tilted plane becomes one slice.
        axes = 2 if len(shape) == 2 and not affine[2, [0, 1, 3]].any() else 3
        shape = (1, *shape)[-axes:]
        placement = [
            "space: left-posterior-superior" if axes == 3 else "space dimension: 2",
            f"space directions: {nrrd.format_matrix(affine[:axes, :axes].T)}",
            f"space origin: {nrrd.format_vector(affine[:axes, 3])}",
        ]
    elif volume.geometry:
        placement = [f"spacings: {' '.join(map(str, volume.geometry.spacing[::-1]))}"]
    lines = [
        "NRRD0005",
        f"type: {dtype.name}",
        f"dimension: {len(shape)}",
        f"sizes: {' '.join(map(str, shape[::-1]))}",
        f"kinds:{' domain' * len(shape)}",
        f"endian: {'little' if np.little_endian else 'big'}",
        "encoding: gzip",
        *placement,
    ]
    named = ((id_, info) for id_, info in sorted(volume.table.items()) if info.name and id_)
    for index, (id_, info) in enumerate(named):
        fields = {"ID": f"Segment_{id_}", "Name": info.name, "LabelValue": id_, "Layer": 0}
        if info.colour:
            fields["Color"] = " ".join(f"{channel / 255:.6f}" for channel in info.colour)
        lines += [f"Segment{index}_{key}:={value}" for key, value in fields.items()]
    text = "".join(" ".join(line.splitlines()) + "\n" for line in [*lines, ""])
    return text.encode(errors="replace") + gzipped(volume.strips)


def _strips(stream: IO[bytes], header: Any, shape: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    dtype, encoding = _determine_datatype(header), header["encoding"].lower()
    if encoding in ("ascii", "text", "txt"):
        yield np.fromstring(stream.read(), dtype, sep=" ").reshape(shape)
    elif encoding in UNPACKERS:
        yield from stored_strips(UNPACKERS[encoding](stream), shape, dtype)
    else:
        raise InputError(f"its encoding is {encoding}: save it as gzip or raw")


def _geometry(header: Any) -> Geometry | None:
    if "space directions" not in header:
        spacing = [each for each in header.get("spacings", [])[::-1] if np.isfinite(each)]
        return Geometry.spaced(spacing) if spacing else None
    axes = np.array([each for each in header["space directions"] if np.isfinite(each).all()])
    space = header.get("space", "").upper()
    letters = "".join(word[:1] for word in space.split("-")) if "-" in space else space
    affine, world = np.eye(4), slice(min(axes.shape[1], 3))
    affine[world, : len(axes)] = axes.T[world]
    affine[world, 3] = header.get("space origin", np.zeros(3))[world]
    # Like ITK, take a space that is not the patient's for LPS.
    turn = {"RAS": np.eye(4), "LAS": np.diag([-1, 1, 1, 1])}.get(letters[:3], LPS)
    return Geometry(array_affine(turn @ affine, len(axes)), RAS)


def _table(header: Any) -> dict[int, SegmentInfo]:
    table = {}
    for segment in (key.removesuffix("LabelValue") for key in header if key.endswith("LabelValue")):
        colour = tuple(round(255 * float(x)) for x in header.get(f"{segment}Color", "").split())
        name = header.get(f"{segment}Name")
        table[int(header[f"{segment}LabelValue"])] = SegmentInfo(name, colour or None)  # type: ignore[arg-type]
    return table
