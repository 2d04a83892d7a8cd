"""The views of a hierarchy, as tasks for the workers."""

from numpy.testing import assert_array_equal

import segfuse
from tests.cluster import photo_of_width

IMAGE, OPTIONS = photo_of_width(800), {"views": 6, "working_size": 640}


def test_views_made_by_workers_are_the_librarys_and_can_be_fused_again(service, api):
    expected = segfuse.segment(IMAGE, **OPTIONS)
    job = api.ended(api.submit(IMAGE, **OPTIONS))
    assert job["tasks"] == {"done": 5, "total": 5}
    assert_array_equal(api.labels(job), expected.labels)
    for k, (entry, own) in enumerate(zip(job["result"]["members"], expected.members, strict=True)):
        png = api.get(job["links"]["members"].format(k=k)).content
        assert (entry["name"], entry["weight"]) == (own.name, 1)
        assert_array_equal(segfuse.read_labels(png), own.labels)

    again = api.post(job["links"]["fuse"], json={"regions": 9}).json()
    assert_array_equal(api.labels(again), expected.cut(regions=9))
    assert service.pool.events("reusing stored parts", job_id=again["id"])
