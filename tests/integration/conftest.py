import os
import shutil

import httpx
import pytest

from segfuse_api.app import create_app
from tests.cluster import Api, Cluster, photo_of_width


@pytest.fixture(scope="session")
def small_photo():
    return photo_of_width(120)


@pytest.fixture(scope="session")
def minio():
    if not shutil.which("minio"):
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("needs minio on PATH, which `make test-tools` installs")


@pytest.fixture
def cluster(tmp_path):
    """A Redis of the test's own, with short leases."""
    with Cluster(tmp_path, lease=2) as cluster:
        yield cluster


@pytest.fixture
def api_with(cluster):
    """Makes clients of applications in this process, which start much sooner than gunicorn."""

    def make(**settings):
        app = create_app(cluster.parsed_settings(**settings))
        return Api(transport=httpx.WSGITransport(app))

    return make


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A whole service with default settings, for tests that do it no harm."""
    with Cluster(tmp_path_factory.mktemp("service")) as cluster:
        cluster.client = cluster.api()
        cluster.pool = cluster.worker(processes=2)
        yield cluster


@pytest.fixture(scope="session")
def api(service):
    return service.client
