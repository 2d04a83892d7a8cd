"""The backbone of `deep`, as it runs on a CPU without instructions for short numbers."""

from contextlib import contextmanager
from functools import cache
from unittest.mock import patch


@contextmanager
def in_floats():
    """Labels are then alike on all machines. Rounding moves a few photos' scores by chance."""
    from segfuse.methods.deep import backbone

    load = cache(backbone._load.__wrapped__)
    with patch.multiple(backbone, has_instructions=lambda name: False, _load=load):
        yield
