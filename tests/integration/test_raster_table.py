"""The service measures a raster's regions as the library does."""

import numpy as np

import segfuse
from tests.files import scene, tiff


def test_the_table_has_every_band_in_the_files_units(api, tmp_path):
    bands = np.dstack([scene(), scene()[..., :2]]).astype(np.float32) + 3000
    data = tiff(bands, photometric="minisblack", planarconfig="contig")
    job = api.ended(api.submit(data, method="fastcon", bands="2,1,0"))
    rows = api.get(job["links"]["regions.json"]).json()
    first = bands[api.labels(job) == 1].mean(axis=0, dtype=float)
    np.testing.assert_allclose([rows[0][f"mean_{band}"] for band in range(5)], first)

    result = segfuse.segment(segfuse.read_image(data, bands=[2, 1, 0]), "fastcon")
    segfuse.save(tmp_path / "regions.csv", result, data, bands=[2, 1, 0])
    assert api.get(job["links"]["regions.csv"]).content == (tmp_path / "regions.csv").read_bytes()
