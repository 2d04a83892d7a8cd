"""The work behind `segfuse refine`."""
