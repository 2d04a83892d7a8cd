"""What a hierarchy was made from, kept for selecting and for superpixels."""

from dataclasses import dataclass

from segfuse.core.arrays import Bytes, Floats
from segfuse.image.picture import Picture


@dataclass(frozen=True, eq=False)
class Analysis:
    """All but the picture is at the working size, which for one of flat zones is its own."""

    picture: Picture

    working: Bytes
    """(h, w, 3): the picture as the network saw it. Pixels without a value have a near colour."""

    selection: str
    """The name of the networks that go with the model."""

    edges: Floats | None = None
    """(h, w): the logit of a boundary beside each pixel. Flat zones need none."""

    embeddings: tuple[Floats, ...] = ()
    """Smaller maps of vectors that lie close within a region: the network's, then a backbone's."""
