"""Scores of a label map against ground truth. Kernels load only when something is scored."""

from segfuse.metrics.options import EvaluateOptions
from segfuse.metrics.pipeline import evaluate
from segfuse.metrics.scores import ClassScores, Scores

__all__ = ["ClassScores", "EvaluateOptions", "Scores", "evaluate"]
