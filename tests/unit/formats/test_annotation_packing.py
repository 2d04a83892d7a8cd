"""Exports as zips: they read as the folders do, and no more is unpacked than they declare."""

import io
import struct
import tracemalloc
import zipfile

import pytest
from PIL import Image

from segfuse import InputError
from segfuse.data_sets import packing
from segfuse.io import encode_data_set, read_data_sets, write_atomically
from tests.annotations import data_set, square, write

ROW = b"0 .1 .1 .9 .1 .5 .9\n"


def content(source):
    (found,) = read_data_sets(source)
    return {
        name: (image.width, [(each.name, each.mask.area) for each in image.objects])
        for name, image in found.images.items()
    }


@pytest.mark.parametrize(
    ("labels", "images", "given"),
    [
        ("labels/train", "images/train", "labels/train"),
        ("train/labels", "train/images", "train/labels"),
        ("labels", "images", "labels"),
        ("labels", "images", "."),
        ("labels", "labels", "."),
        ("images", "images", "."),
    ],
)
def test_yolos_layouts_give_names_sizes_and_empty_images(labels, images, given, tmp_path):
    Image.new("RGB", (20, 10)).save(photo := io.BytesIO(), "JPEG")
    files = dict.fromkeys([f"{images}/a.jpg", f"{images}/empty.jpg"], photo.getvalue())
    for path, data in (files | {f"{labels}/a.txt": ROW, "data.yaml": b"names: [cat]"}).items():
        write_atomically(tmp_path / path, data)
    zipped = packing.packed(tmp_path / given)
    expected = {"a.jpg": (20, [("cat", 56)])} | ({"empty.jpg": (20, [])} if given == "." else {})
    assert content(tmp_path / given) == content(zipped) == expected
    assert not packing.photos_in(zipped, "", list(expected))


def test_a_large_file_is_deflated_and_a_small_one_sent_as_it_is(tmp_path):
    text = b'[{"bbox": [0, 0, 4, 4], "image_id": 1}]'
    (file := tmp_path / "a.json").write_bytes(text)
    assert packing.packed(file) == text
    file.write_bytes(text + b" " * packing.LARGE_BYTES)
    assert len(packing.packed(file)) < packing.LARGE_BYTES / 50
    assert content(packing.packed(file)) == content(text)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
@pytest.mark.parametrize("read", [read_data_sets, lambda data: list(packing.unzipped(data))])
def test_a_zip_that_understates_its_size_is_not_unpacked(method, read):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("a.json", bytes(2 * 10**7))
    lying = file.getvalue().replace(struct.pack("<I", 2 * 10**7), struct.pack("<I", 100))
    tracemalloc.start()
    try:
        with pytest.raises((InputError, zipfile.BadZipFile)):
            read(lying)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()


def test_no_path_leads_out_of_the_folder():
    zipped = packing.zip_of([(path, b"") for path in ("../a", "/b", "C:\\..\\c", "d/.e")])
    assert [path for path, _ in packing.unzipped(zipped)] == ["a", "b", "C_/c", "d/.e"]


def test_a_panoptic_file_takes_only_its_own_pngs_along(tmp_path):
    files = encode_data_set(data_set({"a.jpg": [("cat", square(1, 1, 8))]}), "coco-panoptic")
    beside = {path.split("/")[-1]: content for path, content in files.items()}
    file, *_ = write(tmp_path, beside | {"private/scan.png": beside["a.png"]})
    assert packing.unpacked_sizes(packing.packed(file)).keys() == beside.keys()
