"""Fusing files: which belong together, the task for each group, and summing up."""
