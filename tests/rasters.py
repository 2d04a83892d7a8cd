"""Rasters as GDAL writes them."""

import numpy as np
import rasterio
from rasterio.transform import Affine

UTM = {"crs": "EPSG:32632", "transform": Affine(10, 0, 500_000, 0, -10, 6_200_000)}


def geotiff(path, values, mask=None, colours=None, **profile):
    """`values` is (H, W) or (H, W, bands). It lies in UTM unless the profile says otherwise."""
    bands = np.moveaxis(np.atleast_3d(values), 2, 0)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", "GTiff", dtype=bands.dtype, **shape, **UTM | profile) as file:
        if colours:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours.split()]
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return path
