"""What of an output must stay the same from one release to the next."""

import csv
import hashlib
import io
import json

import numpy as np
from PIL import Image

ILLUSTRATIONS = "overlay.png", "ensemble.png", "disagreement.png"  # whose style may change


def summary(name, data):
    if name.endswith("json"):
        return json.loads(data)
    if name.endswith(".csv"):
        return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    if name.endswith(".npz"):
        return {key: _digest(array) for key, array in np.load(io.BytesIO(data)).items()}
    if name.endswith(".gpkg"):
        return _digest(np.frombuffer(data, np.uint8))
    array = (np.load if name.endswith(".npy") else Image.open)(io.BytesIO(data))
    return list(array.size) if name in ILLUSTRATIONS else _digest(np.asarray(array))


def only_as_in(earlier, later):
    """`later`, without the fields that have been added since `earlier`."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {key: only_as_in(earlier[key], later[key]) for key in earlier if key in later}
    if isinstance(earlier, list) and isinstance(later, list) and len(earlier) == len(later):
        return list(map(only_as_in, earlier, later))
    return later


def _digest(array):
    return hashlib.sha256(repr(array.tolist()).encode()).hexdigest()[:16]
