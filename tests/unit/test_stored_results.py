import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from segfuse import Member
from segfuse.core import Runs
from segfuse_shared import stage_times
from segfuse_shared.arrays import pack, unpack
from segfuse_shared.results import pack_part, unpack_part

label_maps = arrays.arrays(
    np.int32,
    st.tuples(st.integers(1, 3), st.integers(1, 300)),
    elements=st.sampled_from([0, 1, 255, 256, 70_000]),
)


@given(st.lists(label_maps, min_size=1, max_size=3))
def test_a_part_comes_back_as_the_kernels_take_it(maps):
    members = tuple(
        Member("rgb", Runs.encode(labels), tuple(maps[:k])) for k, labels in enumerate(maps)
    )
    for stored, member in zip(unpack_part(pack_part(members)), members, strict=True):
        assert stored.name == member.name
        arrays = ((*each.runs, *each.evidence) for each in (stored, member))
        for got, wanted in zip(*arrays, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)
        assert stored.runs.labels.flags.writeable  # or Numba would compile again


@given(arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes()))
def test_an_array_comes_back_exactly(array):
    np.testing.assert_array_equal(unpack(pack(array.T), 1)[0], array.T, strict=True)


def test_stage_times_become_a_cumulative_histogram():
    counts = stage_times.to_counts({"fusion": 0.25, "queued": 1e6})
    histograms = stage_times.from_counts(counts)
    buckets, total = histograms["fusion"]
    assert (buckets[0.1], buckets[0.25], buckets[np.inf], total) == (0, 1, 1, 0.25)
    assert [bound for bound, count in histograms["queued"][0].items() if count] == [np.inf]
