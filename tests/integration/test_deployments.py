"""The service as people really set it up: other platforms, URLs, Redis users and proxies."""

import http.client
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from segfuse.io import encode_png
from segfuse_shared.connection import COMMANDS, LUA
from tests.cluster import PASSWORD, SEGFUSE, WAIT, environment
from tests.receiver import Receiver, new_secret


def test_jobs_run_where_processes_are_spawned(cluster, api_with, small_photo):
    script = (
        "import billiard; billiard.set_start_method('spawn'); "
        "from segfuse_cli.main import main; main()"
    )
    worker = cluster.start(
        [sys.executable, "-c", script, "worker", "--processes=1", "--queue=heavy"]
    )
    api = api_with(heavy_cost=0.001)
    job = api.submit(small_photo)
    process = worker.await_event("job succeeded", job_id=job["id"])["process"]
    assert "spawn" in subprocess.check_output(["ps", "-ww", "-o", "args=", str(process)], text=True)


def test_a_redis_url_may_have_a_query_and_a_user_with_few_permissions(cluster, small_photo):
    allowed = {
        "|".join(words[:2]) if words[0] in ("SCRIPT", "MEMORY") else words[0]
        for words in map(str.split, COMMANDS)
    }
    rules = ["on", ">a/b", "~segfuse*", "~_kombu*", "&segfuse:*", "+EVAL", "+SELECT"]
    cluster.redis.execute_command("ACL SETUSER", "few", *rules, *(f"+{name}" for name in allowed))
    address = cluster.settings["redis_url"].partition("@")[2].removesuffix("/0")
    query = "socket_timeout=3&health_check_interval=10&db=5"
    cluster.settings["redis_url"] = f"redis://few:a%2Fb@{address}?{query}"
    api = cluster.api()
    cluster.worker(queue="light")
    job = api.submit(small_photo, headers=WAIT)
    assert job["status"] == "succeeded"
    assert api.delete(job["links"]["self"]).status_code == 204
    assert list(cluster.redis.info("keyspace")) == ["db5"]


def test_every_command_of_the_scripts_is_checked_at_start():
    source = "".join(path.read_text() for path in LUA.rglob("*.lua"))
    used = set(re.findall(r"redis\.call\('(\w+)'", source))
    assert used <= {command.split()[0] for command in COMMANDS}


@pytest.mark.parametrize(
    ("role", "rules", "named"),
    [
        ("api", "&* -info", "INFO"),
        ("worker", "resetchannels", "SUBSCRIBE, PUBLISH"),
        ("serve", "&* -@scripting", "EVAL"),
    ],
)
def test_a_redis_user_that_lacks_a_permission_is_refused_at_start(cluster, role, rules, named):
    cluster.redis.execute_command(
        "ACL SETUSER", "few", "on", ">hush", "~*", "+@all", *rules.split()
    )
    url = cluster.settings["redis_url"].replace(f":{PASSWORD}", "few:hush")
    flags = [] if role == "worker" else ["--port=0"]
    env = environment(redis_url=url)
    ran = subprocess.run(
        [*SEGFUSE, role, *flags], env=env, capture_output=True, text=True, timeout=60
    )
    assert ran.returncode == 1
    assert f"lacks the permission for {named}" in ran.stderr
    assert "hush" not in ran.stderr


@pytest.mark.parametrize("size", [1000, 100_000])
def test_a_request_after_a_refusal_is_answered(api, size):
    connection = http.client.HTTPConnection("127.0.0.1", api.base_url.port)
    for path, status in (("/v1/fusions", 422), ("/v1/nothing", 404)):
        connection.request("POST", path, bytes(size))
        refusal = connection.getresponse()
        assert (refusal.status, refusal.will_close) == (status, size > 1000)
        refusal.read()
        connection.request("GET", "/livez")
        assert json.load(connection.getresponse()) == {"status": "ok"}
    connection.close()


def test_it_works_under_a_prefix(cluster, small_photo):
    cluster.env["SCRIPT_NAME"] = "/seg"
    with Receiver() as receiver:
        api = cluster.api(callback_hosts=receiver.host)
        api.base_url = api.base_url.join("/")
        endpoint, secret = receiver.endpoint(), new_secret()
        for _ in range(2):
            answer = api.post(
                "/seg/v1/segmentations",
                content=small_photo,
                params={"callback": endpoint.url},
                headers={"Callback-Secret": secret},
            )
        links = answer.json()["links"]
        assert answer.headers["Location"] == links["self"] == f"/seg/v1/jobs/{answer.json()['id']}"
        api.post(links["cancel"]).raise_for_status()
        assert endpoint.call().verified(secret)["data"]["links"]["self"] == links["self"]

    assert f'"self":"{links["self"]}"' in api.get(links["events"]).text
    onward = api.get("/seg/v1/jobs?limit=1").json()["next"]
    assert (onward[:13], len(api.get(onward).json()["jobs"])) == ("/seg/v1/jobs?", 1)
    assert api.get("/seg/openapi.json").json()["servers"] == [{"url": "/seg"}]
    assert api.get("/seg").headers["Location"].endswith("/seg/")
    assert api.get("/readyz").is_success  # as a probe asks, or a proxy that strips the prefix
    assert (
        api.job({"links": {"self": links["self"].removeprefix("/seg")}})["links"]["self"]
        == links["self"]
    )


def test_each_of_many_maps_may_have_its_own_weights_field(api_with):
    png = encode_png(np.eye(4, dtype=np.int32))
    answer = api_with().post(
        "/v1/fusions", files=[("maps", png)] * 500, data={"weights": ["2"] * 500}
    )
    assert answer.json()["options"]["weights"] == [2] * 500


def test_an_option_in_the_query_counts_beside_its_blank_field_in_the_form(api_with):
    """That is how the reference page sends one."""
    files = [("maps", encode_png(np.eye(4, dtype=np.int32)))] * 2
    form = {"criterion": "", "maps_url": ""}
    answer = api_with().post("/v1/fusions?criterion=vote", files=files, data=form)
    assert answer.json()["options"]["criterion"] == "vote"
