"""Snapping masks, class maps and probabilities to a picture. Importing this loads kernels."""

from segfuse.methods.refinement.masks import refine
from segfuse.methods.refinement.snapping import snap

__all__ = ["refine", "snap"]
