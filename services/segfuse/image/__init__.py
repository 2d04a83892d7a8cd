"""Images: contrast, pyramid, watershed, interpolation. Importing this loads no kernel."""

from segfuse.image.picture import Picture

__all__ = ["Picture"]
