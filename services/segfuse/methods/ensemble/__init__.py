"""From an image to many weak label maps."""
