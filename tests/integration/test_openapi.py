"""Requests that schemathesis derives from the OpenAPI document get documented answers, no 5xx."""

import re
import subprocess
import sys
from pathlib import Path

from segfuse.methods import METHODS, parse_method_options
from tests.cluster import WAIT

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault(api, small_photo, tmp_path):
    job = api.submit(small_photo, headers=WAIT)
    # Without a real id, nothing past the look-up of the job would be tried.
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.id" = "{job["id"]}"\n')
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.base_url}/openapi.json"),
        *("--checks", CHECKS, "--phases", "coverage,fuzzing", "--max-examples", "10"),
        *("--exclude-method", "DELETE", "--seed", "1", "--generation-database", "none"),
    ]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert api.job(job) == job


def test_the_document_tells_how_options_differ_by_method(api):
    paths = api.get("/openapi.json").json()["paths"]

    def options(path, verb):
        return {each["name"]: each for each in paths[path][verb]["parameters"]}

    created = options("/v1/segmentations", "post")
    size = created["working_size"]["description"].partition("Default: ")[2]
    for name in METHODS:
        default = parse_method_options(name, {})["working_size"]
        assert re.search(rf"{default} \([^)]*\b{name}\b", size)
    assert "default" not in created["working_size"]["schema"]
    assert created["alpha"]["description"].endswith("Only for fmbfm. Default: 0.86.")
    assert "Default" not in options("/v1/jobs/{id}/fuse", "post")["alpha"]["description"]
    assert options("/v1/jobs/{id}/overlay.png", "get").keys() == {"id", "regions", "level"}


def test_every_reference_in_the_document_leads_somewhere(api):
    document = api.get("/openapi.json")
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', document.text))
    assert {"Event", "Delivery"} <= named <= document.json()["components"]["schemas"].keys()
