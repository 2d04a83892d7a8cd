"""The label model in 2-D and 3-D, against plain NumPy and scikit-image."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import measure

import segfuse
from segfuse.core import LabelMap, Runs
from segfuse.core.adjacency import region_graph, run_graph
from segfuse.core.components import connected_components
from segfuse.core.contingency import ContingencyTable
from segfuse.core.geometry import Geometry
from segfuse.core.label_map import SegmentInfo
from segfuse.core.properties import bounding_boxes, centroids, mean_colours

IDS = [0, 1, 1, 1, 255, -7, 2**40]
seeds = st.integers(0, 2**32)
shapes = st.lists(st.integers(1, 7), min_size=2, max_size=3).map(tuple)
voids = st.sampled_from([None, 0, 255, 9])


def noise(seed, shape, ids=IDS):
    return np.random.default_rng(seed).choice(ids, shape)


@given(seeds, shapes, voids)
def test_a_map_keeps_its_ids_and_knows_their_areas(seed, shape, void):
    labels = noise(seed, shape)
    label_map = LabelMap.of(labels, void)
    assert_array_equal(label_map.decode(), labels, strict=True)

    ids, areas = np.unique(labels[labels != void], return_counts=True)
    assert_array_equal(label_map.ids[label_map.present], ids)
    assert_array_equal(label_map.areas[label_map.present], areas)
    assert label_map.abstains == (labels == void).any()


def test_a_volume_of_one_slice_stays_a_volume():
    assert LabelMap.of(np.zeros((1, 2, 3), int)).decode().shape == (1, 2, 3)


def test_new_pixels_keep_the_meaning():
    meaning = {
        "kind": "classes",
        "table": {4: SegmentInfo("liver")},
        "geometry": Geometry(np.diag([2.5, 0.8, 0.8, 1])),
    }
    first = replace(LabelMap.of(np.full((2, 2, 2), 4), void=255), **meaning)
    second = first.with_labels(np.full((2, 2, 2), 255))
    assert {name: getattr(second, name) for name in meaning} == meaning
    assert second.abstains
    assert second.geometry.spacing == (2.5, 0.8, 0.8)


@given(seeds, shapes)
def test_components_are_joined_by_faces(seed, shape):
    labels = noise(seed, shape, [0, 1, 1, 2])
    found = connected_components(Runs.encode(labels)).decode()
    expected = measure.label(labels, connectivity=1)
    in_reading_order = list(dict.fromkeys([0, *expected.flat]))
    assert_array_equal(np.take(in_reading_order, found), expected)


@given(seeds, shapes)
def test_a_border_is_as_long_as_the_faces_that_two_regions_share(seed, shape):
    labels = noise(seed, shape, [0, 1, 1, 2, 3])
    expected = np.zeros((4, 4), int)
    for axis in range(labels.ndim):
        line = np.moveaxis(labels, axis, 0)
        np.add.at(expected, (line[:-1], line[1:]), 1)

    runs = Runs.encode(labels)
    _, pairs, lengths = region_graph(run_graph(runs), runs.labels)
    found = np.zeros_like(expected)
    found[tuple(pairs.T)] = lengths
    assert_array_equal(found, np.triu(expected + expected.T, 1))


@given(seeds, shapes, voids)
def test_the_contingency_table_counts_the_pixels_on_which_both_vote(seed, shape, void):
    first, second = noise(seed, (2, *shape))
    one, other = LabelMap.of(first, void), LabelMap.of(second, void)
    table = ContingencyTable.of(one, other)
    found = zip(one.ids[table.first], other.ids[table.second], table.shared, strict=True)

    votes = (first != void) & (second != void)
    pairs, counts = np.unique([first[votes], second[votes]], axis=1, return_counts=True)
    assert sorted(found) == list(zip(*pairs, counts, strict=True))


@given(seeds, shapes)
def test_properties_are_those_of_regionprops(seed, shape):
    labels, image = noise(seed, shape, [1, 1, 2, 5]), noise(seed, (*shape, 3), range(256))
    label_map = LabelMap.of(labels)
    boxes, centres = bounding_boxes(label_map), centroids(label_map)
    colours = mean_colours(label_map, image.astype(np.uint8))
    for segment, region in enumerate(measure.regionprops(labels, image), 1):
        low, high = np.reshape(region.bbox, (2, -1))[:, ::-1]
        assert_array_equal(boxes[segment], [*low, *(high - low)])
        assert_allclose(centres[segment], region.centroid[::-1])
        assert_allclose(colours[segment], region.intensity_mean)


@pytest.mark.parametrize("shape", [(2**16, 2**15), (2**11, 2**10, 2**10)])
def test_a_map_whose_run_bounds_would_overflow_is_refused(shape):
    huge = np.broadcast_to(np.uint8(1), shape)
    for make in (LabelMap.of, Runs.encode, lambda _: Runs.from_lengths(shape, [2**31], [1])):
        with pytest.raises(segfuse.LimitError, match="2,147,483,647"):
            make(huge)


def test_a_consensus_has_the_table_and_the_grid_of_its_maps():
    def placed(shift):
        geometry = Geometry(np.array([[0, 30, 500 + shift], [-30, 0, 900], [0, 0, 1.0]]), "UTM 33N")
        return replace(LabelMap.of(np.eye(4, dtype=int)), geometry=geometry, table=table)

    table = {1: SegmentInfo("water")}
    fused = segfuse.fuse([placed(0), placed(1e-6)], "vote").label_map
    assert (fused.kind, fused.table, fused.geometry.spacing) == ("classes", table, (30, 30))
    with pytest.raises(segfuse.InputError, match=r"map 0 has origin \[500.*map 1 has origin \[515"):
        segfuse.fuse([placed(0), placed(15)], "vote")


@pytest.mark.parametrize("dtype", ["<u8", ">u8"])
def test_ids_past_the_signed_range_stay_as_they_are(dtype):
    labels = np.array([[1, 2**63 + 5]], dtype)
    assert LabelMap.of(labels).decode(np.int16).tolist() == labels.tolist()


@pytest.mark.parametrize("first", [0, 2**60])
def test_a_consensus_of_signed_and_unsigned_maps_has_their_exact_ids(first):
    labels = first + np.array([[0, 1, 2, 3]])
    fused = segfuse.fuse([labels.astype(np.uint64), labels]).labels
    assert (fused.dtype.kind, fused.tolist()) == ("i", labels.tolist())
