"""Prometheus metrics."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class ServerMetrics:
    """A worker's metrics. Label values come from the route table and the store, never from user input.

    Args:
        workers_directory: With several workers, each writes a memory-mapped file here, and a scrape sums the files.
    """

    def __init__(self, workers_directory: Path | None) -> None:
        self._workers_directory, self._registry = workers_directory, CollectorRegistry()

        def create_gauge(name: str, description: str) -> Gauge:
            return Gauge(f"firth_{name}", description, registry=self._registry, multiprocess_mode="livesum")

        labels, registry = ("method", "route", "status", "model"), self._registry
        requests = Counter("firth_requests", "Responses sent.", labels, registry=registry)
        durations = Histogram(
            "firth_request_duration_seconds", "Time to the first byte.", ["route"], registry=registry, buckets=_BUCKETS
        )
        self._requests, self._durations = cache(requests.labels), cache(durations.labels)
        self._in_progress = create_gauge("requests_in_progress", "Requests in flight.")
        self._open_models = create_gauge("open_models", "Open versions, counted once per worker.")
        self._open_bytes = create_gauge("open_models_bytes", "Size of open versions, counted once per worker.")
        self._resident_bytes = create_gauge("resident_memory_bytes", "Resident memory with mapped files (Linux only).")
        create_gauge("workers", "Live server processes.").set(1)
        self._process_collector = ProcessCollector(registry=None)

    def record_requests(self, labels: tuple[str, str, int, str], durations: list[float]) -> None:
        """Count requests that have the same `labels` (method, route, status, model), given their seconds."""
        self._requests(*labels).inc(len(durations))
        histogram = self._durations(labels[1])
        for seconds in durations:
            histogram.observe(seconds)

    def set_gauges(self, in_progress: int, open_models: int, open_bytes: int) -> None:
        """Set this worker's gauges, and sample its resident memory."""
        self._in_progress.set(in_progress)
        self._open_models.set(open_models)
        self._open_bytes.set(open_bytes)
        for metric in self._process_collector.collect():
            if metric.name == "process_resident_memory_bytes":
                self._resident_bytes.set(metric.samples[0].value)

    def render_text(self) -> bytes:
        """Return the metrics of all workers in the Prometheus text format."""
        if self._workers_directory is None:
            return generate_latest(self._registry)
        # Remove the gauges of dead workers. Their counters are kept.
        for file in self._workers_directory.glob("gauge_livesum_*.db"):
            try:
                os.kill(pid := int(file.stem.rpartition("_")[2]), 0)
            except OSError:
                with suppress(FileNotFoundError):
                    mark_process_dead(pid, self._workers_directory)  # type: ignore[no-untyped-call]
        return generate_latest(MultiProcessCollector(None, self._workers_directory))  # type: ignore[no-untyped-call]
