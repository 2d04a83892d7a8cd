"""The label model, and what follows from labels alone. Importing this loads no kernel."""

from segfuse._runtime.cores import available_cores
from segfuse.core.arrays import Labels, narrowed
from segfuse.core.geometry import Geometry, check_size
from segfuse.core.hierarchy import CutOptions, shortfall
from segfuse.core.label_map import LabelMap, as_labels
from segfuse.core.limits import NO_LIMITS, counted_pixels
from segfuse.core.masks import LAYERS, Masks
from segfuse.core.options import (
    Schema,
    describe_defaults,
    describe_option,
    options_schema,
    parse_options,
    schemas_by_option,
    split_options,
)
from segfuse.core.runs import Runs, runs_in_array
from segfuse.core.value_map import ValueMap

__all__ = [
    "LAYERS",
    "NO_LIMITS",
    "CutOptions",
    "Geometry",
    "LabelMap",
    "Labels",
    "Masks",
    "Runs",
    "Schema",
    "ValueMap",
    "as_labels",
    "available_cores",
    "check_size",
    "counted_pixels",
    "describe_defaults",
    "describe_option",
    "narrowed",
    "options_schema",
    "parse_options",
    "runs_in_array",
    "schemas_by_option",
    "shortfall",
    "split_options",
]
