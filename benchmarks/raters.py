"""Fusing masks, probabilities and volumes with default settings, beside SimpleITK.

python -m benchmarks.raters [nodules] [photos] [tumours] [scans]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk  # noqa: N813

import segfuse
from benchmarks import masks
from benchmarks.berkeley import DATA, print_table

SCAN = 600, 512, 512


def dice(mask, truth):
    return 2 * np.count_nonzero(mask & truth) / (np.count_nonzero(mask) + np.count_nonzero(truth))


def images(maps):
    return [sitk.GetImageFromArray(each) for each in maps]


def nodules():
    fusers = {
        "One reader": lambda maps: maps[0],
        "Majority": lambda maps: np.mean(maps, axis=0) > 0.5,
        "SimpleITK's `STAPLE`": lambda maps: (
            sitk.GetArrayFromImage(sitk.STAPLE(images(maps))) > 0.5
        ),
        "`staple`": lambda maps: segfuse.fuse(maps, "staple").labels,
        "Default": lambda maps: segfuse.fuse(maps).labels,
    }
    archive = np.load(DATA / "lidc" / "nodules.npz")
    readings = [archive[name] for name in archive if not name.endswith(".spacing")]
    cases = [(np.roll(each, -n, axis=0)[1:], each[n] > 0) for each in readings for n in range(4)]
    rows = [
        [name, f"{np.mean([dice(fuse(list(maps)) > 0, truth) for maps, truth in cases]):.4f}"]
        for name, fuse in fusers.items()
    ]
    print_table("LIDC: three readers against the fourth, in turn", ["", "Dice"], rows)


def photos():
    rows = []
    for name, cases in ("`crowd`", masks.crowd()), ("`saliency`", masks.saliency()):
        scores, segmented = [], {}
        for image, truth, maps in cases:
            segmented = {id(image): segmented.get(id(image)) or segfuse.segment(image)}
            found = (
                np.mean(maps, axis=0) > 0.5,
                segfuse.fuse(maps).labels > 0,
                segfuse.fuse(maps, image=segmented[id(image)]).labels > 0,
            )
            scores.append([masks.scores(each, truth) for each in found])
        for measure, means in zip(["IoU", "boundary IoU"], np.mean(scores, axis=0).T, strict=True):
            rows.append([f"{name}, {measure}", *(f"{each:.4f}" for each in means)])
    print_table("Masks on photos", ["", "Majority, or mean", "Default", "With `image`"], rows)


def seconds(work, repeats=5):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def tumours():
    paths = sorted((DATA / "volumes" / "tumour-models").iterdir())
    maps = [segfuse.read_labels(path) for path in paths]
    ready, transposed = images(maps), [np.asanyarray(nibabel.load(path).dataobj) for path in paths]
    out = Path(tempfile.mkdtemp()) / "out.nii.gz"
    voting = seconds(lambda: sitk.LabelVoting(ready))
    pairs = {
        "Vote, from arrays": (voting, seconds(lambda: segfuse.fuse(maps).labels)),
        "Vote, from nibabel's arrays": (voting, seconds(lambda: segfuse.fuse(transposed).labels)),
        "Vote, from files to a file": (
            seconds(
                lambda: sitk.WriteImage(sitk.LabelVoting(list(map(sitk.ReadImage, paths))), out)
            ),
            seconds(lambda: segfuse.save(out, segfuse.fuse(paths))),
        ),
        "STAPLE, from arrays": (
            seconds(lambda: sitk.MultiLabelSTAPLE(ready), 1),
            seconds(lambda: segfuse.fuse(maps, "staple").labels),
        ),
    }
    rows = [[name, theirs, ours, f"{theirs / ours:.1f}"] for name, (theirs, ours) in pairs.items()]
    header = ["", "SimpleITK, s", "segfuse, s", "Times as fast"]
    print_table("Five tumour volumes of 240x240x155; SimpleITK has all cores", header, rows)


def scan(seed):
    """Twelve organs, as one rater drew them."""
    organs, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    labels = np.zeros(SCAN, np.int16)
    for organ in range(1, 13):
        centre = organs.uniform(130, 380, 3) + random.normal(0, 2, 3)
        radii = organs.uniform(30, 110, 3) + random.normal(0, 2, 3)
        box = tuple(slice(int(c - r), int(c + r) + 1) for c, r in zip(centre, radii, strict=True))
        distances = (
            ((a - c) / r) ** 2 for a, c, r in zip(np.ogrid[box], centre, radii, strict=True)
        )
        labels[box][sum(distances) < 1] = organ
    return labels


def scans():
    peer = "import sys, SimpleITK as s; "
    peer += "maps = [s.ReadImage(each, s.sitkUInt8) for each in sys.argv[2:]]; "
    peer += "s.WriteImage(s.LabelVoting(maps), sys.argv[1])"
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{seed}.nii.gz" for seed in range(5)]
        for seed, path in enumerate(paths):
            nibabel.save(nibabel.Nifti1Image(scan(seed).T, np.eye(4)), path)
        ours = [sys.executable, "-m", "segfuse_cli", "fuse", *paths, "-o", folder, "--force"]
        commands = {
            "SimpleITK's `LabelVoting`": [sys.executable, "-c", peer, f"{folder}/a.nii.gz", *paths],
            "`segfuse fuse`": ours,
            "`segfuse fuse --criterion staple`": [*ours, "--criterion", "staple"],
        }
        rows = []
        for name, command in commands.items():
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            rows.append(
                [name, f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 2**20:.2f}"]
            )
    header = ["", "Whole process, s", "Peak, GB"]
    print_table("Five made-up scans of 512x512x600, from files to files", header, rows)


PARTS = {part.__name__: part for part in (nodules, photos, tumours, scans)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
