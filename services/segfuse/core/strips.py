"""Walking a large array in strips, so that temporaries stay small and in the cache."""

from collections.abc import Iterator

STRIP_PIXELS = 1 << 17


def strips(height: int, width: int, least_rows: int = 1) -> Iterator[slice]:
    """Slices of whole rows that cover an image from top to bottom."""
    rows = max(least_rows, STRIP_PIXELS // width)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))
