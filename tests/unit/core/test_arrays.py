import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal

from segfuse.core.arrays import ranked


@given(arrays(np.int32, array_shapes()))
def test_ranks_are_numpys_in_any_shape(values):
    for ours, theirs in zip(ranked(values), np.unique(values, return_inverse=True), strict=True):
        assert_array_equal(ours, theirs)
