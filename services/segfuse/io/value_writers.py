"""Probabilities and other real values as files. The first axis is the channels, if several."""

from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from segfuse.core.geometry import Geometry
from segfuse.core.value_map import ValueMap
from segfuse.io.volumes import nifti, tiff
from segfuse.io.volumes.volume import Volume

DTYPE = np.dtype(np.float32)


def write_npy(file: BinaryIO, values: ValueMap, shape: tuple[int, ...]) -> None:
    npy.write_array_header_1_0(file, {"descr": DTYPE.str, "fortran_order": False, "shape": shape})
    file.writelines(each.data for each in values.strips())


def values_as_nifti(values: ValueMap, geometry: Geometry | None) -> bytes:
    shape = (1, *values.shape)[-3:]
    shape = (len(values.values), *shape) if len(values.values) > 1 else values.shape
    return nifti.encode(Volume(shape, values.strips(), geometry), DTYPE, compressed=True)


def values_as_tiff(values: ValueMap, geometry: Geometry | None) -> bytes:
    shape = len(values.values), *values.shape
    axes = "C" + "ZYX"[-len(values.shape) :]
    return tiff.encode(Volume(shape, values.strips(), geometry), DTYPE, axes)
