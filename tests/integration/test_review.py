"""A fusion's disputes and a reviewer's decisions, over HTTP and by the client."""

import numpy as np
from numpy.testing import assert_array_equal

import segfuse
from segfuse.io.encoders import encode_array
from segfuse.outputs import consensus_outputs
from segfuse_client import Client
from tests.integration.test_fusions import FILES, MAPS, send
from tests.unit.fusing.test_properties import raters


def test_decisions_reach_every_file(api):
    job = send(api, FILES).json()
    plain = segfuse.fuse(FILES.values(), names=list(FILES))
    departing = [int(np.argmax(each.shares)) for each in plain.disputes]
    reviewed = plain.take(0, departing[0]).take(2, departing[2])
    assert (reviewed.labels != plain.labels).any()
    decisions = [
        {"dispute": 0, "input": departing[0]},
        {"dispute": 2, "input": list(FILES)[departing[2]]},
    ]
    for name, output in consensus_outputs(False, False, False).items():
        answer = api.post(job["links"][name], json={"decisions": decisions})
        assert answer.content == output.render(reviewed), name
    assert_array_equal(api.labels(job), plain.labels)

    for wrong in ([{"dispute": 10**6, "input": 0}], [{"dispute": 0}], "0:1"):
        assert api.post(job["links"]["labels.png"], json={"decisions": wrong}).status_code == 422
    with Client(str(api.base_url)) as client:
        remote = client.fuse(MAPS).take(0, departing[0]).take(2, departing[2])
    assert_array_equal(remote.labels, reviewed.labels)


def test_each_slice_has_every_version(api):
    volumes = raters("classes", 0, 3, axes=3)
    files = {f"{n}.npy": encode_array(each) for n, each in enumerate(volumes)}
    link = send(api, files, kind="classes").json()["links"]["versions"]
    found = api.get(link, params={"slice": 4}).json()
    for runs, volume in zip(found["inputs"], volumes, strict=True):
        assert_array_equal(np.repeat(runs["labels"], runs["lengths"]), volume[4].ravel())
    assert api.get(link, params={"slice": 7}).status_code == 404
