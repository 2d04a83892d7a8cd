"""Model files whose results can be told from the shipped model's."""

import numpy as np

from segfuse.methods.model import DEFAULT_MODEL, ModelCard, encode_model, load_model, part_of


def write_model(path, level=0.5, *, blind=False):
    """The default model at another level, for `hierarchy` alone. A blind one sees false edges."""
    arrays = part_of(load_model(DEFAULT_MODEL).arrays, "hierarchy")
    if blind:
        arrays["edges.weight"] = np.negative(arrays["edges.weight"])
    card = ModelCard(levels={"hierarchy": level}, fitted_on="a test")
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_model(card, {"hierarchy": arrays}))
    return path


def rough_masks(shape):
    """Three outlines of one object, which leave a wide band for a picture to settle."""
    y, x = np.indices(shape)
    distance = np.hypot(y - shape[0] / 2, x - shape[1] / 2) / shape[0]
    return [(distance < radius).astype(np.uint8) for radius in (0.2, 0.3, 0.4)]
