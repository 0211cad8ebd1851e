"""Prometheus metrics. With several workers, each answer covers them all."""

import os
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from newsloop.recommender.messages import Decision
from newsloop.serving.intake import Receipt

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = [ms / 1000 for ms in (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 250, 1000)]


class Summary(NamedTuple):
    lists: float
    fallback_rate: float | None
    unlogged: float
    median_ms: float
    p99_ms: float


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
        return generate_latest(self._of_all_workers())

    def summary(self) -> Summary:
        """Since the server started. Times are interpolated within the histogram's buckets."""
        totals, buckets = defaultdict[str, float](float), {0.0: 0.0}
        for sample in (s for family in self._of_all_workers().collect() for s in family.samples):
            totals[sample.name.removeprefix("newsloop_")] += sample.value
            if "le" in sample.labels:
                buckets[min(float(sample.labels["le"]), 2 * _BUCKETS[-1])] = sample.value
        lists, (bounds, counts) = totals["lists_total"], zip(*sorted(buckets.items()), strict=True)
        median, p99 = 1000 * np.interp([0.5 * lists, 0.99 * lists], counts, bounds)
        fallback_rate = totals["fallbacks_total"] / lists if lists else None
        return Summary(lists, fallback_rate, totals["unlogged_lists_total"], median, p99)

    def _of_all_workers(self) -> CollectorRegistry:
        if SHARED_FOLDER not in os.environ:
            return self._registry
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return registry
