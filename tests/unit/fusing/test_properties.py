"""What holds for every kind and criterion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import segfuse
from tests.maps import warped
from tests.unit.engine.naive import seeds

KINDS = "masks", "classes", "instances", "regions", "probabilities"
each_kind = pytest.mark.parametrize("kind", KINDS)
each_criterion = pytest.mark.parametrize("criterion", ["auto", "staple", "voi", "fmeasure", "nmf"])
cases = given(seed=seeds, count=st.integers(2, 6), axes=st.sampled_from([2, 3]))
quick = settings(max_examples=8)


def raters(kind, seed, count, axes=2):
    """Several drawings of some boxes, which each rater moves, and may miss or misname."""
    random, shape = np.random.default_rng(seed), (7, 24, 30)[-axes:]
    boxes = [np.sort(random.integers(0, shape, (2, axes)), axis=0) for _ in range(6)]
    maps = []
    for _ in range(count):
        labels = np.zeros(shape, np.int32)
        for number, box in enumerate(boxes, 1):
            low, high = (box + random.integers(-1, 2, box.shape)).clip(0)
            if random.random() > 0.15:
                named = 1 + (number + (random.random() < 0.2)) % 3
                labels[*map(slice, low, high + 2)] = named if kind == "classes" else number
        if kind in ("instances", "regions"):
            labels = np.append(7 * (kind == "regions"), 1 + random.permutation(6))[labels]
        if kind == "probabilities":
            labels = ((labels > 0) * random.uniform(0.3, 1, shape)).astype(np.float32)
        maps.append((labels > 0).astype(np.uint8) if kind == "masks" else labels)
    return maps


def fused(maps, kind, criterion, **options):
    return segfuse.fuse(maps, criterion, kind="classes" if kind == "masks" else kind, **options)


def axes_for(criterion, axes):
    return 2 if criterion == "fmeasure" else axes


@each_kind
@each_criterion
@quick
@cases
def test_the_order_of_the_inputs_changes_nothing(kind, criterion, seed, count, axes):
    maps = raters(kind, seed, count, axes_for(criterion, axes))
    order = np.random.default_rng(seed).permutation(count)
    one, other = (fused(each, kind, criterion) for each in (maps, [maps[n] for n in order]))
    assert_array_equal(one.labels, other.labels)
    assert_allclose(one.agreement[order], other.agreement)


@each_kind
@pytest.mark.parametrize("criterion", ["auto", "voi"])
@quick
@cases
def test_an_empty_margin_changes_nothing(kind, criterion, seed, count, axes):
    maps, margin = raters(kind, seed, count, axes), [(3, 9), (0, 40), (25, 1)][-axes:]
    plain = fused(maps, kind, criterion).labels
    padded = fused([np.pad(each, margin) for each in maps], kind, criterion).labels
    assert_array_equal(padded, np.pad(plain, margin))


@each_kind
@each_criterion
@quick
@cases
def test_identical_inputs_come_back_unchanged(kind, criterion, seed, count, axes):
    (labels,) = raters(kind, seed, 1, axes_for(criterion, axes))
    consensus = fused([labels] * count, kind, criterion)
    assert_array_equal(consensus.labels, labels >= 0.5 if kind == "probabilities" else labels)
    assert not consensus.disagreement.any()
    if kind == "probabilities" and criterion != "staple":
        assert_array_equal(consensus.probabilities[1], labels)


@pytest.mark.parametrize("kind", ["masks", "classes"])
@each_criterion
@quick
@cases
def test_a_pixel_gets_a_class_that_some_input_gave_it(kind, criterion, seed, count, axes):
    """So, too, where all agree, it gets theirs."""
    maps = raters(kind, seed, count, axes_for(criterion, axes))
    consensus = fused(maps, kind, criterion)
    assert (consensus.labels == maps).any(axis=0).all()
    assert_allclose(consensus.probabilities.sum(axis=0), 1, atol=1e-5)


@each_criterion
@quick
@cases
def test_objects_are_where_some_input_has_one_and_where_all_have(criterion, seed, count, axes):
    maps = np.array(raters("instances", seed, count, axes_for(criterion, axes)))
    found = fused(list(maps), "instances", criterion).labels > 0
    assert (maps.all(axis=0) <= found).all()
    assert (found <= maps.any(axis=0)).all()


@pytest.mark.parametrize("kind", ["instances", "regions"])
@pytest.mark.parametrize("criterion", ["auto", "vote", "staple", "voi"])
@quick
@cases
def test_a_segment_that_all_drew_alike_is_in_the_result(kind, criterion, seed, count, axes):
    maps = raters(kind, seed, count, axes)
    for number, labels in enumerate(maps):
        labels[..., 10:13, 12:14] = 20 + number
    labels = fused(maps, kind, criterion).labels
    assert_array_equal(labels == labels[..., 10, 12].max(), maps[0] == 20)


@pytest.mark.parametrize("kind", ["masks", "classes"])
@quick
@cases
def test_a_quorum_is_the_least_number_of_votes(kind, seed, count, axes):
    maps, quorum = np.array(raters(kind, seed, count, axes)), 1 + seed % count
    labels = fused(list(maps), kind, "auto", quorum=quorum).labels
    most = np.max([(maps == id_).sum(axis=0) for id_ in (1, 2, 3)], axis=0)
    assert_array_equal(labels > 0, most >= quorum)
    assert_array_equal((maps == labels).sum(axis=0)[labels > 0], most[labels > 0])


@each_kind
@quick
@given(seed=seeds, count=st.integers(2, 6))
def test_the_picture_moves_only_disputed_pixels(kind, seed, count):
    maps, random = np.array(raters(kind, seed, count)), np.random.default_rng(seed)
    image = (40 * warped(random, raters("instances", seed, 1)[0], 1)).astype(np.uint8)
    plain, settled = (fused(list(maps), kind, "auto", image=each) for each in (None, image))
    is_agreed = (
        (maps < 0.25).all(axis=0) | (maps > 0.75).all(axis=0)
        if kind == "probabilities"
        else plain.disagreement == 0
    )
    assert_array_equal(settled.labels[is_agreed], plain.labels[is_agreed])
    assert_array_equal(fused(list(maps[::-1]), kind, "auto", image=image).labels, settled.labels)
    same = fused([maps[0]] * count, kind, "auto", image=image).labels
    assert_array_equal(same, maps[0] >= 0.5 if kind == "probabilities" else maps[0])
