"""When to try a request again, and when to give up."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import cast

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    wait_exponential,
    wait_random_exponential,
)

from segfuse_client.errors import UnavailableError

# Pauses double from 0.25 s to 4 s. Half of each is random, so that the clients of a server that
# restarts do not all return at once.
BACKOFF = wait_exponential(0.125, max=2) + wait_random_exponential(0.125, max=2)

log = logging.getLogger("segfuse.client")


def retrying(
    patience: float, until: float, sleep: Callable[[float], Awaitable[None]]
) -> AsyncRetrying:
    """Retries for `patience` seconds from the first failure, but not past the time `until`."""
    deadline = cache(lambda: min(time.monotonic() + patience, until))

    def left() -> float:
        return deadline() - time.monotonic()

    def warn_once(state: RetryCallState) -> None:
        if state.attempt_number == 1:
            log.warning("%s (retrying for up to %.0f s)", _failure(state), left())

    return AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=lambda state: min(_failure(state).retry_after + BACKOFF(state), left()),
        stop=lambda state: left() <= _failure(state).retry_after,
        before_sleep=warn_once,
        sleep=sleep,
        reraise=True,
    )


def _failure(state: RetryCallState) -> UnavailableError:
    return cast(UnavailableError, state.outcome and state.outcome.exception())


def seconds_in(retry_after: str) -> float:
    """The wait that a `Retry-After` header asks for, as seconds or as a date (RFC 9110)."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0
