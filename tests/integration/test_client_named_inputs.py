"""Both clients name files that the server reads, in place of uploads."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import segfuse
from segfuse_client import AsyncClient, Client, InputError, OptionError
from tests.files import saved, scene
from tests.maps import voronoi

IMAGE = scene()
NAME = "猫 a,b%20#?.png"
MAPS = [voronoi(np.random.default_rng(seed), (40, 60), 6) for seed in range(3)]


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    (folder / NAME).write_bytes(saved(IMAGE, "PNG"))
    for number, labels in enumerate(MAPS):
        segfuse.write_labels(folder / f"{number}.png", labels)
    return f"file://{folder}"


@pytest.fixture(scope="module")
def url(service, listed):
    api = service.api(input_urls=listed)
    yield str(api.base_url)
    api.process.kill()


def test_each_call_takes_named_files(url, listed):
    maps = [f"{listed}/{number}.png" for number in range(3)]
    with Client(url, trust_env=False) as client:
        result = client.segment(f"{listed}/{NAME}", "fastcon", bands=[2])
        consensus, scores = client.fuse(maps), client.evaluate(MAPS[0], maps[1:])
        with pytest.raises(InputError, match="leave out names"):
            client.fuse(maps, names=["a", "b", "c"])
    assert_array_equal(result.labels, segfuse.segment(IMAGE[..., 2], "fastcon").labels)
    assert_array_equal(consensus.labels, segfuse.fuse(MAPS).labels)
    assert consensus.names == tuple(maps)
    assert scores == segfuse.evaluate(MAPS[0], MAPS[1:])


def test_a_missing_file_is_one_images_error_but_a_server_without_a_list_is_everyones(
    url, listed, api
):
    async def segment(url):
        images = [f"{listed}/missing.png", f"{listed}/{NAME}"]
        async with AsyncClient(url, trust_env=False) as client:
            return [each async for each in client.map(images, "fastcon", return_errors=True)]

    error, result = asyncio.run(segment(url))
    assert (type(error), "missing.png" in str(error)) == (InputError, True)
    assert_array_equal(result.labels, segfuse.segment(IMAGE, "fastcon").labels)
    with pytest.raises(OptionError):
        asyncio.run(segment(str(api.base_url)))
