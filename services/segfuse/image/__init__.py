"""Images: contrast, pyramid, watershed, interpolation. Importing this loads no kernel."""

from segfuse.image.picture import Look, Picture
from segfuse.image.scene import Scene

__all__ = ["Look", "Picture", "Scene"]
