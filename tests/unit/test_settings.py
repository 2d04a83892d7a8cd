import re
from pathlib import Path

from segfuse_shared.locations import Location
from segfuse_shared.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
THE_ENGINES = "deep_model", "deep_device"


def test_the_manual_lists_every_setting():
    listed = re.findall(r"^\| `SEGFUSE_(\w+)`", MANUAL.read_text(), re.MULTILINE)
    assert sorted(map(str.lower, listed)) == sorted([*Settings.model_fields, *THE_ENGINES])


def test_a_listed_folder_may_have_spaces_in_its_name(monkeypatch):
    monkeypatch.setenv("SEGFUSE_INPUT_URLS", "file:///my scans/, s3://bucket,")
    assert Settings().input_urls == (Location("", "/my scans"), Location("bucket", ""))


def test_secrets_come_from_the_environment_and_are_never_shown(monkeypatch):
    monkeypatch.setenv("SEGFUSE_API_KEYS", "hush-1, hush-2,")
    monkeypatch.setenv("SEGFUSE_REDIS_URL", "redis://:hush@localhost")
    settings = Settings()
    assert [key.get_secret_value() for key in settings.api_keys] == ["hush-1", "hush-2"]
    assert "hush" not in repr(settings)
