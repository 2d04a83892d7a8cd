"""From images and their labels to a model. PyTorch loads only when the fit starts."""

from segfuse.training.options import TrainOptions
from segfuse.training.pipeline import Training, Trial, train

__all__ = ["TrainOptions", "Training", "Trial", "train"]
