"""A hurried worker compiles only the default method before it takes jobs."""

import numba

from segfuse_worker import runners, warming


def test_a_quick_warm_up_stops_at_the_first_kernel_that_it_would_have_to_compile(monkeypatch):
    new = numba.njit(lambda: 1)
    monkeypatch.setattr(runners, "warm_up", new)
    assert not warming.warm_up_quickly()
    assert not new.signatures

    assert new() == 1
    assert warming.warm_up_quickly()
