"""Fusing what raters and models really give, with no options."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import segfuse
from segfuse import InputError, Mask
from tests.maps import correct_instances, perturbed, voronoi, warped
from tests.unit.fusing.test_properties import raters


def disc(radius, centre=(100, 100), side=200):
    y, x = np.ogrid[:side, :side]
    return (y - centre[0]) ** 2 + (x - centre[1]) ** 2 < radius**2


def majority(masks):
    return np.mean(masks, axis=0) >= 0.5


BLANK = disc(0)


@pytest.mark.parametrize("criterion", ["auto", "vote", "voi"])
@pytest.mark.parametrize(
    "masks",
    [
        [disc(radius, (900, 700), 2000) for radius in (8, 8, 16, 30, 30)],
        [disc(40, centre) for centre in [(100, 75), (100, 125), (125, 100)]],
        [disc(20, (100, 92)), disc(20, (100, 108)), BLANK],
        [disc(9), disc(10), BLANK, BLANK][::-1],
        [disc(9), disc(5, (30, 30))],
    ],
    ids=["one lesion", "three discs", "one blank", "two of four", "two maps"],
)
def test_masks_give_their_majority_and_a_tie_keeps_the_object(masks, criterion):
    consensus = segfuse.fuse(masks, criterion)
    assert consensus.kind == consensus.report["kind"] == "classes"
    assert criterion == "vote" or consensus.report["reason"] == "they are binary masks"
    assert_array_equal(consensus.labels, majority(masks))
    assert_allclose(consensus.probabilities[1], np.mean(masks, axis=0), atol=1e-6)
    assert (consensus.disagreement[np.mean(masks, axis=0) == 0.5] == 0.5).all()
    assert not consensus.outliers.any()


def test_of_two_maps_neither_is_scored_as_the_right_one():
    first, second = segfuse.fuse([disc(10), disc(20)]).agreement
    assert first == second < 0.5


def test_of_two_partitions_what_only_one_drew_is_kept():
    columns = np.indices((20, 40))[1]
    maps = [np.digitize(columns, edges) + 1 for edges in ([10, 20, 35], [21, 30, 35])]
    consensus = segfuse.fuse(maps, kind="regions")
    assert np.flatnonzero(np.diff(consensus.labels[0])).size == 4
    assert consensus.regions[0].dispute > 0


def test_a_quorum_replaces_the_majority():
    masks = [disc(9), disc(10), BLANK, BLANK]
    assert not segfuse.fuse(masks, quorum=3).labels.any()
    assert_array_equal(segfuse.fuse([*masks, BLANK], quorum=1).labels, disc(10))
    with pytest.raises(InputError, match="quorum=5: only 4 maps"):
        segfuse.fuse(masks, quorum=5)


def test_grades_stay_grades():
    consensus = segfuse.fuse([disc(20) * grade for grade in (3, 3, 4, 4)])
    assert consensus.labels[100, 100] in (3, 4)
    assert (consensus.disagreement[100, 100], consensus.classes.tolist()) == (0.5, [0, 3, 4])
    left, right = disc(20, (100, 70)), disc(20, (100, 110))
    maps = [a * left + b * right for a, b in [(3, 3), (3, 4), (4, 4)]]
    assert_array_equal(segfuse.fuse(maps).labels, maps[1])


@pytest.mark.parametrize("criterion", ["auto", "vote", "staple"])
def test_masks_of_1_and_of_255_have_one_foreground(criterion):
    masks = [disc(20) * np.uint8(white) for white in (255, 1, 255)]
    assert_array_equal(segfuse.fuse(masks, criterion).labels, masks[1])
    assert_array_equal(segfuse.fuse(masks[::2], criterion).labels, masks[0])


def test_noise_does_no_more_harm_than_to_a_plain_vote():
    masks = disc(60) ^ (np.random.default_rng(0).random((3, 200, 200)) < 0.08)
    errors = [
        (each != disc(60)).sum() for each in (segfuse.fuse(list(masks)).labels, majority(masks))
    ]
    assert errors[0] <= errors[1]


@pytest.mark.parametrize("gap", [1, 2])
@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_lines_that_miss_each_other_give_the_middle_one(gap, slope):
    masks, x = np.zeros((3, 100, 80), bool), np.arange(10, 70)
    for number, mask in enumerate(masks):
        mask[10 + gap * number + (slope * x).astype(int), x] = True
    assert_array_equal(segfuse.fuse(list(masks)).labels, masks[1])
    assert not segfuse.fuse([masks[0], masks[0] & False, masks[0] & False]).labels.any()


def test_smoothing_fills_pits_in_a_volume_and_takes_nothing_away():
    masks = np.zeros((3, 9, 9, 9), bool)
    masks[:, 2:7, 2:7, 2:7] = True
    masks[:2, 4, 4, :] = True
    expected = masks[0].copy()
    masks[:2, 2, 4, 4] = False
    assert_array_equal(segfuse.fuse(masks).labels, expected)
    assert_array_equal(segfuse.fuse(masks, keep_specks=True).labels, majority(masks))


def test_an_object_that_most_maps_see_is_kept_though_its_grades_differ():
    maps = [disc(20) * grade for grade in (3, 4, 5, 0, 0)]
    assert_array_equal(segfuse.fuse(maps).labels > 0, disc(20))


class TestKinds:
    def test_two_clusters_whose_ids_are_swapped_are_regions(self):
        left = np.indices((20, 30))[1] < 12
        consensus = segfuse.fuse([left, ~left])
        assert (consensus.kind, len(consensus.regions)) == ("regions", 2)

    def test_few_objects_with_no_id_in_common_are_instances(self):
        maps = [a * disc(9) + b * disc(7, (30, 30)) for a, b in [(17, 40), (5, 9), (101, 102)]]
        assert len(segfuse.fuse([*maps, 0 * BLANK, 0 * BLANK]).instances) == 2

    def test_faint_bands_may_be_ordered_classes(self):
        bands = np.hypot(*(np.indices((60, 60)) - 30)).astype(np.uint8) // 2
        with pytest.raises(InputError, match="may hold ordered classes"):
            segfuse.fuse([bands] * 3)
        assert_array_equal(segfuse.fuse([bands] * 3, "vote").labels, bands)

    def test_one_hot_arrays_are_classes_and_no_volumes(self):
        (labels,) = raters("classes", 2, 1)
        one_hot = np.eye(4, dtype=np.float32)[labels].transpose(2, 0, 1)
        for given in (one_hot, one_hot[None]):
            assert_array_equal(segfuse.fuse([given] * 2).labels, labels)

    def test_stacked_raters_with_a_stray_one_are_not_joined(self):
        masks = np.stack([disc(8), disc(12), disc(16), disc(20), disc(9, (30, 30))])
        with pytest.raises(InputError, match="give kind"):
            segfuse.fuse(masks)

    @pytest.mark.parametrize("criterion", ["auto", "staple", "voi"])
    @pytest.mark.parametrize("kind", [None, "probabilities", "instances"])
    def test_maps_that_abstain_everywhere_give_void(self, criterion, kind):
        assert (segfuse.fuse([0 * BLANK + 9] * 2, criterion, kind=kind, void=9).labels == 9).all()

    def test_boolean_volumes_are_volumes(self):
        ball = np.linalg.norm(np.indices((31, 61, 57)) - 15, axis=0)
        consensus = segfuse.fuse([ball < radius for radius in (7, 8, 12)], keep_specks=True)
        assert_array_equal(consensus.labels, ball < 8)
        assert consensus.regions[0].box == (8, 8, 8, 15, 15, 15)

    @pytest.mark.parametrize("dtype", [bool, np.uint8])
    def test_stacked_masks_of_one_thing_are_its_raters(self, dtype):
        masks = np.stack([disc(20), disc(22), disc(25)]).astype(dtype)
        assert_array_equal(segfuse.fuse(masks).labels, masks[1])

    def test_nested_masks_may_be_either(self):
        masks = np.stack([disc(5), disc(15), disc(60)])
        with pytest.raises(InputError, match=r"kind='instances'.*kind='classes'"):
            segfuse.fuse(masks)
        assert len(segfuse.fuse(masks, kind="instances").instances) == 3
        assert_array_equal(segfuse.fuse(masks, kind="classes").labels, masks[1])

    def test_stacks_of_one_length_are_not_volumes(self):
        stack = np.stack([disc(9, (20, x)) for x in (20, 60, 100)])
        consensus = segfuse.fuse([stack, stack[::-1]])
        assert (consensus.kind, len(consensus.instances)) == ("instances", 3)

    @pytest.mark.parametrize("nothing", [[], np.zeros((0, 200, 200), bool), b"[]"])
    def test_a_model_that_found_nothing_votes_for_the_background(self, nothing):
        found = [Mask.of(disc(9))]
        assert_array_equal(segfuse.fuse([nothing, found, found]).labels, disc(9))
        assert not segfuse.fuse([nothing, found, nothing]).labels.any()

    def test_a_confident_mask_stays_whole(self):
        sure, unsure = Mask.of(disc(30)), Mask.of(disc(20, (100, 125)))
        masks = [Mask(200, 200, sure.counts, 0.98), Mask(200, 200, unsure.counts, 0.02)]
        assert_array_equal(segfuse.fuse(masks).labels == 1, disc(30))

    def test_ids_that_agree_are_classes_and_others_are_not(self):
        random = np.random.default_rng(0)
        cells = voronoi(random, (90, 120), 12)
        maps = [warped(random, 3 * cells + 2, 1) for _ in range(3)]
        shuffled = [random.permutation(np.arange(1, 99))[each] for each in maps]
        objects = [
            each * (ndimage.minimum_filter(each, 5) == ndimage.maximum_filter(each, 5))
            for each in shuffled
        ]
        kinds = [segfuse.fuse(each).kind for each in (maps, shuffled, objects)]
        assert kinds == ["classes", "regions", "instances"]

    def test_objects_that_were_counted_in_reading_order_are_not_classes(self):
        masks = [
            sum(disc(4, (20, 12 * n + 9)) for n in range(15) if n != lost) for lost in (11, 13)
        ]
        consensus = segfuse.fuse([ndimage.label(mask)[0] for mask in masks])
        assert (consensus.kind, len(consensus.instances)) == ("instances", 15)

    def test_a_binary_mask_is_one_instance_for_each_piece(self):
        mask = np.zeros((5, 9, 9), bool)
        mask[1:4, 2, 2] = mask[1:3, 6, 6] = True
        volumes = [mask.astype(np.uint8)] * 2
        assert [each.area for each in segfuse.fuse(volumes, kind="instances").instances] == [3, 2]


class TestInstances:
    def test_a_split_and_a_merge_are_outvoted(self):
        left, right = disc(15, (100, 80)), disc(14, (100, 110))
        whole = 1 * left + 2 * right
        split = whole + 4 * (left & (np.arange(200) < 80))
        labels = segfuse.fuse(
            [split, whole, 7 * (left | right), 3 - whole - 3 * (whole == 0), whole],
            kind="instances",
        ).labels
        assert_array_equal(labels, whole)

    def test_an_object_has_the_outline_of_those_who_drew_it(self):
        maps = [disc(8) * 1, disc(10) * 5, disc(12) * 2, BLANK * 0, BLANK * 0]
        assert_array_equal(segfuse.fuse(maps, kind="instances").labels, disc(10))
        assert not segfuse.fuse(maps, kind="instances", quorum=4).labels.any()

    def test_neighbours_that_only_one_drew_each_stay_two(self):
        maps = [disc(20, (100, 80)) * 1, disc(20, (100, 115)) * 1]
        assert len(segfuse.fuse(maps, kind="instances").instances) == 2

    def test_nuclei_in_a_volume(self, data):
        truth = segfuse.read_labels(data / "formats" / "labels-stardist" / "mask3d.tif")
        random = np.random.default_rng(0)
        shifted = [np.roll(truth, random.integers(-1, 2, 3), (0, 1, 2)) for _ in range(5)]
        maps = [np.append(0, 1 + random.permutation(200))[each] for each in shifted]
        consensus = segfuse.fuse(maps)
        assert consensus.kind == "instances"
        assert correct_instances(consensus.labels, truth) > np.median(
            [correct_instances(each, truth) for each in maps]
        )
        assert abs(len(consensus.instances) - (np.unique(truth).size - 1)) <= 2

    def test_nuclei_in_a_picture(self, data):
        truth = segfuse.read_labels(data / "formats" / "labels-stardist" / "mask2d.tif")
        maps = [perturbed(np.random.default_rng(seed), truth) for seed in range(5)]
        found = correct_instances(segfuse.fuse(maps).labels, truth)
        assert found > max(correct_instances(labels, truth) for labels in maps)


class TestProbabilities:
    @pytest.fixture
    def soft(self):
        return [ndimage.gaussian_filter(1.0 * disc(radius), 3) for radius in (20, 24, 30)]

    @pytest.mark.parametrize("in_bytes", [False, True])
    def test_one_class_is_averaged_by_weight(self, soft, in_bytes):
        maps = [(255 * each).round().astype(np.uint8) for each in soft] if in_bytes else soft
        consensus = segfuse.fuse(maps, weights=[1, 1, 2])
        mean = np.average(soft, axis=0, weights=[1, 1, 2])
        assert (consensus.kind, consensus.classes.tolist()) == ("probabilities", [0, 1])
        assert_allclose(consensus.probabilities, [1 - mean, mean], atol=0.002)
        assert_array_equal(consensus.labels, consensus.probabilities[1] >= 0.5)

    @pytest.mark.parametrize(("white", "scale"), [(255, 9), (65535, 1)])
    def test_deep_and_enlarged_pictures_are_shades(self, soft, white, scale):
        maps = [np.kron(white * each, np.ones((scale, scale))).astype(np.uint16) for each in soft]
        assert segfuse.fuse(maps).kind == "probabilities"

    def test_a_mask_with_a_label_to_ignore_is_no_picture_of_shades(self, soft):
        marked = np.where(disc(5, (9, 9)), 255, disc(24)).astype(np.uint8)
        assert segfuse.evaluate(soft[1], marked, void=255).dice > 0.98

    @pytest.mark.parametrize("axis", [0, -1])
    @pytest.mark.parametrize("shape", [(20, 30), (6, 20, 30)])
    def test_classes_are_first_or_last(self, axis, shape):
        maps = np.random.default_rng(0).dirichlet(np.ones(5), (3, *shape))
        consensus = segfuse.fuse([np.moveaxis(each, -1, axis) for each in maps])
        assert_allclose(np.moveaxis(consensus.probabilities, 0, -1), maps.mean(axis=0), atol=1e-6)
        assert_array_equal(consensus.labels, maps.mean(axis=0).argmax(axis=-1))

    def test_a_hard_mask_may_be_among_them_and_nan_abstains(self, soft):
        soft[0][:100] = np.nan
        consensus = segfuse.fuse([*soft[:2], disc(30) * np.uint8(255)])
        assert_allclose(
            consensus.probabilities[1], np.nanmean([*soft[:2], disc(30)], axis=0), atol=1e-6
        )

    @pytest.mark.parametrize(
        ("other", "message"),
        [
            (lambda soft: 8 * soft - 4, "sigmoid or softmax"),
            (lambda soft: np.array([soft, 1 - soft, 0 * soft]), "other classes"),
            (lambda soft: 3 * disc(9), "other classes"),
        ],
    )
    def test_what_does_not_fit_is_refused(self, soft, other, message):
        with pytest.raises(InputError, match=message):
            segfuse.fuse([soft[0], other(soft[1])])


class TestStaple:
    @pytest.mark.parametrize("seed", range(4))
    @pytest.mark.parametrize("axes", [2, 3])
    def test_masks_agree_with_simpleitk(self, seed, axes):
        masks, theirs = raters("masks", seed, 5, axes), sitk.STAPLEImageFilter()
        expected = sitk.GetArrayFromImage(theirs.Execute(list(map(sitk.GetImageFromArray, masks))))
        consensus = segfuse.fuse(masks, "staple")
        assert_allclose(consensus.probabilities[1], expected, atol=1e-3)
        assert_allclose(consensus.sensitivity, theirs.GetSensitivity(), atol=1e-4)
        assert_allclose(consensus.specificity, theirs.GetSpecificity(), atol=1e-4)
        assert consensus.report["inputs"][0]["sensitivity"] == round(consensus.sensitivity[0], 6)

    def test_tumours_agree_with_simpleitk(self, data):
        paths = sorted((data / "volumes" / "tumour-models").iterdir())
        whole = [segfuse.read_labels(path) for path in paths]
        box = ndimage.find_objects(ndimage.maximum_filter(np.any(whole, axis=0).view(np.uint8), 5))[
            0
        ]
        maps = [each[box] for each in whole]
        expected = sitk.GetArrayFromImage(
            sitk.MultiLabelSTAPLE(list(map(sitk.GetImageFromArray, maps)))
        )
        labels = segfuse.fuse(maps, "staple").labels
        assert (labels != expected).sum() < 0.002 * (expected > 0).sum()


def test_the_picture_settles_a_dispute():
    image = np.where(disc(40)[..., None], [200, 60, 40], [30, 90, 160]).astype(np.uint8)
    masks = [disc(36), disc(37), disc(44)]
    assert_array_equal(segfuse.fuse(masks).labels, masks[1])
    assert (segfuse.fuse(masks, image=image).labels != disc(40)).sum() < 50
    with pytest.raises(InputError, match="the image is 100x200"):
        segfuse.fuse(masks, image=image[:, :100])
