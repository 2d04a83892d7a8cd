"""Which pages of a microscope's TIFF are the channels of one plane.

tifffile's series would say, but to build them it opens any file that the metadata names, and
reserves room for as many pages as it claims.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile

Place = tuple[tuple[int, ...], int]
"""A page's plane, as its image, time and depth, and then its channel."""


def pages_by_plane(file: TiffFile, count: int) -> list[list[int]]:
    """Each plane's page numbers. Unless metadata accounts for all, each page is a plane."""
    planes = defaultdict(list)
    with suppress(ElementTree.ParseError, LookupError, OverflowError, TypeError, ValueError):
        places = dict(_ome_places(file, count) if file.is_ome else _imagej_places(file, count))
        if places.keys() == set(range(count)) and len(set(places.values())) == count:
            for page in sorted(places, key=places.__getitem__):
                planes[places[page][0]].append(page)
    return list(planes.values()) or [[page] for page in range(count)]


def is_composite(file: TiffFile) -> bool:
    """Whether viewers show the channels together. ImageJ also calls any third axis channels."""
    return file.is_ome or (file.imagej_metadata or {}).get("mode") == "composite"


def _imagej_places(file: TiffFile, count: int) -> Iterator[tuple[int, Place]]:
    channels = max(1, int((file.imagej_metadata or {}).get("channels", 1)))
    return ((page, ((page // channels,), page % channels)) for page in range(count))


def _ome_places(file: TiffFile, count: int) -> Iterator[tuple[int, Place]]:
    root, left = ElementTree.fromstring(file.ome_metadata or ""), count
    own = root.get("UUID")
    for image, pixels in enumerate(root.iterfind("{*}Image/{*}Pixels")):
        sizes = {
            axis: int(pixels.attrib[f"Size{axis}"])
            for axis in pixels.attrib["DimensionOrder"][:1:-1]
        }
        sizes["C"] //= file.pages.first.samplesperpixel or 1  # RGB counts as three
        for entry in pixels.iterfind("{*}TiffData"):
            if own and entry.findtext("{*}UUID", own) != own:
                continue  # its pages are in another file
            pages, first = _ome_span(entry.attrib, sizes)
            if (left := left - len(pages)) < 0:
                raise ValueError("more planes than pages")
            for position, page in enumerate(pages, first):
                at = dict(zip(sizes, np.unravel_index(position, [*sizes.values()]), strict=True))
                yield page, ((image, int(at["T"]), int(at["Z"])), int(at["C"]))


def _ome_span(entry: Mapping[str, str], sizes: Mapping[str, int]) -> tuple[range, int]:
    """The pages of a `TiffData` element, and how many of its image's come before them."""
    start = [int(entry.get(f"First{axis}", 0)) for axis in sizes]
    first = int(np.ravel_multi_index(start, [*sizes.values()]))
    length = int(entry.get("PlaneCount", 1 if "IFD" in entry else math.prod(sizes.values())))
    page = int(entry.get("IFD", 0))
    return range(page, page + length), first
