"""Which callbacks are accepted, and how they are signed and retried. Nothing is sent here."""

import base64
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from standardwebhooks import Webhook

from segfuse import InputError
from segfuse_api.webhooks import JITTER, DeliveryFailure, next_delay
from segfuse_shared.callbacks import Callback
from segfuse_shared.settings import Settings

HOSTS = Settings(
    callback_hosts="Hooks.example, tls.example:443, app:9000,[::1]:9000"
).callback_hosts
URL = "https://hooks.example/"


def secret_of(key):
    return "whsec_" + base64.b64encode(key).decode()


SECRET = secret_of(bytes(24))


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://hooks.example/a?b=c", "hooks.example"),
        ("http://HOOKS.example:80", "hooks.example"),
        ("https://tls.example/", "tls.example:443"),
        ("http://app:9000/done", "app:9000"),
        ("http://[::1]:9000/", "[::1]:9000"),
    ],
)
def test_a_listed_host_is_allowed(url, host):
    assert Callback.checked(url, SECRET, HOSTS).host == host


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://other.example/", "may not call other.example:"),
        ("https://hooks.example.other.example/", "may not call"),
        ("https://sub.hooks.example/", "may not call"),
        ("https://other.example/#hooks.example", "may not call"),
        ("https://hooks.example:8443/", "may not call hooks.example:8443"),
        ("http://tls.example/", "may not call"),
        ("http://app/", "may not call"),
        ("https://hooks.example@other.example/", "no user or password"),
        ("ftp://hooks.example/", "http or https"),
        ("hooks.example/done", "http or https"),
        ("https://hooks.example/\r\nA: b", "http or https"),
        (URL + "a" * 2000, "2000 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_any_other_url_is_refused(url, cause):
    with pytest.raises(InputError, match=cause):
        Callback.checked(url, SECRET, HOSTS)


@given(st.sampled_from(["", "http://", "http://xn--", "http://["]), st.text())
def test_no_text_gets_anything_but_a_clear_error(start, text):
    with pytest.raises(InputError):
        Callback.checked(start + text, SECRET, HOSTS)


@pytest.mark.parametrize(
    "secret",
    [None, "", "whsec_é", SECRET[6:], SECRET + "!", *map(secret_of, (bytes(23), bytes(65)))],
)
def test_a_secret_has_the_conventions_form(secret):
    with pytest.raises(InputError, match="Callback-Secret"):
        Callback.checked(URL, secret, HOSTS)


@pytest.mark.parametrize("hosts", ["https://hooks.example", "*.example", "app:9000/done", "*"])
def test_the_list_holds_only_hosts(hosts):
    with pytest.raises(ValidationError, match="HOST:PORT"):
        Settings(callback_hosts=hosts)


@given(st.binary(min_size=24, max_size=64), st.binary())
def test_the_conventions_library_verifies_any_signature(key, body):
    callback = Callback.checked(URL, secret_of(key), HOSTS)
    headers = callback.signed_headers("msg_1", int(time.time()), body)
    Webhook(key).verify(body, headers, json_parse=False)
    assert callback.secret not in repr(callback)


@pytest.mark.parametrize(
    ("attempt", "retry_after", "least"), [(1, 0, 5), (2, 0, 60), (1, 30, 30), (1, 1e9, 60)]
)
def test_a_receiver_may_ask_for_more_time_up_to_the_longest_delay(attempt, retry_after, least):
    assert (
        least
        <= next_delay((5, 60), attempt, DeliveryFailure("", retry_after))
        <= least * (1 + JITTER)
    )
