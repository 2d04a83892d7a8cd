"""Fusing files: what they say of their ids and their grid reaches the outputs."""

import gzip
import io
import json
import zlib

import cv2
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pycocotools import mask as coco

import segfuse
from segfuse import Consensus, InputError, LimitError, Limits
from segfuse.fusion import decode_consensus
from segfuse.outputs import CONSENSUS_OUTPUTS, consensus_outputs
from tests.files import npy, saved, tiff
from tests.unit.fusing.test_properties import raters

AFFINE = np.array([[0, -0.8, 0, 90], [0.6, 0, 0.1, -120], [-0.02, 0, 3, 40], [0, 0, 0, 1]])
VOC = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 128), (224, 224, 192)], np.uint8)
(CLASSES,) = raters("classes", 2, 1)
VOLUMES = [each.astype(np.int16) for each in raters("classes", 1, 3, axes=3)]


def nifti(path, labels, affine=AFFINE, turn=None):
    image = nibabel.Nifti1Image(labels.T, affine)
    nibabel.save(image.as_reoriented(turn) if turn else image, path)
    return path


def palette_png(labels, palette):
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(palette.tobytes())
    return saved(image, "PNG")


def geotiff(labels, x=500_000, no_data=None):
    keys = [1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633]
    tags = [
        (33550, "d", 3, (30, 30, 0)),
        (33922, "d", 6, (0, 0, 0, x, 4e6, 0)),
        (34735, "H", 12, keys),
    ]
    return tiff(labels, extratags=tags + ([(42113, "s", 0, str(no_data))] if no_data else []))


def rendered(name, consensus):
    return io.BytesIO(CONSENSUS_OUTPUTS[name].render(consensus))


class TestVolumes:
    @pytest.mark.parametrize("name", ["out.nii.gz", "out.nii", "out.nrrd"])
    def test_the_result_lies_where_the_inputs_do(self, tmp_path, name):
        affine = np.array([[0, -0.8, 0, 90], [0.6, 0, 0, -120], [0, 0, 3, 40], [0, 0, 0, 1]])
        paths = [nifti(tmp_path / f"{n}.nii.gz", each, affine) for n, each in enumerate(VOLUMES)]
        sitk.WriteImage(sitk.ReadImage(paths[1]), tmp_path / "1.nrrd", useCompression=True)
        segfuse.save(tmp_path / name, segfuse.fuse([tmp_path / "1.nrrd", paths[0], paths[2]]))
        found, given = sitk.ReadImage(tmp_path / name), sitk.ReadImage(paths[0])
        assert_array_equal(sitk.GetArrayFromImage(found), segfuse.fuse(VOLUMES).labels)
        for part in ("GetOrigin", "GetSpacing", "GetDirection"):
            assert_allclose(getattr(found, part)(), getattr(given, part)(), atol=1e-5)

    @pytest.mark.parametrize("turn", [[[0, -1], [1, 1], [2, -1]], [[2, 1], [0, -1], [1, 1]]])
    @pytest.mark.parametrize("is_soft", [False, True])
    def test_another_axis_order_is_the_same_grid(self, tmp_path, turn, is_soft):
        labels = VOLUMES[0] / 4 if is_soft else VOLUMES[0]
        paths = nifti(tmp_path / "a.nii", labels), nifti(tmp_path / "b.nii", labels, turn=turn)
        consensus = segfuse.fuse(paths)
        assert not consensus.disagreement.any()
        segfuse.save(tmp_path / "p.probabilities.nii.gz", consensus)
        found = nibabel.load(tmp_path / "p.probabilities.nii.gz")
        assert_allclose(found.affine, AFFINE, atol=1e-5)
        assert_allclose(found.get_fdata().T, consensus.probabilities)

    def test_another_grid_is_refused_naming_both(self, tmp_path):
        moved = AFFINE + np.outer([1, 0, 0, 0], [0, 0, 0, 5])
        paths = nifti(tmp_path / "a.nii", VOLUMES[0]), nifti(tmp_path / "b.nii", VOLUMES[0], moved)
        with pytest.raises(InputError, match=r"a\.nii has origin \[90.*b\.nii has origin \[95"):
            segfuse.fuse(paths)

    @pytest.mark.parametrize("write", [npy, lambda v: npy(np.asfortranarray(v)), tiff])
    def test_stacks_and_arrays_are_volumes(self, write):
        consensus = segfuse.fuse(list(map(write, VOLUMES)))
        assert_array_equal(consensus.labels, segfuse.fuse(VOLUMES).labels)
        assert_array_equal(tifffile.imread(rendered("labels.tif", consensus)), consensus.labels)

    def test_arrays_in_nibabels_layout_give_the_same(self):
        labels = segfuse.fuse([np.asfortranarray(each, float) for each in VOLUMES]).labels
        assert_array_equal(labels, segfuse.fuse(VOLUMES).labels)

    def test_imagej_keeps_its_spacing(self):
        about = {"axes": "ZYX", "spacing": 2.5, "unit": "um"}
        files = [tiff(each, imagej=True, resolution=(2, 2), metadata=about) for each in VOLUMES]
        found = tifffile.TiffFile(rendered("labels.tif", segfuse.fuse(files)))
        assert (found.imagej_metadata["spacing"], found.imagej_metadata["unit"]) == (2.5, "um")
        assert found.pages.first.resolution == (2, 2)

    @pytest.mark.filterwarnings("ignore::DeprecationWarning")
    def test_three_slices_that_tifffile_saved_as_colours_need_kind(self):
        file = tiff(VOLUMES[0][:3].astype(np.uint16))
        with pytest.raises(InputError, match=r"may be colours, or slices.*kind"):
            segfuse.fuse([file, file])
        assert_array_equal(segfuse.fuse([file, file], kind="classes").labels, VOLUMES[0][:3])

    def test_ids_that_nibabel_scaled_are_whole(self, tmp_path):
        nibabel.save(
            nibabel.Nifti1Image(VOLUMES[0].T * 1.0, AFFINE, dtype="u1"), tmp_path / "a.nii"
        )
        assert_array_equal(segfuse.read_labels(tmp_path / "a.nii"), VOLUMES[0])

    def test_slicers_segments_are_matched_by_name(self, tmp_path):
        for name, ids in ("a", [0, 1, 2, 3]), ("b", [0, 3, 1, 2]), ("c", [0, 1, 2, 3]):
            header = {f"Segment{n}_LabelValue": id_ for n, id_ in enumerate(ids[1:])}
            header |= {f"Segment{n}_Name": each for n, each in enumerate(["liver", "vein", "cyst"])}
            nrrd.write(str(tmp_path / f"{name}.nrrd"), np.take(ids, VOLUMES[0]).T, header)
        files = [each.read_bytes().replace(b"vein", "véna".encode()) for each in tmp_path.iterdir()]
        consensus = segfuse.fuse(files)
        assert_array_equal(consensus.labels, VOLUMES[0])
        assert not consensus.disagreement.any()
        assert consensus.report["classes"][2] == {"label": 2, "name": "véna"}
        assert "Segment1_Name:=véna\n".encode() in rendered("labels.nrrd", consensus).read()

    def test_one_id_with_two_names_is_refused(self, tmp_path):
        for name in ("liver", "kidney"):
            header = {"Segment0_LabelValue": 1, "Segment0_Name": name}
            nrrd.write(str(tmp_path / f"{name}.nrrd"), VOLUMES[0].clip(max=1), header)
        with pytest.raises(InputError, match=r"id 1 is 'kidney' in .* but 'liver' in"):
            segfuse.fuse(sorted(tmp_path.iterdir()))

    def test_a_plane_keeps_its_place(self, tmp_path):
        image = sitk.GetImageFromArray(CLASSES)
        for name, origin in ("a", (3, 4)), ("b", (300, 4)):
            image.SetOrigin(origin)
            sitk.WriteImage(image, tmp_path / f"{name}.nrrd")
        segfuse.save(tmp_path / "c.nrrd", segfuse.fuse([tmp_path / "b.nrrd"] * 2))
        assert sitk.ReadImage(tmp_path / "c.nrrd").GetOrigin() == (300, 4)
        with pytest.raises(InputError, match="one grid"):
            segfuse.fuse([tmp_path / "a.nrrd", tmp_path / "b.nrrd"])

    def test_limits_are_checked_from_the_header(self):
        header = nibabel.Nifti1Header()
        header.set_data_shape((2000, 2000, 2000))
        header["vox_offset"] = 352
        sizes = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2000 2000 2000\nencoding: gzip\n\n"
        for file in (gzip.compress(header.binaryblock + bytes(4)), sizes):
            with pytest.raises(LimitError, match="2000x2000x2000 voxels"):
                segfuse.read_labels(file)
        Limits().check_shape((600, 512, 512))
        assert segfuse.read_labels(npy(VOLUMES[0]), limits=Limits(max_bytes=99)).ndim == 3

    def test_a_nrrd_header_opens_no_other_file(self, tmp_path):
        (tmp_path / "secret").write_bytes(b"12345678")
        header = (
            "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: {}\n\n"
        )
        with pytest.raises(InputError, match="voxels lie elsewhere"):
            segfuse.read_labels(header.format(tmp_path / "secret").encode())

    def test_a_damaged_volume_is_refused(self, tmp_path):
        whole = nifti(tmp_path / "a.nii.gz", VOLUMES[0]).read_bytes()
        for damaged in (whole[:-40], whole[:-8] + bytes(8)):
            with pytest.raises(InputError, match="damaged or cut short"):
                segfuse.read_labels(damaged)

    def test_public_samples_of_one_ball_agree(self, data):
        consensus = segfuse.fuse(sorted((data / "volumes" / "nrrd").iterdir()))
        assert consensus.labels.max() == 257
        assert not consensus.disagreement.any()


class TestColours:
    def test_a_palette_is_matched_by_colour_and_kept(self):
        order = np.array([0, 3, 1, 2, 4])
        files = [saved(VOC[CLASSES], "PNG")] * 2 + [palette_png(CLASSES, VOC)] * 2
        consensus = segfuse.fuse([*files, palette_png(order.argsort()[CLASSES], VOC[order])])
        assert not consensus.disagreement.any()
        found = Image.open(rendered("labels.png", consensus))
        assert_array_equal(found, CLASSES)
        assert_array_equal(found.convert("RGB"), VOC[CLASSES])

    def test_the_same_indices_in_other_colours_stay_as_they_are(self):
        files = [palette_png(CLASSES, palette) for palette in (VOC, VOC // 2 + 1)]
        assert_array_equal(segfuse.fuse(files).labels, CLASSES)

    @pytest.mark.parametrize("mode", ["RGB", "L"])
    def test_one_colour_is_one_id_and_two_never_are(self, mode):
        grey = saved(Image.fromarray(VOC[3 * (CLASSES == 3)]).convert(mode), "PNG")
        both = saved(VOC[CLASSES * (CLASSES != 2)], "PNG")
        consensus = segfuse.fuse([grey, both])
        assert not consensus.disagreement[CLASSES == 3].any()
        assert_array_equal(
            Image.open(rendered("labels.png", consensus)), VOC[CLASSES * (CLASSES != 2)]
        )

    @pytest.mark.parametrize("paint", ["grey", "green", "alpha"])
    def test_soft_edges_are_no_classes(self, paint):
        def mask(radius):
            shades = cv2.circle(
                np.zeros((90, 90), np.uint8), (45, 45), radius, 255, -1, cv2.LINE_AA
            )
            black = 0 * shades
            planes = {"green": [black, shades, black], "alpha": [black + 255, black, black, shades]}
            return shades, saved(np.dstack(planes[paint]) if paint in planes else shades, "PNG")

        shades, files = zip(*map(mask, (20, 25, 30)), strict=True)
        assert_array_equal(segfuse.fuse(files).labels, np.mean(shades, axis=0) > 127.5)

    @pytest.mark.parametrize("bits", [2, 4])
    def test_a_grey_png_of_few_bits_has_its_stored_ids(self, bits):
        def chunk(name, body):
            return len(body).to_bytes(4) + name + body + zlib.crc32(name + body).to_bytes(4)

        row = np.packbits(np.unpackbits(np.arange(4, dtype=np.uint8)[:, None], axis=1)[:, -bits:])
        head = chunk(b"IHDR", (4).to_bytes(4) + (1).to_bytes(4) + bytes([bits, 0, 0, 0, 0]))
        body = chunk(b"IDAT", zlib.compress(b"\0" + row.tobytes())) + chunk(b"IEND", b"")
        assert segfuse.read_labels(b"\x89PNG\r\n\x1a\n" + head + body).tolist() == [[0, 1, 2, 3]]

    @pytest.mark.parametrize("codec", ["webp", "jpeg2000", "jpegxl", "jpegxr"])
    def test_a_tiff_that_may_be_lossy_is_refused(self, codec):
        with pytest.raises(InputError, match="lossy"):
            segfuse.read_labels(tiff(VOC[CLASSES], compression=codec))

    def test_a_mask_is_the_same_however_it_was_painted(self):
        mask = (CLASSES > 0).astype(np.uint8)
        files = [
            palette_png(1 - mask, np.array([(255, 255, 255), (0, 0, 0)], np.uint8)),
            saved(np.dstack([0 * mask] * 3 + [255 * mask]), "PNG"),
            saved(VOC[mask], "PNG"),
        ]
        for file in files:
            assert segfuse.evaluate(file, mask).dice == 1


class TestRasters:
    def test_no_data_abstains_and_the_place_is_kept(self):
        left, right = CLASSES.astype(np.uint8), CLASSES.astype(np.int16)
        left[:, 5:], right[:, 3:] = 255, -9999
        files = geotiff(left, no_data=255), geotiff(right, no_data=-9999), geotiff(CLASSES)
        consensus = segfuse.fuse(files)
        assert_array_equal(consensus.labels, CLASSES)
        for name in ("labels.tif", "probabilities.tif"):
            found = tifffile.TiffFile(rendered(name, consensus)).geotiff_metadata
            assert found == tifffile.TiffFile(io.BytesIO(files[0])).geotiff_metadata
        partial = tifffile.TiffFile(rendered("labels.tif", segfuse.fuse(files[:2]))).pages.first
        assert (partial.asarray()[:, 5:] == partial.nodata).all()

    def test_origins_that_differ_are_refused(self):
        with pytest.raises(InputError, match=r"origin \[500015.*EPSG:32633.*origin \[509015"):
            segfuse.fuse([geotiff(CLASSES), geotiff(CLASSES, 509_000)])

    def test_a_masked_array_abstains(self):
        wrong = np.ma.array(3 - CLASSES, mask=True)
        wrong[0] = CLASSES[0]
        assert_array_equal(segfuse.fuse([wrong, wrong, CLASSES]).labels, CLASSES)


class TestCoco:
    def results(self, order, encoding="utf-8"):
        masks = [coco.encode(np.asfortranarray(id_ == CLASSES, np.uint8)) for id_ in order]
        entries = [
            {
                "image_id": 7,
                "category_id": 10 * id_,
                "segmentation": m | {"counts": m["counts"].decode()},
            }
            for id_, m in zip(order, masks, strict=True)
        ]
        return json.dumps(entries).encode(encoding)

    def test_a_vote_is_on_categories_whatever_the_order_and_encoding(self):
        files = self.results([1, 2, 3]), self.results([3, 1, 2], "utf-16"), self.results([2, 3, 1])
        consensus = segfuse.fuse(files, "vote")
        assert_array_equal(consensus.labels, 10 * CLASSES)
        assert (consensus.agreement == 1).all()
        assert len(segfuse.fuse(files).instances) == 3

    def test_an_image_that_no_input_has_is_refused(self):
        with pytest.raises(InputError, match="no input has a mask with image_id 8"):
            segfuse.fuse([self.results([1])] * 2, image_id=8)

    def test_a_partition_keeps_its_region_0(self):
        document = json.load(
            rendered("coco.json", segfuse.fuse([np.eye(3, dtype=int)] * 2, kind="regions"))
        )
        assert [each["id"] for each in document["annotations"]] == [0, 1]


@pytest.mark.parametrize("kind", ["classes", "instances", "probabilities"])
@pytest.mark.parametrize("axes", [2, 3])
def test_a_stored_consensus_gives_the_same_outputs(tmp_path, kind, axes):
    maps = raters(kind, 0, 3, axes)
    if axes == 3:
        maps = [nifti(tmp_path / f"{n}.nii", each * 1.0) for n, each in enumerate(maps)]
    consensus = segfuse.fuse(maps, "staple", kind=kind)
    stored = decode_consensus(Consensus, rendered("fusion.npz", consensus).read())
    assert stored.regions == consensus.regions
    assert_array_equal(stored.sensitivity, consensus.sensitivity)
    for name, output in consensus_outputs(axes == 3, kind != "instances", False).items():
        assert name == "fusion.npz" or output.render(stored) == output.render(consensus), name
