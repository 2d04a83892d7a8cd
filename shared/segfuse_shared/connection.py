"""The line to Redis: a client, the scripts of lua/, and the permissions that they need."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from redis import ConnectionError as RedisConnectionError
from redis import ConnectionPool, Redis
from redis import TimeoutError as RedisTimeoutError
from redis.backoff import ConstantBackoff, NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from segfuse_shared.settings import Settings

PATIENCE_SECONDS = 30
LUA = files(__package__) / "lua"

# What the scripts, the store and kombu run, with arguments that stand for theirs.
KEY = "segfuse:job:0"
COMMANDS = (
    *("INFO", "TIME", "MULTI", "EXEC", "PING", "UNSUBSCRIBE"),
    *(f"SUBSCRIBE {KEY}", f"PUBLISH {KEY} 0"),
    *("EVALSHA 0 0", "SCRIPT LOAD 0", f"MEMORY USAGE {KEY}", f"COPY {KEY} {KEY}"),
    *(f"{name} {KEY}" for name in ("GET", "INCR", "EXISTS", "UNLINK", "PERSIST", "ZCARD")),
    *(f"{name} {KEY}" for name in ("HGETALL", "HKEYS", "HVALS", "SMEMBERS", "LPOP")),
    *(f"{name} {KEY} 0" for name in ("SET", "INCRBY", "DECRBY", "EXPIRE", "PEXPIREAT")),
    *(
        f"{name} {KEY} 0"
        for name in ("HGET", "HMGET", "HDEL", "HEXISTS", "ZREM", "ZRANK", "ZSCORE")
    ),
    *(f"{name} {KEY} 0" for name in ("SADD", "SREM", "SISMEMBER", "RPUSH")),
    *(f"{name} {KEY} 0 0" for name in ("HSET", "HSETNX", "HINCRBY", "HINCRBYFLOAT")),
    *(f"{name} {KEY} 0 0" for name in ("ZADD", "ZRANGE", "ZCOUNT", "ZREMRANGEBYSCORE")),
    *("LLEN segfuse.light", "LPUSH segfuse.light 0", "BRPOP segfuse.light 0"),
    "SADD _kombu.binding.segfuse.light 0",
)


def connect(settings: Settings, *, patient: bool = False) -> Any:
    """A `patient` client rides out half a minute without Redis. Others fail at once."""
    lasting = Retry(
        ConstantBackoff(0.25), 4 * PATIENCE_SECONDS, (RedisConnectionError, RedisTimeoutError)
    )
    ours: dict[str, Any] = {
        "socket_keepalive": True,
        "max_connections": 2 * (settings.max_waiters + settings.max_transfers) + 100,
        "retry": lasting if patient else Retry(NoBackoff(), 1, (RedisConnectionError,)),
        "decode_responses": False,
    }
    return Redis.from_pool(ConnectionPool(**settings.redis_options | ours))


class Scripts:
    """Runs a script with its arguments as JSON, among them the rules that all scripts share."""

    def __init__(self, redis: Any, rules: Mapping[str, object]) -> None:
        self._rules = rules
        self._script = cache(lambda name: redis.register_script(_prelude() + _source(name)))

    def __call__(
        self, script: str, binary: Mapping[str, bytes] | None = None, /, **args: object
    ) -> Any:
        given = {
            name: value for name, value in {**self._rules, **args}.items() if value is not None
        }
        pairs = (item for pair in (binary or {}).items() for item in pair)
        return self._script(script)(args=[json.dumps(given), *pairs])


def forbidden_commands(redis: Any) -> list[str]:
    """What the service needs, and this user of Redis may not do."""
    try:
        forbidden = redis.eval(_source("forbidden"), 0, json.dumps([*map(str.split, COMMANDS)]))
    except NoPermissionError:
        return ["EVAL"]
    return [command.split()[0].decode() for command in forbidden]


def _prelude() -> bytes:
    parts = sorted((LUA / "prelude").iterdir(), key=lambda part: part.name)
    return b"".join(part.read_bytes() for part in parts)


def _source(script: str) -> bytes:
    return (LUA / f"{script}.lua").read_bytes()


def job_key(job_id: str, *more: str) -> str:
    return ":".join(("segfuse:job", job_id, *more))
