"""Simulated outcomes over seeds, with intervals paired against a baseline."""

import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from multiprocessing import get_context

import numpy as np
from pydantic import BaseModel

from newsloop.cluster import sharded, split_range
from newsloop.config import Settings
from newsloop.evaluation.intervals import Estimate, clustered_mean
from newsloop.releases.models import Release
from newsloop.simulator.comparison import Outcomes, run_seeds
from newsloop.simulator.outcomes import MEASURES


class Simulated(BaseModel):
    mean: float
    lift: Estimate  # over the baseline, as a share of its mean


def compare_policies(
    settings: Settings,
    policies: Mapping[str, Release | None],
    days: int,
    seeds: int,
    processes: int,
) -> dict[str, dict[str, Simulated]]:
    """The first policy is the baseline."""
    work = partial(_run, settings, policies, days)
    if settings.cluster.dask:
        parts = sharded("seeds", work, seeds, settings.cluster)
    else:
        with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
            parts = list(pool.map(work, split_range(seeds, processes)))
    return paired({name: [row for part in parts for row in part[name]] for name in policies})


def paired(results: Mapping[str, list[Outcomes]]) -> dict[str, dict[str, Simulated]]:
    baseline = next(iter(results.values()))

    def summary(rows: list[Outcomes], measure: str) -> Simulated:
        own, base = (np.array([row[measure] for row in side]) for side in (rows, baseline))
        return Simulated(mean=own.mean(), lift=clustered_mean((own - base) / (base.mean() or 1)))

    return {name: {m: summary(rows, m) for m in MEASURES} for name, rows in results.items()}


def _run(
    settings: Settings, policies: Mapping[str, Release | None], days: int, seeds: range
) -> dict[str, list[Outcomes]]:
    with redirect_stdout(sys.stderr):
        return run_seeds(settings, policies, days, seeds)
