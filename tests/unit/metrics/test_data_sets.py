import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import segfuse
from tests.data_sets import as_file, blob, box, document, scenes

COCO_FIGURES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large", "ar1", "ar10", "ar100"]


@pytest.mark.parametrize("seed", range(6))
def test_ap_is_that_of_pycocotools(seed, tmp_path):
    random, classes = np.random.default_rng(seed), list("abcd")
    truth = document(scenes(seed, 15, 0), classes)
    for each in truth["annotations"]:
        each.update(
            iscrowd=int(random.random() < 0.15), area=each["area"] * random.uniform(0.7, 1.4)
        )
    random.shuffle(truth["images"])
    views = [scenes(seed, 14, noise_seed=n) for n in (1, 2)]
    views[0]["0.jpg"] += [blob(*random.integers(5, 60, 3), "a") for _ in range(110)]
    views[0]["1.jpg"] += [blob(50, 50, 9, "d")]
    results = [each for view in views for each in document(view, classes)["annotations"]]
    dropped = {"id", "area", "iscrowd"} | ({"bbox"} if seed % 2 else set())
    results = [
        {key: each[key] for key in each.keys() - dropped} | {"score": round(random.random(), 1)}
        for each in results
    ]
    (path := tmp_path / "truth.json").write_bytes(as_file(truth))
    scores = segfuse.evaluate_data_set(as_file(results), path)

    official = COCOeval(true := COCO(path), true.loadRes(results), "segm")
    official.evaluate(), official.accumulate(), official.summarize()
    ours = [-1 if (score := getattr(scores, name)) is None else score for name in COCO_FIGURES]
    assert ours == pytest.approx(official.stats[:9], abs=1e-12)
    assert scores.classes["b"]["ap"] == pytest.approx(
        official.eval["precision"][:, :, 1, 0, 2].mean()
    )
    assert "ap" not in scores.classes["d"]


def test_pq_and_miou_are_pooled_by_class():
    truth = {
        "a.jpg": [box(0, 0, 10, 10), box(50, 50, 40, 40, iscrowd=1), box(0, 0, 20, 20, "dog")],
        "b.jpg": [box(0, 0, 30, 10)],
    }
    found = [
        box(0, 0, 10, 8),
        box(50, 50, 10, 10),
        box(20, 0, 10, 10, score=0.1),
        box(0, 0, 20, 20, "dog"),
    ]
    files = as_file(document({"a.png": found}, ["dog", "cat"])), as_file(document(truth))
    scores = segfuse.evaluate_data_set(*files)
    assert (scores.true_positives, scores.false_positives, scores.false_negatives) == (2, 1, 1)
    assert (scores.pq, scores.iou) == pytest.approx(((0.8 / 2 + 1) / 2, (180 / 2100 + 1) / 2))
    assert scores.missing == ("b.jpg",)
    sure = segfuse.evaluate_data_set(*files, min_score=0.5)
    assert (sure.classes["cat"]["pq"], sure.classes["cat"]["iou"]) == pytest.approx(
        (0.8 / 1.5, 0.09)
    )
    assert sure.ap == scores.ap


def test_results_for_other_images_are_refused():
    files = (as_file(document({name: [box(0, 0, 9, 9)]})) for name in ("a.jpg", "b.jpg"))
    with pytest.raises(segfuse.InputError, match="other images"):
        segfuse.evaluate_data_set(*files)


def folders(tmp_path, pairs):
    for number, (mine, true) in enumerate(pairs):
        segfuse.write_labels(tmp_path / "mine" / "deep" / f"{number}.labels.png", np.array(mine))
        segfuse.write_labels(tmp_path / "true" / "deep" / f"{number}.tif", np.array(true))
    return tmp_path / "mine", tmp_path / "true"


@pytest.mark.parametrize(
    ("kind", "names"), [("classes", ["iou", "dice"]), ("instances", ["pq", "sq"])]
)
def test_a_folder_scores_like_its_maps_side_by_side(tmp_path, kind, names):
    random = np.random.default_rng(0)
    true = random.integers(4, size=(3, 8, 8))
    mine = np.where(random.random(true.shape) < [[[0.1]], [[0.3]], [[0.6]]], 1, true)
    if kind == "instances":
        mine, true = (
            (each + 4 * np.arange(3)[:, None, None]) * (each > 0) for each in (mine, true)
        )
    scores = segfuse.evaluate_data_set(*folders(tmp_path, zip(mine, true, strict=True)), kind=kind)
    whole = segfuse.evaluate(np.hstack(mine), np.hstack(true), kind=kind)
    assert [getattr(scores, n) for n in names] == pytest.approx([getattr(whole, n) for n in names])


def test_masks_of_1_and_of_255_are_one_class_and_a_bad_file_is_named(tmp_path):
    pairs = [([[0, 1, 1]], [[0, 0, 255]]), ([[0, 0, 0]], [[0, 255, 255]]), ([[0, 1]], [[0, 1, 1]])]
    scores = segfuse.evaluate_data_set(*folders(tmp_path, pairs))
    assert (scores.kind, scores.image_count, scores.iou) == ("classes", 2, 0.25)
    assert list(scores.errors) == ["deep/2"]
