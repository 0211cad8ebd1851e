"""Prometheus metrics. With several workers, each answer covers them all."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from newsloop.recommender.messages import Decision
from newsloop.serving.intake import Receipt

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1)


class Meters:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"newsloop_{name}", text, labels, registry=registry)

        self._lists = counter("lists", "Lists served.", "release")
        self._fallbacks = counter("fallbacks", "Lists that the release failed to make.")
        self._unlogged = counter("unlogged_lists", "Lists served while the log was not writable.")
        self._events = counter("events", "Events received.", "outcome")
        self.refusals = counter("refusals", "Requests answered with an error.", "status")
        self._seconds = Histogram(
            "newsloop_list_seconds", "Time to make a list.", buckets=_BUCKETS, registry=registry
        )

    def count_list(self, decision: Decision, seconds: float) -> None:
        self._lists.labels(decision.release).inc()
        self._seconds.observe(seconds)
        if decision.fallback:
            self._fallbacks.inc()
        if not decision.was_logged:
            self._unlogged.inc()

    def count_events(self, receipt: Receipt) -> None:
        self._events.labels("accepted").inc(receipt["accepted"])
        self._events.labels("duplicate").inc(receipt["duplicates"])
        self._events.labels("rejected").inc(len(receipt["rejected"]))

    def exposition(self) -> bytes:
        registry = self._registry
        if SHARED_FOLDER in os.environ:
            registry = CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)
