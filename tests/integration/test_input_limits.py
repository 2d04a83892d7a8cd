"""Past a limit, the refusal comes from the header: in a process with no memory to decode."""

import io
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

from segfuse import LimitError, Limits, read_image, read_labels, read_masks
from tests.files import blank_png, ground_truth, mat, npy, saved, scene, tiff

SIDE = 40_000
READ_UNDER_A_CAP = """
import json, pathlib, resource, sys
import scipy.io
from segfuse import read_image, read_masks, read_truths

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 64 * 2**20,) * 2)
answers = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    read = {".mat": read_truths, ".json": read_masks}.get(path.suffix)
    try:
        (read or read_image)(path)
    except Exception as error:
        answers[path.name] = f"{type(error).__name__}: {error}"
print(json.dumps(answers))
"""


def resized(data, layout, old, new):
    """The file with other sizes in its header."""
    assert struct.pack(layout, *old) in data
    return data.replace(struct.pack(layout, *old), struct.pack(layout, *new), 1)


def huge_npy():
    file = io.BytesIO()
    header = {"descr": "<i4", "fortran_order": False, "shape": (SIDE, SIDE)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def huge_mat(data, shape):
    packed = zlib.compress(resized(zlib.decompress(data[136:]), "<II", shape, (SIDE, SIDE)))
    return data[:128] + struct.pack("<II", 15, len(packed)) + packed


def huge_tiff(height, width, *tags, **options):
    data = tiff(np.zeros((32, 32), np.uint8), compression="zlib", **options)
    for tag, size in zip(tags, (height, width), strict=True):
        data = resized(data, "<HHII", (tag, 4, 1, 32), (tag, 4, 1, size))
    return data


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_huge_inputs_are_refused_with_64_mb_to_spare(tmp_path):
    small, truth = scene(), np.ones((37, 41), np.uint16)
    files = {
        "whole.png": blank_png(20_000, 20_000),
        "a.jpg": resized(saved(small, "JPEG"), ">HH", (48, 64), (SIDE, SIDE)),
        "a.bmp": resized(saved(small, "BMP"), "<II", (64, 48), (SIDE, SIDE)),
        "a.gif": resized(saved(small, "GIF"), "<HH", (64, 48), (SIDE, SIDE)),
        "a.webp": resized(saved(small, "WEBP"), "<HH", (64, 48), (16_000, 16_000)),
        "a.avif": resized(saved(small, "AVIF", speed=10), ">II", (64, 48), (16_000, 16_000)),
        "a.tif": huge_tiff(SIDE, SIDE, 257, 256),
        "tile.tif": huge_tiff(SIDE, SIDE, 323, 322, tile=(32, 32)),
        "a.npy": huge_npy(),
        "plain.mat": huge_mat(mat(labels=truth), truth.shape),
        "nested.mat": huge_mat(ground_truth([truth]), truth.shape),
        "a.json": json.dumps([{"size": [SIDE, SIDE], "counts": [0, SIDE**2]}]).encode(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "cells.mat").write_bytes(huge_mat(ground_truth([truth] * 3), (1, 3)))
    with (tmp_path / "long.png").open("wb") as file:
        file.truncate(2**30)

    run = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, tmp_path], capture_output=True, check=True
    )
    answers = json.loads(run.stdout)
    assert "104,857,600 bytes" in answers["long.png"]
    assert "SEGFUSE_MAX_BYTES" in answers["long.png"]
    assert "MATLAB elements" in answers["cells.mat"]
    for name in files:
        assert answers[name].startswith(f"LimitError: {tmp_path / name}: "), answers[name]
        assert "125,000,000 pixels" in answers[name], answers[name]
        assert "SEGFUSE_MAX_PIXELS" in answers[name]


@pytest.mark.filterwarnings("error")
def test_the_defaults_admit_120_megapixels_without_a_warning():
    assert read_labels(blank_png(10_000, 12_000)).shape == (10_000, 12_000)


@pytest.mark.parametrize(
    ("read", "data"),
    [
        (read_image, saved(scene(), "PNG")),
        (read_image, tiff(scene())),
        (read_image, saved(scene(), "WEBP")),
        (read_image, saved(scene(), "WEBP", lossless=True)),
        (read_image, saved(scene(), "WEBP", xmp=b"extended")),
        (read_image, npy(scene())),
        (read_labels, ground_truth([scene()[..., 0]])),
        (read_masks, b'{"size": [48, 64], "counts": [3072]}'),
    ],
    ids=["png", "tiff", "webp", "lossless webp", "extended webp", "npy", "mat", "rle"],
)
def test_an_input_just_at_the_limits_is_read(read, data):
    assert len(read(data, limits=Limits(max_pixels=48 * 64, max_bytes=len(data)))) > 0
    with pytest.raises(LimitError, match="64 x 48 pixels is past the limit of 3,071 pixels"):
        read(data, limits=Limits(max_pixels=48 * 64 - 1))
    with pytest.raises(LimitError, match="max_bytes"):
        read(data, limits=Limits(max_bytes=len(data) - 1))


def test_bands_past_four_count_towards_the_pixel_limit():
    cube = tiff(np.zeros((10, 10, 80), np.uint8), photometric="minisblack", planarconfig="contig")
    with pytest.raises(LimitError, match="in 80 bands"):
        read_image(cube, bands=[0], limits=Limits(max_pixels=1000))
