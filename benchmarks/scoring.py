"""Scoring against its peers, on the same maps and in the same run.

    PYTHONPATH=.tools/peers:.tools/oracles python -m benchmarks.scoring

requirements.txt says how to install pyEdgeEval, and `make test` installs panoptica.
"""

import argparse
import time
import warnings
from functools import cache

import nibabel
import numpy as np
import surface_distance
from scipy.io import loadmat
from sklearn.metrics import confusion_matrix

import segfuse
from benchmarks.berkeley import DATA, print_table
from segfuse.metrics.benchmark import find_samples
from segfuse.metrics.boundaries import BoundaryCounts
from segfuse.metrics.truths import Truths

THRESHOLDS = np.array([0.05, 0.1, 0.2, 0.4])  # around the best F, from fine to coarse
TOLERANCE = 2.0
LARGE = (600, 512, 512)


def volume(name):
    """Its array and its spacing, in the order z, y, x."""
    image = nibabel.load(DATA / "volumes" / f"{name}.nii.gz")
    spacing = tuple(map(float, image.header.get_zooms()[::-1]))
    return np.ascontiguousarray(np.asarray(image.dataobj).T), spacing


def volumes(first, second):
    (labels, spacing), (truth, _) = volume(first), volume(second)
    return [(labels, truth, spacing)]


def nodules(count):
    """The first two readers' masks of each nodule that both drew."""
    with np.load(DATA / "lidc" / "nodules.npz") as file:
        names = [name for name in file.files if "." not in name]
        cases = [(*file[name][:2], tuple(file[f"{name}.spacing"].tolist())) for name in names]
    return [case for case in cases if case[0].any() and case[1].any()][:count]


def nuclei(count, binary):
    """Each true map, and a prediction made of it: moved a little, and with some nuclei missed."""
    cases = []
    for path in sorted((DATA / "nuclei" / "val" / "labels").iterdir())[:count]:
        truth = segfuse.read_labels(path)
        labels = np.roll(truth * (truth % 7 > 0), (1, 2), (0, 1))
        cases.append((labels > 0, truth > 0, (1, 1)) if binary else (labels, truth, (1, 1)))
    return cases


def enlarged(cases):
    """The part of a volume that has labels, stretched to the size of a body CT."""
    [(labels, truth, _)] = cases
    sides = zip(np.nonzero(labels | truth), LARGE, strict=True)
    places = np.ix_(*(np.linspace(at.min(), at.max(), n).round().astype(int) for at, n in sides))
    return [(labels[places], truth[places], (1.0, 0.8, 0.8))]


def our_overlap(labels, truth, spacing):
    scores = segfuse.evaluate(labels, truth, kind="classes")
    return scores.dice, scores.iou


def their_overlap(labels, truth, spacing, ids):
    confusion = confusion_matrix(truth.ravel(), labels.ravel(), labels=ids)
    shared, both = confusion.diagonal()[ids > 0], (confusion.sum(0) + confusion.sum(1))[ids > 0]
    return np.mean(2 * shared / both), np.mean(shared / (both - shared))


def our_surfaces(labels, truth, spacing):
    scores = segfuse.evaluate(labels, truth, kind="classes", spacing=spacing, tolerance=TOLERANCE)
    return scores.hd95, scores.surface_dice


def their_surfaces(labels, truth, spacing, ids):
    scores = []
    for id_ in ids[ids > 0]:
        found = surface_distance.compute_surface_distances(truth == id_, labels == id_, spacing)
        hd95 = surface_distance.compute_robust_hausdorff(found, 95)
        scores.append((hd95, surface_distance.compute_surface_dice_at_tolerance(found, TOLERANCE)))
    return np.mean(scores, axis=0)


def our_instances(labels, truth, spacing):
    scores = segfuse.evaluate(labels, truth, kind="instances")
    return scores.pq, scores.rq


def their_instances(labels, truth, spacing, ids):
    result = panoptica_evaluator().evaluate(labels, truth, result_all=False)["ungrouped"]
    return result.pq, result.rq


@cache
def panoptica_evaluator():
    """It computes only what PQ needs."""
    import panoptica

    panoptica.disable_citation_reminder()
    return panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.UNMATCHED_INSTANCE,
        instance_matcher=panoptica.NaiveThresholdMatching(),
        instance_metrics=[panoptica.Metric.IOU],
        global_metrics=[],
    )


def timed(scorer, cases, seconds=1.0):
    """The least CPU time for one case, over as many rounds as fit in `seconds`, and the scores."""
    rounds = []
    while sum(rounds) < seconds:
        start = time.process_time()
        scores = [scorer(*case) for case in cases]
        rounds.append(time.process_time() - start)
    return min(rounds) / len(cases), np.array(scores)


def compare(title, peer, ours, theirs, data_sets):
    """A table with a row for each data set. The peer is told the ids, outside its time."""
    rows = []
    for name, cases in data_sets.items():
        told = [(*case, np.union1d(*map(np.unique, case[:2])).astype(int)) for case in cases]
        if not rows:  # warm
            ours(*cases[0]), theirs(*told[0])
        (seconds, scores), (peer_seconds, peer_scores) = timed(ours, cases), timed(theirs, told)
        times = [f"{1000 * each:,.2f}" for each in (seconds, peer_seconds)]
        difference = np.abs(scores - peer_scores).max()
        rows.append([name, *times, f"{peer_seconds / seconds:.1f}x", f"{difference:.0e}"])
    header = ["Maps", "segfuse, CPU ms", f"{peer}, CPU ms", "Speed", "Largest difference"]
    print_table(title, header, rows)


def compare_on_labels(parts, count, large):
    spine = volumes("spine-semantic/pred", "spine-semantic/ref")
    vertebrae = volumes("spine-unmatched-instance/pred", "spine-unmatched-instance/ref")
    classes = {
        "Lung nodules": nodules(count),
        "Nuclei as one mask, 2-D": nuclei(count, binary=True),
        "Brain tumour, 2 classes": volumes("tumour-models/isen-20", "tumour-fused/mav"),
        "Spine, 14 classes": spine,
    }
    instances = {"Nuclei, 2-D": nuclei(count, binary=False), "Spine, 22 instances": vertebrae}
    if large:
        classes["Spine at 512x512x600"] = enlarged(spine)
        instances["Spine at 512x512x600"] = enlarged(vertebrae)
    if "overlap" in parts:
        title = "The confusion matrix, Dice and IoU"
        compare(title, "scikit-learn", our_overlap, their_overlap, classes)
    if "surfaces" in parts:
        title = "HD95 and surface Dice of every class"
        compare(title, "surface-distance", our_surfaces, their_surfaces, classes)
    if "instances" in parts:
        compare("PQ and RQ", "panoptica", our_instances, their_instances, instances)


def our_boundaries(strength, annotations):
    truths = Truths([each["Segmentation"] for each in annotations])
    return [truths.boundaries(strength >= threshold) for threshold in THRESHOLDS]


def their_boundaries(strength, annotations):
    from pyEdgeEval.common.binary_label.evaluate_boundaries import (
        evaluate_boundaries_threshold_multiple_gts,
    )

    truths = [each["Boundaries"].astype(bool) for each in annotations]
    return np.transpose(evaluate_boundaries_threshold_multiple_gts(THRESHOLDS, strength, truths))


def compare_on_boundaries(count):
    folder = DATA / "bsds-bench"
    images = [
        (
            np.ascontiguousarray(loadmat(folder / "ucm2" / sample.truth.name)["ucm2"][2::2, 2::2]),
            loadmat(sample.truth, simplify_cells=True)["groundTruth"],
        )
        for sample in find_samples(folder)[:count]
    ]
    our_boundaries(*images[0]), their_boundaries(*images[0])  # warm
    results = {
        "segfuse": timed(our_boundaries, images),
        "pyEdgeEval": timed(their_boundaries, images),
    }
    print_table(
        f"Thinning one boundary map and matching it to every annotator ({len(images)} images)",
        ["Scorer", "CPU ms", "Speed", *(f"F at {threshold}" for threshold in THRESHOLDS)],
        [
            [
                name,
                f"{1000 * seconds / len(THRESHOLDS):.1f}",
                f"{results['pyEdgeEval'][0] / seconds:.0f}x",
                *(f"{BoundaryCounts(*row).f:.4f}" for row in counts.sum(axis=0)),
            ]
            for name, (seconds, counts) in results.items()
        ],
    )


def main():
    parts = ["overlap", "surfaces", "instances", "boundaries"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--count", type=int, help="most cases of one data set")
    parser.add_argument("--no-large", action="store_true", help="leave out 512x512x600")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=DeprecationWarning)  # surface-distance's
    if set(arguments.only) - {"boundaries"}:
        compare_on_labels(arguments.only, arguments.count, not arguments.no_large)
    if "boundaries" in arguments.only:
        compare_on_boundaries(arguments.count)


if __name__ == "__main__":
    main()
