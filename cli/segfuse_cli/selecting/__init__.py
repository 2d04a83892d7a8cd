"""The work behind `segfuse select`."""
