"""Probes and Prometheus metrics. All figures come from Redis, so every replica gives the same."""

from collections.abc import Iterator, Mapping
from typing import Any

from flask import Response, jsonify
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram
from prometheus_client.core import Metric
from prometheus_client.utils import floatToGoString

from segfuse_api import spec
from segfuse_api.context import service
from segfuse_api.kinds import KINDS
from segfuse_api.readiness import ready_workers
from segfuse_shared import stage_times
from segfuse_shared.jobs import DRAWING, Status

routes = spec.blueprint("monitoring", public=True)

REFUSALS = (
    *("queue_full", "share_full", "memory_full", "blobs_full", "drawings_full", "upload_late"),
    *("memory_too_small", "blobs_too_small", "key_reused", "no_worker", "worker_away"),
)
RETRIES = "lease_expired", "process_died", "stopped", "blob_store"


@routes.get("/livez", responses={200: spec.file_of("application/json")})
def live() -> Response:
    """Whether this process answers"""
    return jsonify(status="ok")


@routes.get("/readyz", responses={200: spec.file_of("application/json")})
def ready() -> Response:
    """Whether jobs can be accepted
    It needs room in Redis and in the blob store, but no worker, since jobs wait for one.
    `workers` counts them.
    """
    return jsonify(status="ok", workers=ready_workers(service().store))


@routes.get("/metrics", responses={200: spec.file_of("text/plain")})
def metrics() -> Response:
    """Prometheus metrics of the whole service"""
    text = generate_latest(_StatsCollector(service().store.stats()))
    return Response(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _StatsCollector:
    def __init__(self, stats: Mapping[str, Any]) -> None:
        self.stats, self.counts = stats, dict(stats["counts"])

    def collect(self) -> Iterator[Metric]:
        stats = self.stats
        yield self._by_queue("segfuse_queue_depth", "Jobs that wait for a worker", "depth")
        yield self._by_queue("segfuse_queue_age_seconds", "Age of the oldest waiting job", "age")
        yield self._by_queue("segfuse_queue_workers", "Workers that serve the queue", "workers")
        yield Gauge("segfuse_jobs_running", "Jobs that a worker holds", stats["running"])
        yield Gauge("segfuse_workers", "Workers heard from lately", stats["workers"])
        yield Gauge("segfuse_redis_used_bytes", "Redis's used_memory", stats["used_memory"])
        yield Gauge("segfuse_redis_reserved_bytes", "Kept for unfinished jobs", stats["reserved"])
        yield Gauge("segfuse_redis_max_bytes", "Redis's maxmemory", stats["max_memory"])
        yield Gauge("segfuse_blob_bytes", "Held or reserved in the blob store", stats["stored"])
        yield Gauge("segfuse_blob_removals_pending", "Folders yet to be removed", stats["trash"])

        ended = Counter("segfuse_jobs_ended", "Jobs by outcome", labels=["kind", "status"])
        for kind in (*KINDS, DRAWING):
            for status in (status for status in Status if status.ended):
                ended.add_metric([kind, status], self.counts.get(f"ended:{kind}:{status}", 0))
        yield ended
        yield self._by_reason("retried", "Jobs taken from a worker", *RETRIES)
        yield self._by_reason("refused", "Jobs not accepted", *REFUSALS)

        yield Gauge("segfuse_callbacks_pending", "Callbacks yet to be taken", stats["callbacks"])
        callbacks = Counter("segfuse_callbacks", "Attempts at callbacks", labels=["outcome"])
        for outcome in ("delivered", "retried", "failed"):
            callbacks.add_metric([outcome], self.counts.get(f"callbacks:{outcome}", 0))
        yield callbacks

        times = Histogram("segfuse_stage_seconds", "Stages of successful jobs", labels=["stage"])
        for stage, (buckets, total) in stage_times.from_counts(self.counts).items():
            named = [(floatToGoString(bound), count) for bound, count in buckets.items()]  # type: ignore[no-untyped-call]
            times.add_metric([stage], named, total)
        yield times

    def _by_queue(self, name: str, meaning: str, figure: str) -> Metric:
        gauge = Gauge(name, meaning, labels=["queue"])
        for queue, figures in sorted(self.stats["queues"].items()):
            gauge.add_metric([queue], figures[figure])
        return gauge

    def _by_reason(self, event: str, meaning: str, *reasons: str) -> Metric:
        counter = Counter(f"segfuse_jobs_{event}", meaning, labels=["reason"])
        for reason in reasons:
            counter.add_metric([reason], self.counts.get(f"{event}:{reason}", 0))
        return counter
