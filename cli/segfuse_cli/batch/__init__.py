"""Working through many files: finding them, skipping what is done, and replacing nobody's work."""
