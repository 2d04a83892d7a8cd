"""What `segfuse.fuse` promises."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from segfuse import Mask
from segfuse.fusion import CRITERIA
from segfuse.outputs import consensus_outputs
from tests.maps import JUNK, correct_instances, mosaic, perturbed, voronoi, warped
from tests.unit.engine import naive
from tests.unit.engine.naive import blobs, seeds, shapes

each_criterion = pytest.mark.parametrize("criterion", CRITERIA)
each_without_ids = pytest.mark.parametrize("criterion", ["voi", "fmeasure", "nmf"])


def halves(column, ids=(1, 2)):
    return np.where(np.indices((30, 40))[1] < column, *ids)


def drawings(count):
    random = np.random.default_rng(0)
    cells = voronoi(random, (90, 120), 8)
    return [warped(random, cells, 1.5) for _ in range(count)]


@each_criterion
@settings(max_examples=25)
@given(seeds, shapes, st.sampled_from([None, 0]))
def test_identical_maps_come_back_unchanged(criterion, seed, shape, void):
    labels = np.array([0, 0, -1, 2_000_000_000, 2**40 + 2_000_000_000])[blobs(seed, shape)]
    consensus = segfuse.fuse([labels] * 3, criterion, void=void)
    assert_array_equal(consensus.labels, labels, strict=True)
    assert not consensus.disagreement.any()
    assert not consensus.outliers.any()


@each_criterion
@settings(max_examples=25)
@given(seeds, shapes, st.integers(2, 12), st.sampled_from([None, 1]))
def test_any_maps_give_a_whole_result(criterion, seed, shape, count, void):
    maps = np.array([blobs([seed, n], shape) for n in range(count)], np.uint8)
    maps.flags.writeable = False
    consensus = segfuse.fuse(maps, criterion, void=void)
    if void:
        assert_array_equal(consensus.labels == void, (maps[consensus.weights > 0] == void).all(0))
    assert consensus.weights.mean() == pytest.approx(1)
    assert 0 <= consensus.disagreement.min() <= consensus.disagreement.max() <= 1
    assert sum(region.area for region in consensus.regions) == (consensus.labels != void).sum()
    outputs = consensus_outputs(False, consensus.classes is not None, False)
    assert all(output.render(consensus) for output in outputs.values())


@each_without_ids
def test_the_inputs_numbering_does_not_matter(criterion):
    maps, random = drawings(5), np.random.default_rng(1)
    results = [
        segfuse.fuse(each, criterion, kind="regions").labels + 1
        for each in (maps, [random.permutation(900)[labels] for labels in maps])
    ]
    assert_array_equal(*map(naive.components, results))


@each_criterion
def test_small_things_survive_if_most_maps_have_them(criterion):
    plain = 5 * (halves(20).repeat(4, axis=0).repeat(4, axis=1) - 1)
    fine = plain.copy()
    fine[10, 10], fine[30:33, 20:23], fine[60, 5:60] = 7, 8, 9
    fine[np.arange(70, 100), np.arange(10, 40)] = 3
    assert_array_equal(segfuse.fuse([plain, fine, fine, plain, fine], criterion).labels, fine)
    if criterion != "fmeasure":  # which is content with a boundary that is nearly right
        assert_array_equal(segfuse.fuse([fine, plain, plain, fine, plain], criterion).labels, plain)


@each_criterion
def test_an_instance_survives_that_the_most_central_map_lacks(criterion):
    whole = np.zeros((40, 140), np.uint8)
    for label in range(1, 7):
        whole[15:21, 20 * label - 6 : 20 * label] = label
    maps = [np.where(whole == lost, 0, whole) for lost in range(1, 6)]
    assert_array_equal(segfuse.fuse(maps, criterion).labels, whole)


@each_without_ids
def test_no_specks_appear(criterion):
    def smallest(labels):
        return np.bincount(naive.components(labels + 1).ravel())[1:].min()

    random, cells = np.random.default_rng(2), np.arange(20).reshape(4, 5)
    tiles = cells.repeat(24, axis=0).repeat(24, axis=1)
    maps = [np.roll(tiles, random.integers(-3, 4, 2), (0, 1))[12:-12, 12:-12] for _ in range(6)]
    assert smallest(segfuse.fuse(maps, criterion).labels) > 32


@pytest.mark.parametrize("criterion", ["voi", "vote"])
def test_a_speck_that_only_the_overlap_makes_is_removed_unless_kept(criterion):
    across, down, plain = maps = np.zeros((3, 30, 30), int)
    across[10:12], down[:, 10:12] = 1, 1
    maps[:, 25:] = 2
    assert_array_equal(segfuse.fuse(maps, criterion).labels, plain)
    assert segfuse.fuse(maps, "vote", keep_specks=True).labels[10, 10] == 1


@each_without_ids
def test_agreed_ids_are_kept_and_the_others_numbered(criterion):
    maps = [halves(20, (0, other)) for other in (11, 12, 13)]
    assert_array_equal(segfuse.fuse(maps, criterion, kind="regions").labels, halves(20, (0, 1)))


def test_new_ids_widen_the_type_when_they_must():
    signed = np.arange(256).reshape(16, 16).astype(np.int8)
    assert segfuse.fuse([signed, signed]).labels.dtype == np.int8
    assert_array_equal(segfuse.fuse([signed, ~signed]).labels.ravel(), np.arange(1, 257))


@each_criterion
def test_a_heavy_map_outweighs_two(criterion):
    maps = [halves(10), halves(25), halves(25)]
    assert_array_equal(segfuse.fuse(maps, criterion).labels, maps[1])
    assert_array_equal(segfuse.fuse(maps, criterion, weights=[5, 1, 1]).labels, maps[0])
    assert_array_equal(segfuse.fuse(maps, criterion, weights="1,0,0").labels, maps[0])


@each_criterion
def test_void_abstains(criterion):
    whole = halves(20)
    maps = [whole.copy() for _ in range(3)]
    maps[0][:12], maps[1][:15], maps[2][20:] = 255, 255, 255
    for labels in (*maps, whole):
        labels[:3, :3] = 255
    consensus = segfuse.fuse(maps, criterion, void=255)
    assert_array_equal(consensus.labels, whole)
    assert not consensus.disagreement.any()


def test_maps_that_never_meet_are_no_outliers():
    left, right = halves(20, (4, 0)), halves(20, (0, 6))
    consensus = segfuse.fuse([left, right], void=0)
    assert_array_equal(consensus.labels, left + right)
    assert consensus.report["pairwise"] == [[1, None], [None, 1]]
    assert consensus.regions[0].matches == (4, None)


@given(seeds, shapes, st.integers(2, 6))
def test_a_vote_never_invents_a_class(seed, shape, count):
    maps = np.array([blobs([seed, n], shape) for n in range(count)])
    assert (segfuse.fuse(maps, "vote").labels == maps).any(axis=0).all()


@pytest.mark.parametrize("kind", JUNK)
@pytest.mark.parametrize("count", [4, 20])
def test_junk_is_marked_and_changes_nothing_even_if_it_is_all_alike(kind, count):
    good = drawings(count)
    junk = [JUNK[kind](np.random.default_rng(0), good[0].shape)] * (count - 1)
    consensus = segfuse.fuse(junk + good)
    assert consensus.outliers.tolist() == [True] * len(junk) + [False] * count
    assert not consensus.weights[: len(junk)].any()
    assert segfuse.evaluate(consensus.labels, [segfuse.fuse(good).labels]).voi < 0.03


def test_three_hundred_maps_from_a_generator():
    random = np.random.default_rng(0)
    consensus = segfuse.fuse(mosaic(random, (60, 80)) for _ in range(300))
    assert consensus.agreement.shape == (300,)
    assert len(consensus.regions) == 60


def test_perturbed_nuclei_fuse_to_more_correct_instances(data):
    truth = segfuse.read_labels(data / "formats" / "labels-stardist" / "mask2d.tif")
    maps = [perturbed(np.random.default_rng(seed), truth) for seed in range(5)]
    found = correct_instances(segfuse.fuse(maps).labels, truth)
    assert found > max(correct_instances(labels, truth) for labels in maps)


def test_the_criteria_follow_their_options():
    maps = [halves(20), halves(20), halves(20) + 2 * halves(30)]
    counts = [len(segfuse.fuse(maps, "fmeasure", alpha=alpha).regions) for alpha in (0.05, 0.9)]
    assert counts == [3, 2]
    assert [len(segfuse.fuse(drawings(4), "nmf", clusters=k).regions) for k in (1, 3)] == [1, 3]
    one, three = (segfuse.fuse(drawings(4), "fmeasure", threads=n).labels for n in (1, 3))
    assert_array_equal(one, three)


def test_the_result_explains_itself(tmp_path):
    maps = [halves(30, (1, 2)), halves(30, (5, 6)), halves(30, (1, 2)), halves(28, (8, 7))]
    consensus = segfuse.fuse(maps, names=["a", "b", "=c", "d"], kind="regions")
    assert_allclose(consensus.agreement[:3], 1)
    assert_allclose(consensus.pairwise[0], consensus.agreement)
    assert_allclose(consensus.disagreement, (halves(28) != halves(30)) / 4)
    narrow, wide = consensus.regions
    assert (narrow.box, narrow.matches, wide.matches) == (
        (30, 0, 10, 30),
        (2, 6, 2, 7),
        (1, 5, 1, 8),
    )
    assert narrow.dispute == pytest.approx((1 - 10 / 12) / 4, abs=1e-4)

    for name in ("a.report.json", "a.regions.csv", "a.disagreement.png"):
        segfuse.save(tmp_path / name, consensus)
    assert json.loads((tmp_path / "a.report.json").read_text())["inputs"][3]["name"] == "d"
    assert "height,a,b,'=c,d" in (tmp_path / "a.regions.csv").read_text()
    heat = segfuse.read_image(tmp_path / "a.disagreement.png")
    assert heat[5, 28, 0] > 100 > heat[5, 5, 0]


def test_a_map_that_joins_two_regions_disputes_the_smaller():
    split = halves(10) + 2 * halves(32)
    consensus = segfuse.fuse([split, split, halves(10)], kind="regions")
    assert_allclose(consensus.disagreement, (halves(32) == 2) / 3)


class TestMasks:
    @pytest.fixture
    def stack(self):
        part, whole, twin, peeping, _ = stack = np.zeros((5, 40, 60), bool)
        part[10:15, 10:15], whole[5:30, 5:30], twin[5:30, 5:29] = True, True, True
        peeping[35:38, 40:50] = True
        return stack

    def test_small_masks_lie_on_large_ones_and_duplicates_join(self, stack):
        expected = 2 * stack[1] - stack[0] + 4 * stack[3]
        assert_array_equal(segfuse.fuse(stack).labels, expected)
        assert_array_equal(segfuse.fuse([Mask.of(mask) for mask in stack]).labels, expected)
        assert_array_equal(segfuse.fuse([stack, expected, stack]).labels, expected)

    def test_a_mask_that_its_parts_hide_leaves_no_sliver(self):
        whole, left, right = stack = np.zeros((3, 20, 30), bool)
        whole[2:18, 2:28], left[2:18, 2:15], right[2:18, 16:28] = True, True, True
        assert np.unique(segfuse.fuse(stack).labels).tolist() == [0, 2, 3]

    def test_the_total_area_is_bounded(self):
        huge = Mask(10_000, 10_000, np.array([0, 10**8]))
        with pytest.raises(segfuse.LimitError, match="cover 10,000,000,000 pixels in all"):
            segfuse.fuse([huge] * 100)


@pytest.mark.parametrize(
    ("maps", "options", "message"),
    [
        ([halves(5)], {}, "map 0 is the only map: give two or more"),
        (halves(5), {}, "map 0 is the only map"),
        ([], {}, "there are no maps"),
        ([halves(5), halves(5).T], {"names": "ab"}, "a is 40x30 pixels but b is 30x40"),
        ([halves(5), halves(5) * 1.5], {}, "map 1: its values run from 1.5 to 3"),
        (["a.png", "b.png"], {}, "a.png: cannot open the file"),
        ([np.zeros((9, 9, 3), int)] * 2, {}, "map 0: .* may be colours or a thin volume"),
        ([Mask(2, 2, np.array([0, 9]))], {}, "mask 0: its counts do not add up"),
        ([halves(5)] * 2, {"weights": [1]}, "1 weights for 2 maps"),
        ([halves(5)] * 2, {"weights": [0, 0]}, "every weight is 0"),
        ([halves(5)] * 2, {"weights": [1, -1]}, "weights=-1"),
        ([halves(5)] * 2, {"alpha": 0.5}, "unknown option 'alpha'"),
        ([halves(5)] * 2, {"criterion": "mean"}, "the criteria are auto, vote, staple, voi"),
        ([np.arange(6400).reshape(80, 80)] * 2, {"criterion": "nmf"}, "too many to factorise"),
    ],
)
def test_bad_input_is_explained(maps, options, message):
    with pytest.raises(segfuse.InputError, match=message):
        segfuse.fuse(maps, **options)


@each_criterion
def test_a_fusion_can_be_canceled_between_any_two_maps(criterion):
    def cancel(stage, done):
        if len(unread) < 9:
            raise TimeoutError

    unread = [np.eye(4, dtype=int)] * 10
    with pytest.raises(TimeoutError):
        segfuse.fuse((unread.pop() for _ in range(10)), criterion, progress=cancel)
    assert len(unread) == 8


def test_the_command_and_the_outputs_load_no_numba():
    script = "import sys, segfuse_cli.commands.fuse; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@each_criterion
def test_on_nearly_empty_maps_the_majority_decides_each_instance(criterion):
    maps = np.zeros((3, 64, 64), np.int32)
    for labels, instances in zip(maps, [(1,), (2, 3), (1, 3)], strict=True):
        for number in instances:
            labels[5:9, 10 * number :][:, :4] = number
    consensus = segfuse.fuse(maps, criterion)
    assert not consensus.outliers.any()
    assert_array_equal(consensus.labels, maps[2])


@each_criterion
def test_maps_of_adjoining_parts_keep_their_background(criterion):
    whole = np.zeros((48, 64), np.uint8)
    whole[5:20, 5:20], whole[25:40, 30:55] = 3, 9
    left, right = whole.copy(), whole.copy()
    left[:, 24:], right[:, :24] = 255, 255
    assert_array_equal(segfuse.fuse([left, left, right, right], criterion, void=255).labels, whole)


def test_a_thin_mask_outlives_those_that_cross_it_and_a_void_id():
    masks = np.zeros((4, 64, 64), bool)
    masks[0, 30, 2:62] = True
    for number in (1, 2, 3):
        masks[number, 20:40, 2 + 15 * number] = True
    assert np.bincount(segfuse.fuse(masks, void=2).labels.ravel())[1:].tolist() == [
        57,
        0,
        20,
        20,
        20,
    ]
    with pytest.raises(segfuse.InputError, match="give kind"):
        segfuse.fuse(masks.astype(np.uint8))


@each_criterion
def test_the_rims_on_which_maps_disagree_become_no_instances(criterion):
    y, x = np.indices((40, 80))
    maps = [
        sum(n * (np.hypot(y - 20 - dy, x - 25 * n - dx) < 9) for n in (1, 2))
        for dy, dx in [(0, 0), (2, 1), (-1, 2), (1, -2), (-2, -1)]
    ]
    assert_array_equal(np.unique(segfuse.fuse(maps, criterion, kind="instances").labels), [0, 1, 2])
