"""Files that other programs wrote, against the readings that come with them."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from segfuse import InputError, read_image, read_labels, read_truths
from segfuse.image import Picture

HAS_A_MAIN_PICTURE = ("pillow/sugarshack.mpo", "heif/zPug_3.heic")
# Pillow cannot open the first, drops the second's transparent colour, and is slow on the third.
NOT_FOR_PILLOW = ("tiff/minisblack-2c-8b-alpha.tiff", "pngsuite/tbbn0g04.png", "heif/arrow.heic")


@pytest.fixture(scope="module")
def formats(data):
    return data / "formats"


@pytest.fixture(scope="module")
def expected(formats):
    return json.loads((formats / "expected.json").read_text())


def settling_options(name, facts):
    if facts["kind"] == "image" and facts.get("frames", 1) > 1 and name not in HAS_A_MAIN_PICTURE:
        return {"page": 0}
    return {"bands": [0, 1, 2]} if name == "tiff/geo-5b.tif" else {}


def test_every_file_is_read_as_expected_or_refused_with_the_option(formats, expected, subtests):
    for name, facts in expected.items():
        with subtests.test(name):
            read = read_labels if facts["kind"] == "label" else read_image
            options = settling_options(name, facts)
            if "page" in options:
                with pytest.raises(InputError, match="with the option page"):
                    read(formats / name)
            array = read(formats / name, **options)
            if facts["kind"] == "label" and facts.get("frames", 1) > 1:
                assert len(array) == facts["frames"]
                array = array[0]
            assert array.shape[:2] == (facts["height"], facts["width"])
            if facts["kind"] == "label":
                assert np.unique(array).tolist() == facts["ids"]
            else:
                check_image(np.atleast_3d(array), facts, is_whole="bands" not in options)


def check_image(pixels, facts, is_whole):
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    assert (pixels.shape[2] == 4 and pixels[..., 3].min() < opaque) == facts["transparent"]
    if "distinct" in facts and is_whole:
        values = np.unique(pixels[..., :3])
        assert (values[0], values[-1]) == (facts["min"], facts["max"])
        assert len(values) == facts["distinct"]
        assert np.ptp(Picture.of(pixels).rgb) > 127


def test_8_bit_files_look_as_they_do_in_pillow(formats, expected, subtests):
    for name, facts in expected.items():
        if facts["kind"] == "label" or "distinct" in facts or name in NOT_FOR_PILLOW:
            continue
        with subtests.test(name), Image.open(formats / name) as image:
            rgba = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
            found = Picture.of(read_image(formats / name, **settling_options(name, facts)))
            assert cv2.absdiff(found.rgb, Picture.of(rgba).rgb).mean() < 1


@pytest.mark.parametrize(
    "names",
    [
        [f"exif-orientation/Landscape_{tag}.jpg" for tag in range(1, 9)],
        [f"pillow/{name}.avif" for name in ("rot0mir0", "rot1mir0", "rot1mir1")],
        [f"pillow/g4_orientation_{tag}.tif" for tag in (1, 3, 6)],
        ["pillow/hopper.webp", *(f"pillow/hopper_orientation_{tag}.webp" for tag in (3, 6))],
    ],
    ids=["jpeg", "avif", "tiff", "webp"],
)
def test_turned_copies_of_one_picture_agree(formats, names):
    first, *others = (read_image(formats / name) for name in names)
    for other in others:
        assert cv2.absdiff(first, other).mean() < 15


@pytest.mark.parametrize("name", ["heif/RGB_8__29x100.heif", "pillow/hopper.avif"])
def test_the_brand_that_heic_and_avif_share_is_read_as_either(formats, name):
    content = (formats / name).read_bytes()
    generic = content[:8] + b"mif1" + content[12:]
    np.testing.assert_array_equal(read_image(generic), read_image(content))


def test_a_berkeley_ground_truth_gives_each_annotator(data):
    truths = read_truths(next((data / "BSDS500").rglob("101085.mat")))
    assert [truth.shape for truth in truths] == [(481, 321)] * 5
    assert all(truth.min() == 1 for truth in truths)
