"""The webhook dispatcher. Every API process delivers those that are due, on a thread of its own.

Not the workers: they may be scaled to zero when a job is canceled, and no job should wait for a
receiver.
"""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from ssl import SSLContext
from typing import NamedTuple

import httpx
import structlog
from redis import RedisError

from segfuse_api.views import Event
from segfuse_shared import deliveries
from segfuse_shared.deliveries import DeliveryAttempt
from segfuse_shared.store import Store

DELIVERIES_PER_HOST = 16  # at once. Each host has its own, so a slow one delays no other
POLL_SECONDS = 0.2
JITTER = 0.2  # spreads the retries of deliveries that failed together
HEADERS = {"Content-Type": "application/json", "User-Agent": f"segfuse/{version('segfuse')}"}

log = structlog.get_logger()


class DeliveryFailure(NamedTuple):
    """Why an attempt failed."""

    cause: str
    retry_after: float = 0
    is_final: bool = False


def deliver_for_ever(store: Store, prefix: str) -> None:
    """`prefix` is the path under which the service answers."""
    asyncio.run(_dispatch(store, prefix))


async def _dispatch(store: Store, prefix: str) -> None:
    tls = httpx.create_ssl_context()
    under_way: dict[asyncio.Task[None], str] = {}
    while True:
        busy = Counter(under_way.values())
        room = {host: DELIVERIES_PER_HOST - busy[host] for host in store.settings.callback_hosts}
        for delivery in _take(store, room):
            attempt = asyncio.create_task(_attempt(store, delivery, prefix, tls))
            under_way[attempt] = delivery.callback.host
        if under_way:
            await asyncio.wait(under_way, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(POLL_SECONDS)
        under_way = {task: host for task, host in under_way.items() if not task.done()}


def _take(store: Store, room: Mapping[str, int]) -> list[DeliveryAttempt]:
    """Never raises, since nothing would start this thread again. What was taken comes again."""
    try:
        return deliveries.take(store, room)
    except RedisError:
        return []  # the sweeper tells of it
    except Exception:
        log.exception("callbacks not read")
        return []


async def _attempt(store: Store, delivery: DeliveryAttempt, prefix: str, tls: SSLContext) -> None:
    failure = await _post(delivery, prefix, store.settings.callback_timeout, tls)
    # Only the host is logged: the rest of a URL may hold a token.
    entry = log.bind(job_id=delivery.job.id, host=delivery.callback.host, attempt=delivery.attempt)
    with suppress(RedisError):  # the attempt then comes again
        if failure is None:
            deliveries.settle(store, delivery, None, None)
            entry.info("callback delivered")
        else:
            delay = next_delay(store.settings.callback_delays, delivery.attempt, failure)
            deliveries.settle(store, delivery, failure.cause, delay)
            entry.warning("callback failed", error=failure.cause, retry_in=delay)


def next_delay(delays: Sequence[float], attempt: int, failure: DeliveryFailure) -> float | None:
    """Seconds from a failed attempt, counting from 1, to the next. None if that was the last."""
    if failure.is_final or attempt > len(delays):
        return None
    delay = max(delays[attempt - 1], min(failure.retry_after, max(delays)))
    return delay * random.uniform(1, 1 + JITTER)


async def _post(
    delivery: DeliveryAttempt, prefix: str, seconds: float, tls: SSLContext
) -> DeliveryFailure | None:
    body = Event.of(delivery.job, prefix).model_dump_json().encode()
    signed = delivery.callback.signed_headers(f"msg_{delivery.job.id}", int(time.time()), body)
    try:
        async with (
            asyncio.timeout(seconds),  # httpx's own would start again at each byte
            # A client for each attempt, so that no cookie passes from one caller's to another's.
            httpx.AsyncClient(verify=tls, timeout=None, headers=HEADERS) as client,
            client.stream("POST", delivery.callback.url, content=body, headers=signed) as answer,
        ):
            return _failure(answer)  # its body is never read
    except TimeoutError:
        return DeliveryFailure(f"no answer within {seconds:g} s")
    except httpx.TransportError as error:
        # Only a failure to connect is quoted: any other message may hold what the receiver sent.
        cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__
        return DeliveryFailure(f"no answer: {cause}")
    except Exception:
        log.exception("callback not sent", job_id=delivery.job.id)
        return DeliveryFailure("an unexpected fault: the API's log has the details")


def _failure(answer: httpx.Response) -> DeliveryFailure | None:
    if answer.is_success:
        return None
    note = ", and redirects are not followed" if answer.is_redirect else ""
    wish = answer.headers.get("Retry-After", "")
    return DeliveryFailure(
        f"the receiver answered {answer.status_code}{note}",
        retry_after=float(wish) if wish.isdecimal() else 0,
        is_final=answer.status_code == httpx.codes.GONE,
    )
