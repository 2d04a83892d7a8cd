"""Segmenting files: naming their results, and making them here or on a server."""
