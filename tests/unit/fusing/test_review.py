"""A fusion's disputes, and taking an input's version of one."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse.fusion import decode_consensus
from segfuse.fusion.storage import encode_consensus
from tests.unit.fusing.test_properties import cases, each_kind, fused, quick, raters


def same_partition(one, other):
    pairs = np.unique(np.stack([one.ravel(), other.ravel()]), axis=1)
    return pairs.shape[1] == np.unique(one).size == np.unique(other).size


@each_kind
@quick
@cases
def test_taking_one_input_everywhere_gives_that_input(kind, seed, count, axes):
    maps = raters(kind, seed, count, axes)
    found = fused(maps, kind, "auto")
    index = int(found.weights.argmax())
    with patch("segfuse.fusion.disputes.SLIVER_AREA", 0):
        stored = decode_consensus(segfuse.Consensus, encode_consensus(found))
    for consensus in (found, stored):
        assert consensus.disputes == found.disputes
        for number in range(len(consensus.disputes)):
            consensus = consensus.take(number, index)
        if kind in ("instances", "regions"):
            assert same_partition(consensus.labels, maps[index])
            assert kind == "regions" or ((consensus.labels == 0) == (maps[index] == 0)).all()
        else:
            wanted = maps[index] >= 0.5 if kind == "probabilities" else maps[index]
            assert_array_equal(consensus.labels, wanted)


@each_kind
@quick
@cases
def test_a_decision_changes_what_its_dispute_says(kind, seed, count, axes):
    found = fused(raters(kind, seed, count, axes), kind, "auto")
    stakes = [each.area * np.dot(each.shares, found.weights) for each in found.disputes]
    assert (np.diff(stakes) < 0.5).all()
    for number, dispute in enumerate(found.disputes[:3]):
        index = int(np.argmax(dispute.shares))
        changed = np.argwhere(found.take(number, index).labels != found.labels)[:, ::-1]
        corner, sides = np.split(np.array(dispute.box), 2)
        assert len(changed) == round(dispute.shares[index] * dispute.area) > 0
        assert ((changed >= corner) & (changed < corner + sides)).all()


def test_two_slips_along_one_outline_are_decided_apart():
    body = np.zeros((40, 60), np.uint8)
    body[10:30, 10:50] = 1
    hat, bag, wider_bag = body.copy(), body.copy(), body.copy()
    hat[2:10, 12:30] = bag[30:36, 40:48] = wider_bag[30:36, 39:47] = 1
    hat[30, 20] = 1  # a sliver
    found = segfuse.fuse([body, body, hat, bag, wider_bag], names="abcde")
    assert [each.box for each in found.disputes] == [(12, 2, 18, 8), (39, 30, 9, 6)]
    reviewed = found.take(0, "c").take(1, "d").take(1, "e")
    assert np.argwhere(reviewed.labels != hat | wider_bag).tolist() == [[30, 20]]
    assert_array_equal(found.labels, body)


def test_an_object_that_one_drew_gets_a_free_id_and_abstaining_changes_nothing():
    maps = np.array([[[7, 7, 0, 0, 0]], [[7, 7, 0, 0, 0]], [[7, 7, 0, 0, 9]], [[3, 3, 0, 7, 7]]])
    found = segfuse.fuse(maps, kind="instances", void=9)
    assert found.take(0, 3).labels.tolist() == [[7, 7, 0, 1, 1]]
    assert found.take(0, 2).labels.tolist() == [[7, 7, 0, 0, 0]]


def test_a_wrong_decision_is_refused():
    found = segfuse.fuse([np.eye(3), np.eye(3), np.ones((3, 3))], names=["a", "a", "b"])
    for number, given, message in [
        (9, 0, "no dispute 9"),
        (0, "a", "2 inputs"),
        (0, 3, "under 3"),
    ]:
        with pytest.raises(segfuse.InputError, match=message):
            found.take(number, given)
