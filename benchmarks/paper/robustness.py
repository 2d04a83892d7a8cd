"""What the fusion withstands: a poor start (figure 2), and outliers in the ensemble."""

from collections import defaultdict
from statistics import fmean

import cv2
import numpy as np

from benchmarks.berkeley import print_table, record_of
from benchmarks.paper.lab import (
    DEFAULTS,
    SCORES,
    example_photo,
    finished,
    fmbfm,
    gallery,
    score_cells,
)
from segfuse.core import Runs
from segfuse.fusion.fmeasure import icm

TAUS = (16, 1, 0.125, 0.03, 0.01)
PLANTED = 30


def _members(rgb):
    return [member.runs for member in fmbfm(rgb).members]


def _fuse(members, tau=DEFAULTS["tau"], start=None):
    return icm.fuse(
        members, alpha=DEFAULTS["alpha"], tau=tau, tolerance=DEFAULTS["tolerance"], start=start
    )


def _from_each_start(rgb):
    """For each of the paper's four starts, its labels and the fusion that it leads to."""
    members = _members(rgb)
    ranked = [members[rank] for rank in np.argsort(-_fuse(members).member_energies)]
    height, width = members[0].height, members[0].width
    bands = 1 + 5 * np.indices((height, width))[0] // height
    starts = {
        "Best member": ranked[0],
        "Middle member": ranked[len(ranked) // 2 - 1],
        "Worst member": ranked[-1],
        "Five bands": Runs.encode(bands),
    }
    return {name: (start.decode(), _fuse(members, start=start)) for name, start in starts.items()}


def starts(lab):
    records, ascents = defaultdict(list), defaultdict(list)
    for rgb, truths in lab.images(50):
        for name, (_, fusion) in _from_each_start(rgb).items():
            records[name].append(record_of(finished(fusion.labels, rgb), truths))
            ascents[name].append([fusion.energy[0], fusion.energy[-1], len(fusion.energy) - 1])
    rows = []
    for name, each in records.items():
        first, last, sweeps = np.mean(ascents[name], axis=0).tolist()
        rows.append([name, first, last, f"{sweeps:.1f}", *score_cells(each)])
    print_table(
        f"Figure 2: starting points ({len(each)} images)",
        ["Start", "Energy at the start", "at the end", "Sweeps", *SCORES],
        rows,
    )

    photo = example_photo()
    before, after = {}, {}
    for name, (start, fusion) in _from_each_start(photo).items():
        shown = cv2.resize(start, photo.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        before[f"{name}: energy {fusion.energy[0]:.3f}"] = shown
        after[f"{name}, fused: {fusion.energy[-1]:.3f}"] = finished(fusion.labels, photo)
    lab.save(gallery(photo, before | after, columns=4), "paper-starts.jpg")


def outliers(lab):
    """The planted members are the image's own, turned by half a turn: wrong, but in agreement."""
    records, weights = defaultdict(list), defaultdict(list)
    for rgb, truths in lab.images(50):
        members = _members(rgb)
        chosen = members[:: len(members) // PLANTED]
        planted = [Runs.encode(runs.decode()[::-1, ::-1]) for runs in chosen]
        for count, tau in [(0, DEFAULTS["tau"]), *((PLANTED, tau) for tau in TAUS)]:
            fusion = _fuse(members + planted[:count], tau)
            records[count, tau].append(record_of(finished(fusion.labels, rgb), truths))
            weights[count, tau].append(fusion.weights[len(members) :].sum() / fusion.weights.sum())
    print_table(
        f"Outliers among {len(members)} members ({len(weights[0, DEFAULTS['tau']])} images)",
        ["Planted", "tau", "Their share of the weight", *SCORES],
        [
            [count, f"{tau:g}", f"{fmean(weights[count, tau]):.1%}", *score_cells(each)]
            for (count, tau), each in records.items()
        ],
    )
