"""Twins that are pasted beside objects."""

import cv2
import numpy as np
import pytest

from segfuse.training.crowding import contacts, crowded
from segfuse.training.examples import BACKGROUND, Example


def discs(*centres):
    truth = np.full((120, 160), BACKGROUND, np.uint16)
    for number, centre in enumerate(centres, BACKGROUND + 1):
        cv2.circle(truth, centre, 9, number, -1)
    return Example(np.dstack([np.uint8(200) * (truth > BACKGROUND)] * 3), truth[None], True)


APART = [(x, y) for x in (30, 80, 130) for y in (30, 80)]


def variants(example):
    return [crowded(example, np.random.default_rng(seed)) for seed in range(30)]


def test_twins_make_contacts_and_look_as_they_are_labelled():
    example = discs(*APART, (46, 30))
    found = variants(example)
    counts = [contacts(each.truths[0]).sum() for each in (example, *found)]
    assert np.mean(counts[1:]) > 1.5 * counts[0]
    for each in found:
        truth = each.truths[0]
        assert set(np.unique(example.truths)) <= set(np.unique(truth))
        assert (each.rgb[..., 0] > 100).sum() == pytest.approx((truth > BACKGROUND).sum(), rel=0.02)
        assert each.rgb[truth > BACKGROUND].min() > 100


@pytest.mark.parametrize(
    "example",
    [
        discs(*APART),
        discs(*APART, (46, 30))._replace(has_objects=False),
        discs(*APART, (46, 30))._replace(truths=discs(*APART, (46, 30)).truths.repeat(2, 0)),
    ],
    ids=["none touch", "regions", "two annotators"],
)
def test_other_labels_get_no_twins(example):
    assert all(each is example for each in variants(example))
