"""With no `kind`, the scores that suit appear, and files bring what they know."""

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile

from segfuse import InputError, Mask, evaluate, read_image, read_labels, read_truths, segment
from tests.files import ground_truth


def stripes(ids):
    return np.repeat([np.repeat(ids, 8)], 20, axis=0).astype(np.uint8)


def blobs(ids):
    return np.pad(stripes([each for id_ in ids for each in (id_, 0)]), 5)


@pytest.mark.parametrize("draw", [stripes, blobs])
@pytest.mark.parametrize("count", [2, 3, 4, 5, 9, 19])
@pytest.mark.parametrize("first", [0, 1, 7])
def test_two_swapped_classes_are_not_perfect(draw, count, first):
    ids = np.arange(first, first + count)
    swapped = [*ids[:-2], ids[-1], ids[-2]]
    scores = evaluate(draw(swapped), draw(ids))
    assert scores.classes[ids[-1]].dice == 0
    assert scores.dice < 1


def test_objects_that_are_numbered_alike_have_their_panoptic_quality():
    assert evaluate(blobs([1, 2, 3, 4, 0]), blobs([1, 2, 3, 4, 5])).recall == 0.8
    assert evaluate(blobs([1, 2, 3, 9]), blobs([1, 2, 3, 9])).pq is None


def test_a_given_kind_has_only_its_own_scores():
    labels, truth = blobs([1, 2, 4, 3]), blobs([1, 2, 3, 4])
    regions, instances = (evaluate(labels, truth, kind=kind) for kind in ("regions", "instances"))
    assert (regions.covering, regions.dice, regions.pq) == (1, None, None)
    assert (instances.covering, instances.dice, instances.pq) == (1, None, 1)


def test_masks_are_one_class_however_they_were_saved():
    truth = blobs([1, 1])
    for labels in truth * 255, truth > 0, truth * 0.8:
        scores = evaluate(labels, truth)
        assert (scores.dice, scores.hd95, len(scores.classes)) == (1, 0, 2)


def test_stacks_of_masks_are_instances():
    truth = blobs([1, 2, 3])
    stack = truth == np.array([3, 1])[:, None, None]
    masks = list(map(Mask.of, stack))
    assert evaluate(masks, truth).recall == evaluate(stack, truth).recall == pytest.approx(2 / 3)
    assert evaluate(truth, masks).precision == pytest.approx(2 / 3)
    assert evaluate(truth, stack, kind="instances").precision == pytest.approx(2 / 3)


def test_a_file_gives_its_spacing_unless_another_is_given(tmp_path):
    truth = np.pad(np.ones((4, 6, 8), np.uint8), 3)
    labels, paths = np.roll(truth, 1, axis=0), [tmp_path / "a.nii.gz", tmp_path / "b.nii.gz"]
    for array, path in zip((labels, truth), paths, strict=True):
        nibabel.save(nibabel.Nifti1Image(array.T, np.diag([0.5, 0.75, 2.5, 1])), path)
    scores = evaluate(*paths)
    assert (scores.spacing, scores.hd95) == ((2.5, 0.75, 0.5), 2.5)
    assert scores == evaluate(labels, paths[1]) == evaluate(labels, truth, spacing=(2.5, 0.75, 0.5))
    assert evaluate(*paths, spacing=(4, 1, 1)).hd95 == 4


def test_files_give_their_class_names_and_no_data(tmp_path):
    truth = blobs([1, 2])
    names = {"Segment0_LabelValue": "2", "Segment0_Name": "liver"}
    nrrd.write(str(named := tmp_path / "a.seg.nrrd"), np.stack([truth] * 6).T, names)
    scores = evaluate(np.stack([truth] * 6), named)
    assert [each.name for each in scores.classes.values()] == [None, None, "liver"]

    no_data = [(42113, "s", 0, "9")]  # GDAL's tag
    tifffile.imwrite(path := tmp_path / "a.tif", np.where(truth == 2, 9, truth), extratags=no_data)
    scores = evaluate(truth, path)
    assert (scores.dice, scores.void_share) == pytest.approx((1, np.mean(truth == 2)))


def test_a_file_of_several_maps_is_not_scored_against_itself(tmp_path):
    (path := tmp_path / "two.mat").write_bytes(ground_truth([stripes([1, 2]), stripes([2, 1])]))
    with pytest.raises(InputError, match=r"two\.mat holds several label maps: .* page"):
        evaluate(path, stripes([1, 2]))


@pytest.mark.parametrize(
    ("labels", "truth", "kind"),
    [
        ("spine-semantic/pred", "spine-semantic/ref", "classes"),
        ("spine-unmatched-instance/pred", "spine-unmatched-instance/ref", "instances"),
        ("tumour-models/hnfnetv1-20", "tumour-fused/mav", "classes"),
    ],
)
def test_the_kind_of_real_volumes_is_found(data, labels, truth, kind):
    scores = evaluate(*(data / "volumes" / f"{name}.nii.gz" for name in (labels, truth)))
    assert (scores.kind, scores.dice is None) == (kind, kind == "instances")


def test_partitions_of_a_photograph_are_regions(data):
    truths = data / "BSDS500" / "groundTruth" / "val" / "3096.mat"
    result = segment(read_image(data / "BSDS500" / "images" / "val" / "3096.jpg"), "fastcon")
    for labels in result.labels, read_labels(truths, page=0):
        scores = evaluate(labels, truths)
        assert (scores.kind, scores.dice) == ("regions", None)
        assert scores.pri == evaluate(labels, read_truths(truths)).pri
