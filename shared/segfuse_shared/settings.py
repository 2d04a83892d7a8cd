"""The service's settings. Each is an environment variable: `SEGFUSE_` and its name in capitals."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from redis.connection import parse_url

from segfuse import Device, Limits
from segfuse.methods import DEFAULT_MODEL
from segfuse_shared.locations import Location

# Checked here, since a URL parser's complaint would quote part of the password.
REDIS_URL = r"rediss?://([^/?#\[\]]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/\d*)?(\?[^@]*)?"
HOST = r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[1-9][0-9]{0,4})?"
DAY = 24 * 3600
CALLBACK_DELAYS = 5, 30, 120, 600, 1800, 7200, 21_600, 43_200


def _split(items: object) -> object:
    return items.replace(",", " ").split() if isinstance(items, str) else items


def _split_at_commas(items: object) -> object:
    """For items that may have spaces."""
    return re.findall(r"[^,\s](?:[^,]*[^,\s])?", items) if isinstance(items, str) else items


def _located(url: object) -> object:
    return Location.parse(url) if isinstance(url, str) else url


Listed = BeforeValidator(_split)
Place = Annotated[Location, BeforeValidator(_located)]
Delay = Annotated[float, Field(gt=0, le=DAY)]


class Settings(BaseSettings):
    """docs/operations.md explains each of them. Times are in seconds."""

    model_config = SettingsConfigDict(
        env_prefix="SEGFUSE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    redis_url: SecretStr | None = None
    redis_timeout: PositiveFloat = 5
    redis_memory: ByteSize | None = None
    blob_url: Annotated[Place | None, NoDecode] = None
    blob_timeout: PositiveFloat = 10
    input_urls: Annotated[tuple[Place, ...], NoDecode, BeforeValidator(_split_at_commas)] = ()
    model_dir: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    default_model: str = DEFAULT_MODEL
    log_format: Literal["json", "text"] | None = None

    api_keys: Annotated[tuple[SecretStr, ...], NoDecode, Listed] = ()
    allow_anonymous: bool = False
    allowed_hosts: Annotated[tuple[str, ...], NoDecode, Listed] = ()

    max_bytes: ByteSize = ByteSize(Limits().max_bytes)
    max_pixels: PositiveInt = Limits().max_pixels
    max_scene_bytes: ByteSize = ByteSize(100 * 2**30)
    max_scene_pixels: PositiveInt = Limits().max_scene_pixels
    max_job_pixels: PositiveInt = 250_000_000
    max_maps: PositiveInt = 500
    max_data_set_bytes: ByteSize = ByteSize(256 * 2**20)
    max_queued: PositiveInt = 1000
    max_memory_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    max_stored: ByteSize | None = None
    max_wait: PositiveInt = 60
    max_waiters: PositiveInt = 128
    max_transfers: PositiveInt = 128

    device: Device = "cpu"
    heavy_cost: PositiveFloat = 8
    lease: PositiveFloat = 10
    max_attempts: PositiveInt = 4
    time_limit: PositiveFloat = 600
    scene_time_limit: PositiveFloat = 6 * 3600
    stop_grace: Annotated[float, Field(ge=0)] = 20
    retention: PositiveFloat = DAY
    erase_interval: PositiveFloat = 60
    orphan_interval: PositiveFloat = 600

    callback_hosts: Annotated[tuple[str, ...], NoDecode, Listed] = ()
    callback_timeout: PositiveFloat = 15
    callback_delays: Annotated[tuple[Delay, ...], NoDecode, Listed] = CALLBACK_DELAYS

    @field_validator("redis_url")
    @classmethod
    def _names_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.fullmatch(REDIS_URL, url.get_secret_value()):
            raise ValueError(
                "give redis://[:PASSWORD@]HOST:PORT/DB, or rediss:// for TLS, "
                "with any punctuation in the password percent-encoded"
            )
        return url

    @field_validator("callback_hosts")
    @classmethod
    def _name_hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        hosts = tuple(dict.fromkeys(map(str.lower, hosts)))
        if not all(re.fullmatch(HOST, host) for host in hosts):
            raise ValueError("give each as HOST or HOST:PORT, with no scheme, path or wildcard")
        return hosts

    @property
    def redis_address(self) -> str:
        """The URL of the job store and broker, with its password."""
        return self.redis_url.get_secret_value() if self.redis_url else "redis://127.0.0.1:6379/0"

    @property
    def redis_options(self) -> dict[str, Any]:
        """The same as redis-py's keywords, with whatever the URL's query adds."""
        timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), self.redis_timeout)
        return timeouts | parse_url(self.redis_address)  # type: ignore[no-untyped-call]

    @property
    def key_count(self) -> int:
        """Among how many callers things are shared. Without keys, all count as one."""
        return max(1, len(set(self.api_keys)))

    @property
    def limits(self) -> Limits:
        return Limits(self.max_pixels, self.max_bytes, self.max_scene_pixels)
