import json
from collections import Counter
from itertools import combinations, permutations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import segfuse
from segfuse import InputError, Mask
from segfuse.core import NO_LIMITS, mask_stack, parse_options
from segfuse.core.mask_stack import MaskStack
from segfuse.data_sets import (
    DataSetOptions,
    Plan,
    decode_chunk,
    decode_images,
    each_data_set,
    encode_chunk,
    encode_images,
    fuse_chunk,
    packing,
    survey_chunk,
)
from segfuse.data_sets.matching import Matching
from segfuse.data_sets.outline import _triangle_blur, fused_outline
from segfuse.io import FORMATS, encode_data_set, read_data_sets
from segfuse.io.annotations.shapes import rasterise
from tests.annotations import cvat, labelme, polygon_result, result, square, task
from tests.data_sets import as_file, blob, box, document, scenes

STACKS = arrays(bool, st.tuples(st.integers(2, 5), st.integers(1, 7), st.integers(1, 7)))
CAT = box(10, 10, 40, 40)
HALVES = [box(10, 10, 20, 40), box(30, 10, 20, 40)]


def fuse(*raters, **options):
    """Each rater is their images, or else their objects on one image."""
    images = (each if isinstance(each, dict) else {"a.jpg": each} for each in raters)
    return segfuse.fuse_data_sets([as_file(document(each)) for each in images], **options)


def kept(consensus, image="a.jpg"):
    return [(each.name, each.mask.box) for each in consensus.data_set.images[image].objects]


def disputes(consensus):
    return Counter(kind for each in consensus.images["a.jpg"].objects for kind in each.disputes)


@given(STACKS)
def test_overlaps_and_unions_are_those_of_the_pixels(masks):
    stack = MaskStack.of(list(map(Mask.of, masks)))
    first, second, shared, _ = stack.overlaps()
    table = np.zeros((len(masks), len(masks)), int)
    table[first, second] = shared
    assert_array_equal(table, np.triu(np.einsum("ayx,byx->ab", 1 * masks, 1 * masks), 1))
    unions = stack.unions(np.arange(len(masks)) % 2, 3)
    even, odd = masks[::2].any(axis=0), masks[1::2].any(axis=0)
    assert unions.areas.tolist() == [even.sum(), odd.sum(), 0]
    assert unions.overlaps().shared.sum() == (even & odd).sum()


@given(STACKS.filter(np.any))
def test_an_outline_lies_between_what_all_drew_and_what_any_drew(masks):
    count, height, width = masks.shape
    stack = MaskStack.of(list(map(Mask.of, masks)))
    counts, ious = fused_outline(stack, np.arange(count), np.ones(count) / count, width)
    fused = Mask(height, width, counts).decode()
    assert_array_equal(counts, Mask.of(fused).counts)
    assert (masks.all(axis=0) <= fused).all()
    is_box = stack.areas == np.prod(stack.boxes[:, 2:] - stack.boxes[:, :2], axis=1)
    assert fused.any()
    assert (fused <= masks.any(axis=0)).all() or is_box.all()
    assert_allclose(ious, (masks & fused).sum(axis=(1, 2)) / (masks | fused).sum(axis=(1, 2)))


@pytest.mark.parametrize("size", [2, 3, 6])
def test_the_blur_is_a_triangle_filter(size):
    values = np.pad(np.random.default_rng(0).random((9, 7), np.float32), size)
    triangle = np.convolve(np.ones(size), np.ones(size)) / size**2
    expected = ndimage.convolve(values, np.outer(triangle, triangle))
    assert_allclose(_triangle_blur(values, size), expected, atol=1e-6)


def test_objects_overlap_and_say_who_drew_them():
    consensus = fuse(
        [box(10, 10, 40, 40), box(20, 20, 10, 10, "eye")],
        [box(20, 20, 10, 10, "nose"), box(10, 10, 50, 40)],
        [box(10, 10, 32, 40), box(20, 20, 10, 10, "eye"), box(90, 90, 9, 9)],
    )
    assert kept(consensus) == [("cat", (10, 10, 40, 40)), ("eye", (20, 20, 10, 10))]
    cat, eye, stray = consensus.report["images"][0]["objects"]
    assert [(vote["index"], vote["iou"]) for vote in cat["votes"]] == [(0, 1), (1, 0.8), (0, 0.8)]
    assert [vote["class"] for vote in eye["votes"]] == ["eye", "nose", "eye"]
    assert (cat["disputes"], eye["disputes"], stray["disputes"]) == ([], ["class"], ["presence"])
    assert not stray["kept"]


def test_two_raters_meet_halfway():
    consensus = fuse([blob(60, 60, 20)], [blob(60, 60, 26)])
    (fused,) = consensus.data_set.images["a.jpg"].objects
    assert fused.mask.area == pytest.approx(np.pi * (20**2 + 26**2) / 2, rel=0.03)


def test_the_surer_of_two_models_does_not_have_all_the_say():
    consensus = fuse([blob(60, 60, 20, score=0.9)], [blob(64, 60, 20, score=0.8)])
    assert consensus.images["a.jpg"].objects[0].box[0] in (41, 42)


def test_boxes_give_a_box():
    (fused,) = fuse([box(10, 10, 40, 40)], [box(14, 16, 40, 40)]).data_set.images["a.jpg"].objects
    assert (fused.mask.box, fused.mask.area) == ((12, 13, 40, 40), 1600)


def test_an_empty_image_is_a_vote_and_a_missing_one_is_not():
    other = {"b.jpg": [CAT]}
    drawn, empty = other | {"a.jpg": [CAT]}, other | {"a.jpg": []}
    assert not kept(fuse(drawn, empty, empty))
    assert kept(fuse(drawn, other, other)) == kept(fuse(drawn, other, other, quorum=2)) != []
    assert kept(fuse(drawn, empty, empty, quorum=1))
    assert not kept(fuse(drawn, drawn, empty, quorum=3))


def test_weights_decide_presence_class_and_mask():
    raters = [box(10, 10, 60, 40, "dog"), box(90, 90, 9, 9)], [CAT], [box(10, 10, 44, 40)]
    assert kept(fuse(*raters)) == [("cat", (10, 10, 44, 40))]
    assert kept(fuse(*raters, weights=[3, 1, 1])) == [
        ("dog", (10, 10, 60, 40)),
        ("cat", (90, 90, 9, 9)),
    ]
    assert kept(fuse(*raters, weights=[0, 1, 0], quorum=1)) == [("cat", (10, 10, 40, 40))]


def test_scores_weigh_masks_and_rank_objects():
    unsure, stray = box(10, 10, 50, 40, "dog", score=0.2), box(90, 90, 9, 9, score=0.6)
    models = [CAT | {"score": 0.9}], [unsure, stray], []
    first, second = fuse(*models).data_set.images["a.jpg"].objects
    assert (first.name, first.mask.box) == ("cat", (10, 10, 40, 40))
    assert (first.score, second.score) == pytest.approx(((0.9 + 0.2 * 0.8 / 2) / 3, 0.2))
    assert kept(fuse(*models, min_score=0.3)) == [("cat", (10, 10, 40, 40))]
    assert not kept(fuse([CAT | {"score": 1.0}], [], []))


@pytest.mark.parametrize(
    ("raters", "count", "splits", "merges"),
    [
        ([[CAT], [CAT], HALVES], 1, [0, 0, 1], [0, 0, 0]),
        ([[CAT], HALVES, HALVES], 2, [0, 0, 0], [1, 0, 0]),
        ([[CAT], HALVES], 2, [0, 1], [1, 0]),
        ([[CAT], HALVES, []], 2, [0, 1, 0], [1, 0, 0]),
    ],
)
def test_a_whole_or_its_parts_are_kept_and_never_both(raters, count, splits, merges):
    consensus = fuse(*raters)
    assert len(kept(consensus)) == count
    assert (disputes(consensus)["split"], disputes(consensus)["merge"]) == (1, 2)
    assert [each["splits"] for each in consensus.raters] == splits
    assert [each["merges"] for each in consensus.raters] == merges
    assert not any(each["missed"] or each["extra"] for each in consensus.raters[:2])


def test_a_reviewer_takes_one_rater_s_version():
    consensus = fuse([CAT, box(90, 90, 9, 9)], [CAT], HALVES)
    numbers = {each.box: n for n, each in enumerate(consensus.images["a.jpg"].objects)}
    whole, part, stray = numbers[10, 10, 40, 40], numbers[30, 10, 20, 40], numbers[90, 90, 9, 9]
    divided = consensus.take("a.jpg", whole, "input 2")
    assert sorted(kept(divided)) == [("cat", (10, 10, 20, 40)), ("cat", (30, 10, 20, 40))]
    assert kept(divided.take("a.jpg", part, "input 0")) == kept(consensus)
    added = consensus.take("a.jpg", stray, "input 0")
    assert len(json.loads(added.files()["consensus.coco.json"])["annotations"]) == 2
    assert kept(added.take("a.jpg", stray, "input 1")) == kept(consensus)
    with pytest.raises(InputError, match="did not have"):
        consensus.take("a.jpg", 0, "somebody")


def test_copies_come_back_whole():
    objects = [
        box(10.25, 10.5, 40, 40, attributes={"occluded": True}, score=1 / 3),
        box(10.25, 10.5, 40, 40, score=0.1),
        *(each | {"score": 0.7} for each in (*HALVES, box(70.1, 70.1, 0.1, 0.1))),
        blob(30, 30, 25, iscrowd=1, score=0.0),
    ]
    fused = json.loads(fuse(objects, objects, objects).files()["consensus.coco.json"])
    assert fused["annotations"] == document({"a.jpg": objects})["annotations"]


def test_attributes_are_voted_on():
    raters = [[CAT | {"attributes": {"pose": pose}}] for pose in ("lying", "sitting", "lying")]
    assert fuse(*raters).data_set.images["a.jpg"].objects[0].attributes == {"pose": "lying"}


@pytest.mark.parametrize(("ticks", "expected"), [("100", "0"), ("110", "1")])
def test_a_tick_needs_the_vote_too(ticks, expected):
    drawn = '<polygon label="cat" points="1,1;9,1;9,9" occluded="{}"/>'
    consensus = segfuse.fuse_data_sets([cvat(drawn.format(each)).encode() for each in ticks])
    assert f'occluded="{expected}"' in consensus.files()["consensus.cvat.xml"].decode()


def test_people_outvote_a_prediction_that_one_of_them_left_in():
    predicted = polygon_result(square(2, 2, 9), "cat") | {"score": 0.6}
    consensus = segfuse.fuse_data_sets(as_file([task("a.jpg", {1: [predicted], 2: [], 3: []})]))
    assert not kept(consensus)


def exported(objects, format):
    (data_set,) = read_data_sets(as_file(document({"a.jpg": objects})))
    (content,) = encode_data_set(data_set, format).values()
    return content


@pytest.mark.parametrize("format", ["coco", "labelme", "cvat"])
def test_people_who_correct_predictions_vote_as_if_those_had_no_scores(format):
    doubted, sure = CAT | {"score": 0.3}, box(100, 10, 30, 30, score=0.9)
    overlooked, redrawn = box(90, 90, 9, 9, score=0.6), box(10, 10, 40, 40, "dog")
    people = [doubted, sure, overlooked], [doubted, sure], [redrawn, sure]
    consensus = segfuse.fuse_data_sets([exported(each, format) for each in people])
    assert kept(consensus) == [("cat", (10, 10, 40, 40)), ("cat", (100, 10, 30, 30))]


def test_result_lists_keep_their_doubtful_objects_though_they_share_scores():
    sure, stray = CAT | {"score": 0.9}, box(90, 90, 9, 9, score=0.6)
    models = [exported(each, "coco-results") for each in ([sure, stray], [sure], [sure])]
    assert len(kept(segfuse.fuse_data_sets(models), "1")) == 2


def test_a_fused_region_has_each_of_its_labels():
    def drawn(side):
        value = {"points": square(10, 10, side), "polygonlabels": ["red", "car"]}
        return [result("polygonlabels", value)]

    files = segfuse.fuse_data_sets(as_file([task("a.jpg", {1: drawn(50), 2: drawn(70)})])).files()
    (region,) = json.loads(files["consensus.label-studio.json"])[0]["annotations"][0]["result"]
    assert region["value"]["polygonlabels"] == ["car", "red"]
    assert b"+" not in files["consensus.label-studio.xml"]


@pytest.mark.parametrize("format", ["labelme", "cvat", "label-studio", "yolo"])
def test_boxes_are_written_as_a_box(format):
    def as_read(files):
        photo = segfuse.io.encode_picture(np.zeros((30, 40), np.uint8))
        return read_data_sets(packing.zip_of((files | {"a.png": photo}).items()))[0]

    corners = [[[2, 2], [22, 12]], [[26, 16], [4, 6]]]
    drawn = [labelme([("cat", each, {"shape_type": "rectangle"})], "a.png") for each in corners]
    inputs = [as_read(encode_data_set(*read_data_sets(as_file(each)), format)) for each in drawn]
    (fused,) = as_read(segfuse.fuse_data_sets(inputs).files()).images["a.png"].objects
    assert_allclose(fused.corners, [[3, 4], [24, 14]], atol=1e-3)


def test_each_image_in_cvats_file_has_its_own_id():
    inputs = [cvat("", name).encode() for name in ("a.jpg", "a.jpg", "b.jpg")]
    written = ElementTree.fromstring(segfuse.fuse_data_sets(inputs).files()["consensus.cvat.xml"])
    assert [each.get("id") for each in written.findall("image")] == ["0", "1"]


def test_a_result_list_of_other_images_is_refused():
    stray = as_file([{"image_id": 99, "category_id": 1, "bbox": [1, 1, 5, 5], "score": 0.5}])
    with pytest.raises(InputError, match="input 1 is of images that no other input has"):
        segfuse.fuse_data_sets([as_file(document({"a.jpg": [CAT]})), stray])


def test_a_folder_is_several_raters_only_if_it_is_the_only_input():
    file = as_file(document({"a.jpg": [CAT]}))
    folder = packing.zip_of([("train.json", file), ("val.json", file)])
    assert len(segfuse.fuse_data_sets([folder]).raters) == 2
    with pytest.raises(InputError, match="input 1 has several files of the same images"):
        segfuse.fuse_data_sets([file, folder])


def test_a_heap_of_objects_fails_only_its_image(monkeypatch):
    monkeypatch.setattr(mask_stack, "MOST_OVERLAPS", 100)
    images = fuse(*[{"a.jpg": [CAT] * 10, "b.jpg": [CAT]}] * 2).images
    assert ("100 pairs" in images["a.jpg"].error, images["b.jpg"].error) == (True, None)


def test_drawings_without_pixels_are_not_all_compared():
    file = as_file(document({"a.jpg": [box(70.1, 70.1, 0.1, 0.1)] * 50}))
    versions = {rater: read_data_sets(file)[0].images["a.jpg"] for rater in "ab"}
    matching = Matching(versions, 0.25)
    assert sum(matching.iou(*pair) for pair in combinations(range(100), 2)) == 50
    assert list(map(len, matching.groups)) == [2] * 50


def test_neither_the_order_nor_the_names_of_the_inputs_matter(tmp_path):
    paths = [tmp_path / f"{n}.json" for n in range(3)]
    for number, path in enumerate(paths):
        path.write_bytes(as_file(document(scenes(0, 12, noise_seed=number), list("abc"))))
    files = segfuse.fuse_data_sets(paths).files()
    for order in permutations(paths):
        assert segfuse.fuse_data_sets(order, threads=2).files() == files
    renamed = segfuse.fuse_data_sets([path.read_bytes() for path in paths[::-1]]).files()
    assert renamed["consensus.coco.json"] == files["consensus.coco.json"]


def test_reliability_finds_the_careless_and_improves_the_result():
    raters = [scenes(1, 40, jitter, noise_seed=n) for n, jitter in enumerate([1, 4, 4, 4])]
    consensus, truth = fuse(*raters), as_file(document(scenes(1, 40, 0, noise_seed=9)))
    careful, *careless = (each["reliability"] for each in consensus.raters)
    assert careful > 1.5 > 1.1 > max(careless)
    weighed, plain = (
        segfuse.evaluate_data_set(each.data_set, truth).sq
        for each in (consensus, fuse(*raters, reliability=False))
    )
    assert weighed > plain + 0.005


def test_a_rater_s_bias_is_measured():
    usual = [CAT, box(60, 10, 20, 20), box(90, 10, 20, 20, "=dog"), box(10, 70, 20, 20)]
    biased = [box(10, 10, 50, 40), box(60, 10, 25, 20), box(90, 10, 25, 20), box(90, 90, 9, 9)]
    consensus = fuse(usual, usual, biased)
    expected = {"iou": 0.8, "size": 1.25, "missed": 0.25, "extra": 0.25, "confuses": "=dog"}
    assert expected.items() <= consensus.raters[2].items()
    assert b",'=dog,cat,1," in consensus.files()["raters.csv"]


def naive_alpha(units):
    """Krippendorff's definition, from each unit's values."""
    values = [value for unit in units for value in unit]
    within = sum(sum(a != b for a, b in permutations(unit, 2)) / (len(unit) - 1) for unit in units)
    across = len(values) ** 2 - sum(count**2 for count in Counter(values).values())
    return 1 - (len(values) - 1) * within / across


def test_the_agreement_is_krippendorff_s_alpha():
    consensus = fuse(*(scenes(2, count, noise_seed=count) for count in (2, 3, 4)))
    objects, pixels = [], []
    for image in (each for each in consensus.images.values() if len(each.raters) > 1):
        for each in image.objects:
            names = {vote.rater: vote.name for vote in each.votes}
            objects.append(list(map(names.get, image.raters)))
        covered = np.zeros((len(image.raters), 120 * 160), bool)
        for row, rater in zip(covered, image.raters, strict=True):
            for each in consensus.inputs[rater].images[image.name].objects:
                row |= each.mask.decode().ravel()
        pixels += covered.T.tolist()
    assert consensus.summary["object_alpha"] == pytest.approx(naive_alpha(objects), abs=1e-4)
    assert consensus.summary["pixel_alpha"] == pytest.approx(naive_alpha(pixels), abs=1e-4)


def test_chunks_travel_and_their_results_are_stored():
    files = [
        as_file(document({"\udce9.jpg": [box(9, 9, 30 + n, 30 - n), blob(70 + n, 60, 9)]}))
        for n in (0, 4)
    ]
    for format in ("labelme", "coco-panoptic"):
        plan = Plan.of(
            each_data_set(files, NO_LIMITS), parse_options(DataSetOptions, {"format": format})
        )
        plan = plan.surveyed(json.loads(json.dumps(list(map(survey_chunk, plan.survey_chunks())))))
        stored = [
            encode_images(fuse_chunk(decode_chunk(encode_chunk(each)))) for each in plan.chunks()
        ]
        images = {image.name: image for each in stored for image in decode_images(each)}
        direct = segfuse.fuse_data_sets(files, format=format)
        assert segfuse.DataSetConsensus(plan, images).files() == direct.files()


@pytest.mark.parametrize("format", FORMATS)
def test_files_in_another_format_are_those_that_the_option_gives(format):
    files = [as_file(document(scenes(2, 3, noise_seed=n))) for n in range(3)]
    asked = segfuse.fuse_data_sets(files, format=format).files()
    assert segfuse.fuse_data_sets(files, format="yolo").files(format) == asked


@given(arrays(bool, (6, 7)))
def test_a_reviews_rings_hold_just_the_masks_pixels(inside):
    drawn = {"size": [6, 7], "counts": [0, 0, *Mask.of(inside).counts.tolist()]}
    (shown,) = segfuse.fuse_data_sets([as_file([drawn])] * 2).review("image")["objects"]
    assert shown["outline"] == shown["votes"][1]["outline"]
    filled = np.zeros_like(inside)
    for ring in shown["outline"]:
        filled ^= rasterise([np.reshape(ring, (-1, 2)).astype(float)], 6, 7).decode()
    assert_array_equal(filled, inside)


@pytest.mark.parametrize(
    ("raters", "options", "message"),
    [
        ([[CAT]], {}, "only rater"),
        ([{"a.jpg": [CAT]}, {"b.jpg": [CAT]}], {}, "no image is in two inputs"),
        ([[CAT], [CAT]], {"weights": [1]}, "1 weights for 2 raters"),
        ([[CAT], [CAT]], {"quorum": 3}, "only 2 raters"),
    ],
)
def test_what_cannot_be_fused_is_refused(raters, options, message):
    with pytest.raises(InputError, match=message):
        fuse(*raters, **options)


def test_two_real_raters_give_the_same_in_either_order(data):
    first, second = (data / "lvis" / f"{name}.json" for name in ("r1", "r2"))
    consensus = segfuse.fuse_data_sets([first, second])
    assert consensus.files() == segfuse.fuse_data_sets([second, first]).files()
    assert consensus.summary["image_count"] == 100
    assert 0 < consensus.summary["disputes"]["split"] < consensus.summary["disputes"]["presence"]
