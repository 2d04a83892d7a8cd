"""The Celery app, whose messages tell workers to take the next job or task of a queue.

lua/prelude/2_turns.lua sends them. A message names no job, so that keys can take turns. It may be
lost or doubled: the records are the truth.
"""

import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from celery import Celery

from segfuse_shared.jobs import Queue
from segfuse_shared.settings import Settings

RUN_TASK = "segfuse.run"
KOMBU_OPTIONS = "socket_timeout", "socket_connect_timeout", "health_check_interval", "client_name"


def celery_queue(queue: Queue) -> str:
    """Also the name of the Redis list that holds its messages."""
    return f"segfuse.{queue}"


def _bare_url(options: Mapping[str, Any]) -> str:
    """kombu would take the items of a query for its own keywords."""
    user, password = (quote(options.get(name, ""), safe="") for name in ("username", "password"))
    host = f"[{options['host']}]" if ":" in options["host"] else options["host"]
    return f"redis://{user}:{password}@{host}:{options.get('port', 6379)}/{options.get('db', 0)}"


def celery_app(settings: Settings) -> Celery:
    options = settings.redis_options
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    app = Celery("segfuse", set_as_current=False)
    app.conf.update(
        broker_url=_bare_url(options),
        broker_use_ssl=settings.redis_address.startswith("rediss:")
        and {"ssl_cert_reqs": ssl.CERT_REQUIRED} | tls,
        broker_transport_options={
            "priority_steps": [0],  # so that a queue is one list
            "ack_emulation": False,  # leases bring a dead worker's jobs back, and much sooner
            "socket_keepalive": True,
            **{name: options[name] for name in KOMBU_OPTIONS if name in options},
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_ignore_result=True,
        # Together: a worker takes a message only when one of its processes is free.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_lost_wait=0.5,
        worker_proc_alive_timeout=30,
    )
    return app
