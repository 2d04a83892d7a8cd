"""The examples in the client's docstrings run, against a real server."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import httpx
import pytest

import segfuse_client
from segfuse_client.client import BaseClient

DOCUMENTED_SERVER = "http://127.0.0.1:8000"
PUBLIC = [getattr(segfuse_client, name) for name in segfuse_client.__all__]
DOCTESTS = [
    test
    for public in (BaseClient, *BaseClient.__bases__, *filter(inspect.isclass, PUBLIC))
    for test in doctest.DocTestFinder().find(public, globs={"Client": segfuse_client.Client})
    if test.examples
]


@pytest.mark.parametrize("test", DOCTESTS, ids=lambda test: test.name)
def test_an_example_gives_what_it_shows(test, api, tmp_path, monkeypatch):
    server, send = str(api.base_url).rstrip("/"), httpx.Client.send

    def send_to_server(client, request, **more):
        assert str(request.url).startswith(f"{server}/")
        return send(client, request, **more)

    for example in test.examples:
        assert set(re.findall(r"https?://[\w.:-]+", example.source)) <= {DOCUMENTED_SERVER}
        example.source = example.source.replace(DOCUMENTED_SERVER, server)
    monkeypatch.setattr(httpx.Client, "send", send_to_server)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("SEGFUSE_CLIENT_KEY", raising=False)
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)
