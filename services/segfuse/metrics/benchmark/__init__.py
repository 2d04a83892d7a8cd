"""The Berkeley benchmark's protocol: samples -> candidates -> records -> summary."""

from segfuse.metrics.benchmark.candidates import Candidate, even_thresholds
from segfuse.metrics.benchmark.dataset import Sample, files_by_name, find_samples
from segfuse.metrics.benchmark.records import Cut, Record, score
from segfuse.metrics.benchmark.summary import Summary, pool_defaults, summarise
from segfuse.metrics.boundaries import boundary_of
from segfuse.metrics.truths import Truths

__all__ = [
    "Candidate",
    "Cut",
    "Record",
    "Sample",
    "Summary",
    "Truths",
    "boundary_of",
    "even_thresholds",
    "files_by_name",
    "find_samples",
    "pool_defaults",
    "score",
    "summarise",
]
