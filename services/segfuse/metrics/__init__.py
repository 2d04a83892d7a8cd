"""Scores of a label map or a data set against ground truth. Kernels load only on use."""

from segfuse.metrics.data_sets.pipeline import evaluate_data_set
from segfuse.metrics.data_sets.scores import DataSetScores
from segfuse.metrics.options import DataSetEvaluateOptions, EvaluateOptions
from segfuse.metrics.pipeline import evaluate
from segfuse.metrics.scores import ClassScores, Scores

__all__ = [
    "ClassScores",
    "DataSetEvaluateOptions",
    "DataSetScores",
    "EvaluateOptions",
    "Scores",
    "evaluate",
    "evaluate_data_set",
]
