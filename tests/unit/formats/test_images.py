import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from segfuse import InputError, LimitError, Limits, read_image, read_labels
from segfuse.image import Picture
from segfuse.image.picture import Channels
from tests.files import npy, saved, scene, tiff

RGB = scene()
GREY = RGB[..., 0].copy()
PAGES = np.stack([GREY, 255 - GREY, GREY // 2])
BANDS = np.dstack([RGB, GREY // 2, GREY // 3])
FRAMES = {"save_all": True, "append_images": [Image.fromarray(page) for page in PAGES[1:]]}
WHOLE_FILES = {
    "jpeg": saved(RGB, "JPEG"),
    "png": saved(RGB, "PNG"),
    "deep png": imagecodecs.png_encode(RGB.astype(np.uint16)),
    "tiff": tiff(RGB),
    "packed tiff": tiff(RGB, compression="zlib", rowsperstrip=8),
    "webp": saved(RGB, "WEBP"),
    "avif": saved(RGB, "AVIF", speed=10),
    "heic": saved(RGB, "HEIF"),
    "bmp": saved(RGB, "BMP"),
    "gif": saved(RGB, "GIF"),
    "npy": npy(RGB),
}


def shown(data, **options):
    return Picture.of(read_image(data, **options)).rgb


def assert_looks_like(found, expected):
    assert found.shape == expected.shape
    assert np.abs(found.astype(int) - expected).mean() < 10


@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_every_format_is_read_by_its_content_from_bytes_or_a_path(kind, tmp_path):
    path = tmp_path / "测试 1.JPG"
    path.write_bytes(WHOLE_FILES[kind])
    image = read_image(path)
    assert_looks_like(image, RGB)
    assert image.flags.writeable
    np.testing.assert_array_equal(image, read_image(WHOLE_FILES[kind]))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["rgb", "grey"])
def test_the_picture_is_upright(pixels, format, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    data = saved(image, format, exif=image.getexif().tobytes(), speed=10)
    assert_looks_like(shown(data), np.asarray(ImageOps.exif_transpose(image).convert("RGB")))


@pytest.mark.parametrize("write", [imagecodecs.png_encode, tiff, npy])
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["rgb", "grey"])
def test_12_bits_in_a_16_bit_file_keep_their_contrast(pixels, write):
    deep = pixels.astype(np.uint16) << 4
    np.testing.assert_array_equal(read_image(write(deep)), deep)
    np.testing.assert_array_equal(shown(write(deep)), Picture.of(pixels).rgb)


@pytest.mark.parametrize("dtype", ["i1", "i2", "u4", "i8", "f2", "f4", "f8"])
def test_a_tiff_keeps_its_sample_type(dtype):
    values = GREY.astype(dtype)
    image = read_image(tiff(values, byteorder=">"))
    assert image.dtype == dtype
    np.testing.assert_array_equal(image, values)


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *[("CMYK", "JPEG"), ("L", "JPEG"), ("P", "PNG"), ("1", "PNG"), ("LA", "PNG")],
        *[("CMYK", "TIFF"), ("P", "TIFF"), ("1", "TIFF"), ("LAB", "TIFF"), ("YCbCr", "TIFF")],
        *[("P", "BMP"), ("1", "BMP"), ("L", "GIF")],
    ],
)
def test_any_colour_model_is_read_as_it_looks(mode, format):
    image = Image.fromarray(RGB).convert(mode)
    assert_looks_like(shown(saved(image, format)), np.asarray(image.convert("RGB")))


def test_tiffs_of_unusual_layout_are_read_as_they_look():
    upside_down = [(ExifTags.Base.Orientation, "H", 1, 3)]
    planar = tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", extratags=upside_down)
    np.testing.assert_array_equal(read_image(planar), np.rot90(RGB, 2))
    np.testing.assert_array_equal(read_image(tiff(255 - GREY, photometric="miniswhite")), GREY)
    np.testing.assert_array_equal(read_image(tiff(GREY >> 4, bitspersample=4)), (GREY >> 4) * 17)
    premultiplied = np.dstack([RGB // 2, np.full_like(GREY, 128)])
    assert_looks_like(shown(tiff(premultiplied, extrasamples=["assocalpha"])), RGB)


@pytest.mark.parametrize(
    "data",
    [
        saved(GREY, "PNG", transparency=0),
        saved(RGB, "PNG", transparency=(0, 0, 0)),
        saved(Image.fromarray(GREY).convert("P"), "PNG", transparency=0),
        saved(GREY, "GIF", transparency=0, optimize=False),
        saved(np.dstack([RGB, GREY]), "WEBP", lossless=True),
        tiff(GREY.astype(np.int16) - 9999, extratags=[(42113, "s", 0, "-9999")]),
    ],
    ids=["grey key", "colour key", "palette", "gif", "alpha", "no data"],
)
def test_every_kind_of_transparency_marks_pixels_as_without_value(data):
    np.testing.assert_array_equal(Picture.of(read_image(data)).valid, GREY > 0)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0not metadata", b"Exif\0\0II*\0\x08"])
def test_damaged_metadata_does_not_cost_the_picture(format, exif):
    assert_looks_like(read_image(saved(RGB, format, exif=exif)), RGB)


def test_a_phone_jpeg_gives_its_first_picture():
    data = saved(RGB, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    assert_looks_like(read_image(data), RGB)


@pytest.mark.parametrize(
    "data",
    [
        tiff(PAGES, photometric="minisblack"),
        tiff(PAGES, imagej=True),
        tiff(PAGES, photometric="minisblack", volumetric=True, tile=(16, 16)),
        saved(GREY, "GIF", **FRAMES),
        saved(GREY, "PNG", **FRAMES),
        saved(GREY, "WEBP", lossless=True, **FRAMES),
        npy(PAGES),
        npy(np.stack([PAGES] * 3, axis=3)),
    ],
    ids=["tiff", "imagej", "volume", "gif", "apng", "webp", "npy", "colour npy"],
)
def test_of_several_pages_the_caller_picks_one(data):
    with pytest.raises(InputError, match=r"^stack: the file holds 3 .*option page"):
        read_image(data, name="stack")
    np.testing.assert_array_equal(shown(data, page=1)[..., 0], PAGES[1])
    with pytest.raises(InputError, match="last page is 2"):
        read_image(data, page=3)


CHANNELS = np.moveaxis(RGB, 2, 0).astype(np.uint16) * 9
COLOURS = np.moveaxis(CHANNELS, 0, 2)


@pytest.mark.parametrize(
    "data",
    [
        tiff(CHANNELS, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
        tiff(CHANNELS, imagej=True, metadata={"axes": "CYX", "mode": "composite"}),
    ],
    ids=["ome", "imagej"],
)
def test_a_microscopes_channels_are_bands(data):
    np.testing.assert_array_equal(read_image(data), COLOURS, strict=True)
    np.testing.assert_array_equal(read_image(data, page=0, bands=[2, 1, 0]), COLOURS[..., ::-1])
    np.testing.assert_array_equal(read_image(data, bands=[1]), CHANNELS[1])
    np.testing.assert_array_equal(read_labels(data, page=1), CHANNELS[1])
    with pytest.raises(InputError, match="option page"):  # and not taken for the colours of ids
        read_labels(data)
    with pytest.raises(LimitError):
        read_image(data, limits=Limits(max_pixels=GREY.size - 1))


@pytest.mark.parametrize(
    ("kind", "axes"), [("imagej", "TZC"), *(("ome", a) for a in ("TZC", "CTZ", "TCZ"))]
)
def test_the_pages_of_a_hyperstack_are_its_planes(kind, axes):
    stack = np.random.default_rng(0).integers(999, size=(2, 3, 4, 5, 6), dtype=np.uint16)
    stored = stack.transpose(*map("TZC".index, axes), 3, 4)
    data = tiff(stored, photometric="minisblack", metadata={"axes": f"{axes}YX"}, **{kind: True})
    with pytest.raises(InputError, match=r"6 pages.*option page"):
        read_image(data, bands=[0])
    np.testing.assert_array_equal(
        read_image(data, page=4), Picture.of(Channels(np.dstack(stack[1, 1]), is_colour=False)).rgb
    )
    found = read_image(data, page=4, bands=[3, 0, 1])
    np.testing.assert_array_equal(found, np.dstack(stack[1, 1, [3, 0, 1]]))


def ome(pages, *entries, channels=3):
    sizes = f'SizeX="64" SizeY="48" SizeZ="1" SizeT="1" SizeC="{channels}"'
    pixels = f'<Pixels DimensionOrder="XYCZT" {sizes}>{"".join(entries)}</Pixels>'
    text = f'<?xml version="1.0"?><OME UUID="own"><Image>{pixels}</Image></OME>'
    return tiff(pages, photometric="minisblack", description=text, metadata=None)


def test_channels_may_be_stored_in_any_order():
    entries = (
        f'<TiffData IFD="{2 - n}" FirstC="{n}"><UUID>own</UUID></TiffData>' for n in range(3)
    )
    np.testing.assert_array_equal(read_image(ome(CHANNELS[::-1], *entries)), COLOURS)


@pytest.mark.parametrize(
    "data",
    [
        ome(PAGES, "<TiffData/>", channels=10**12),
        ome(PAGES, '<TiffData><UUID FileName="other.tif">other</UUID></TiffData>'),
        ome(PAGES, '<TiffData FirstC="x"/>'),
        ome(PAGES, "<TiffData"),
    ],
    ids=["too many", "in another file", "no number", "no XML"],
)
def test_pages_stay_pages_where_their_metadata_does_not_fit(data):
    with pytest.raises(InputError, match="holds 3 pages"):
        read_image(data)
    np.testing.assert_array_equal(read_image(data, page=2), PAGES[2])


@pytest.mark.parametrize("pixels", [RGB, GREY.astype("f4"), BANDS], ids=["rgb", "float", "bands"])
def test_what_an_internal_mask_hides_has_no_value(pixels):
    file, visible = io.BytesIO(), GREY > 100
    layout = {} if pixels is not BANDS else {"photometric": "minisblack", "planarconfig": "contig"}
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels, metadata=None, **layout)
        writer.write(pixels[::2, ::2], subfiletype=1, metadata=None, **layout)
        writer.write(visible[::2, ::2], subfiletype=5, photometric="mask", metadata=None)
        writer.write(visible, subfiletype=4, photometric="mask", metadata=None)
    image = read_image(file.getvalue(), bands=[4, 0, 1] if layout else None)
    np.testing.assert_array_equal(Picture.of(image).valid, visible)


@pytest.mark.parametrize(
    ("dtype", "no_data"),
    [
        ("f4", "-3.4028234663852886e+38"),
        ("f4", "-3.4e+38"),
        ("f4", "nan"),
        ("f8", "-9999"),
        ("i4", "-2147483648"),
        ("u2", "65535"),
    ],
)
def test_the_tiles_that_a_sparse_file_leaves_out_have_no_value(dtype, no_data):
    tile = np.arange(256, dtype=dtype).reshape(16, 16)
    layout = {"shape": (16, 32), "dtype": dtype, "tile": (16, 16)}
    data = tiff(iter([tile, None]), extratags=[(42113, "s", 0, no_data)], **layout)
    np.testing.assert_array_equal(Picture.of(read_image(data)).valid, np.indices((16, 32))[1] < 16)
    assert not read_image(tiff(iter([tile, None]), **layout))[:, 16:].any()  # as GDAL reads them


@pytest.mark.parametrize("write", [imagecodecs.png_encode, tiff])
def test_picking_bands_keeps_the_alpha_unless_it_is_picked(write):
    data = write(np.dstack([RGB, GREY // 100]))
    for bands in ([2, 1, 0], [1]):
        np.testing.assert_array_equal(Picture.of(read_image(data, bands=bands)).valid, GREY >= 100)
    np.testing.assert_array_equal(read_image(data, bands=[3]), GREY // 100)


def test_bands_that_gdal_names_are_shown_in_their_colours():
    names = enumerate(["Blue", "Green", "Red", "Alpha"])
    items = [
        f'<Item name="COLORINTERP" sample="{n}" role="colorinterp">{c}</Item>' for n, c in names
    ]
    data = tiff(
        np.dstack([RGB[..., ::-1], GREY // 100]),
        photometric="minisblack",
        extrasamples=["unspecified", "unspecified", "unassalpha"],
        extratags=[(42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>")],
    )
    np.testing.assert_array_equal(read_image(data), np.dstack([RGB, (GREY >= 100) * 255]))


def test_a_thumbnail_is_not_a_page(tmp_path):
    path = tmp_path / "pyramid.tif"
    path.write_bytes(tiff(RGB))
    with tifffile.TiffWriter(path, append=True) as file:
        file.write(RGB[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(read_image(path), RGB)


@pytest.mark.parametrize(
    "data",
    [
        tiff(BANDS, photometric="minisblack", planarconfig="contig"),
        tiff(np.moveaxis(BANDS, 2, 0), photometric="minisblack", planarconfig="separate"),
        tiff(BANDS[..., :4], photometric="rgb", extrasamples=["unspecified"]),
        npy(BANDS),
        npy(np.moveaxis(BANDS, 2, 0)),
    ],
    ids=["tiff", "planar", "rgb and infrared", "npy", "planar npy"],
)
def test_of_many_bands_the_caller_may_pick_some(data):
    np.testing.assert_array_equal(read_image(data, bands=[2, 1, 0]), RGB[..., ::-1])
    np.testing.assert_array_equal(read_image(data, bands=[3]), GREY // 2)
    with pytest.raises(InputError, match="band 5: the last band is"):
        read_image(data, bands=[5])


def test_planes_that_may_be_slices_need_an_option():
    with pytest.raises(InputError, match=r"5 planes.*option bands.*option page"):
        read_image(npy(np.moveaxis(BANDS, 2, 0)))


@pytest.mark.parametrize("kind", WHOLE_FILES)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_truncated_file_is_refused_by_name(kind, share):
    data = WHOLE_FILES[kind]
    with pytest.raises(InputError, match=r"^cut\.bin: "):
        read_image(data[: int(len(data) * share)], name="cut.bin")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}], ids=str)
def test_a_jpeg_has_pillows_pixels_and_its_thumbnail_hides_no_truncation(options):
    data = saved(RGB, "JPEG", comment=saved(RGB[:8, :8], "JPEG"), **options)
    np.testing.assert_array_equal(read_image(data + b"trailer"), Image.open(io.BytesIO(data)))
    with pytest.raises(InputError, match="cut short"):
        read_image(data[:-60])


def test_a_truncated_stack_does_not_pass_for_one_page():
    data = tiff(PAGES, photometric="minisblack")
    with pytest.raises(InputError, match="cut short"):
        read_image(data[: len(data) // 2])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (saved(RGB, "PPM"), "the formats are JPEG"),
        (npy(np.zeros((0, 4))), "no pixels"),
        (npy(np.zeros(9)), r"shape \(9,\)"),
        (npy(np.array([["a"]])), "dtype <U1"),
        (None, "No such file"),
    ],
    ids=["empty", "text", "other format", "no pixels", "vector", "strings", "missing"],
)
def test_what_is_no_image_is_refused_by_name(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.png: .*{cause}"):
        read_image(tmp_path / "bad.png")
