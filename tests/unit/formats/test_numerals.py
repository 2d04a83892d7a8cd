import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from segfuse.io.numerals import nested, numerals


def offsets(lists):
    return np.cumsum([0, *map(len, lists)])


@given(st.lists(st.floats()))
def test_numbers_are_written_exactly_and_the_rest_as_null(values):
    written = list(map(json.loads, numerals(np.array(values))))
    assert written == [value if np.isfinite(value) else None for value in values]


@given(st.lists(st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1)), min_size=1))
def test_nested_lists_read_back_as_they_were(rows):
    inner = [each for row in rows for each in row]
    numbers = np.array([number for each in inner for number in each], np.int64)
    texts = nested(numbers, offsets(inner), offsets(rows))
    assert [json.loads(b"[[%s]]" % text) if text else [] for text in texts] == rows
