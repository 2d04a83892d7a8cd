"""Fusing people's maps, and the methods `nmf` and `fastcon`, on BSDS val and on made-up inputs.

python -m benchmarks.fusion [annotators] [junk] [instances] [methods]
"""

import sys
import time
from functools import partial

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy.optimize import linear_sum_assignment
from skimage.segmentation import felzenszwalb

import segfuse
from benchmarks.berkeley import DATA, load, print_table
from benchmarks.speed import median_seconds
from segfuse.metrics.truths import Truths
from tests.maps import JUNK, correct_instances, perturbed

CRITERIA = "voi", "fmeasure", "nmf"
STAPLE = "Hungarian matching, then `MultiLabelSTAPLE`"


def fused(maps, criterion="auto", kind=None):
    return segfuse.fuse(maps, criterion, kind=kind, threads=1).labels


def matched(maps):
    """As SimpleITK images with the first map's ids. A region without a partner gets a new id."""
    first = np.unique(maps[0], return_inverse=True)[1]
    images, known = [first], first.max() + 1
    for labels in maps[1:]:
        own = np.unique(labels, return_inverse=True)[1]
        shape = own.max() + 1, first.max() + 1
        shared = np.bincount((own * shape[1] + first).ravel(), minlength=np.prod(shape))
        rows, columns = linear_sum_assignment(shared.reshape(shape), maximize=True)
        ids = np.full(shape[0], -1)
        ids[rows] = columns
        new = np.flatnonzero(ids < 0)
        ids[new], known = known + np.arange(new.size), known + new.size
        images.append(ids[own])
    return [sitk.GetImageFromArray(image.astype(np.uint16)) for image in images]


def mean_scores(results, truths):
    scores = [truth.regions(labels) for labels, truth in zip(results, truths, strict=True)]
    return np.mean([(s.pri, s.voi, s.covering) for s in scores], axis=0).tolist()


def held_out():
    """For each image, all annotators but the first; and the first."""
    everyone = [truths.maps for _, truths in load(["val"])]
    return [maps[1:] for maps in everyone], [Truths(maps[:1]) for maps in everyone]


def most_central_first(maps):
    """So that the peers match ids to the best reference. They are not charged for finding it."""
    everyone = Truths(maps)
    return sorted(maps, key=lambda labels: everyone.regions(labels).voi)


def annotators():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    inputs, truths = held_out()
    inputs = list(map(most_central_first, inputs))
    contestants = {
        STAPLE: lambda maps: sitk.GetArrayFromImage(sitk.MultiLabelSTAPLE(matched(maps))),
        "Hungarian matching, then `LabelVoting`": lambda maps: sitk.GetArrayFromImage(
            sitk.LabelVoting(matched(maps))
        ),
    } | {f"`{criterion}`": partial(fused, criterion=criterion) for criterion in CRITERIA}
    rows, seconds = (
        [["The most central input", *mean_scores([maps[0] for maps in inputs], truths), "", ""]],
        {},
    )
    for name, fuse in contestants.items():
        fuse(inputs[0])
        start = time.process_time()
        results = [fuse(maps) for maps in inputs]
        seconds[name] = (time.process_time() - start) / len(inputs)
        speed = f"{seconds[name] * 1000:.1f}", f"{seconds[STAPLE] / seconds[name]:.1f}"
        rows.append([name, *mean_scores(results, truths), *speed])
    header = ["", "PRI", "VoI", "Covering", "CPU ms", "Times as fast as STAPLE"]
    print_table("All annotators but the first, against the first", header, rows)


def junk():
    inputs, truths = held_out()
    random = np.random.default_rng(0)

    def of_another_image(index):
        alike = [m for n, m in enumerate(inputs) if n != index and m[0].shape == shapes[index]]
        return alike[random.integers(len(alike))][0]

    shapes = [maps[0].shape for maps in inputs]
    makers = {name: lambda n, make=make: make(random, shapes[n]) for name, make in JUNK.items()}
    makers["maps of other images"] = of_another_image
    clean = mean_scores(map(fused, inputs), truths)[1]
    rows = [["none", clean, None, None]]
    for name, make in makers.items():
        results, marked = [], []
        for index, maps in enumerate(inputs):
            consensus = segfuse.fuse([*(make(index) for _ in maps[1:]), *maps])
            results.append(consensus.labels)
            marked += consensus.outliers[: len(maps) - 1].tolist()
        voi = mean_scores(results, truths)[1]
        rows.append([name, voi, f"{voi - clean:+.3f}", f"{np.mean(marked):.0%}"])
    header = ["Junk", "VoI", "Change", "Marked as outliers"]
    print_table("With as many junk maps as good ones less one", header, rows)


def instances():
    truth = segfuse.read_labels(DATA / "formats" / "labels-stardist" / "mask2d.tif")
    random, rows = np.random.default_rng(0), []
    for count in (3, 5, 9):
        maps = [perturbed(random, truth) for _ in range(count)]
        average = np.mean([correct_instances(labels, truth) for labels in maps])
        found = [
            correct_instances(fused(maps, each, "instances"), truth) for each in ("vote", *CRITERIA)
        ]
        rows.append([count, f"{average:.1f}", *found])
    title = f"Correct instances (IoU above 0.5) of {np.unique(truth).size - 1}"
    print_table(title, ["Perturbed copies", "Average input", "vote", *CRITERIA], rows)


def methods():
    samples, rows = list(load(["val"])), []
    contestants = {"peer": partial(felzenszwalb, scale=300, sigma=0.8, min_size=1000)}
    for method in ("nmf", "fastcon"):
        contestants[method] = partial(segfuse.segment, method=method, threads=1)
    seconds = median_seconds(contestants, [image for image, _ in samples[::10]])
    for method in ("nmf", "fastcon"):
        scores = []
        for image, truths in samples:
            run = partial(contestants[method], image, checkpoint={})
            scores.append([truths.regions(run(clusters=k).labels) for k in (None, *range(3, 13))])
        automatic = np.mean([(s[0].pri, s[0].voi, s[0].covering) for s in scores], axis=0)
        best = float(np.mean([max(each.pri for each in s[1:]) for s in scores]))
        rows.append([method, best, *automatic, f"{seconds[method] / seconds['peer']:.2f}"])
    header = ["", "PRI, best count of 3 to 12", "PRI", "VoI", "Covering", "Times felzenszwalb"]
    print_table("The methods; but for the first column, with the automatic count", header, rows)


PARTS = {part.__name__: part for part in (annotators, junk, instances, methods)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
