"""Spread work over a Dask cluster, if there is one. The results are those of one process."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from newsloop.config.live import ClusterSettings
from newsloop.errors import UnavailableError, missing_extra
from newsloop.progress import tracked

Result = TypeVar("Result")
_SHARDS_A_WORKER = 2


def sharded(
    what: str, work: Callable[[range], Result], count: int, settings: ClusterSettings
) -> Sequence[Result]:
    """Run `work` on consecutive parts of `range(count)`. It travels whole, so no disk is shared."""
    if not settings.dask or not count:
        return [work(range(count))]
    try:
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise missing_extra("cluster.dask", "cluster") from None
    dask: Any = PrefectDaskClient
    try:
        with dask(settings.dask, timeout=20, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            workers = client.nthreads()
            parts = split_range(count, _SHARDS_A_WORKER * len(workers))
            # Submitted, not scattered, so that it can be remade if the worker that holds it dies.
            with warnings.catch_warnings(action="ignore"):  # of its size
                shared = client.submit(partial(partial, work), pure=False)
            run = _as_task(what) if can_report(workers) else _run_shard
            futures = [client.submit(run, shared, part, pure=False) for part in parts]
            return [future.result() for future in tracked("shards", futures, len(futures))]
    except OSError as error:
        raise UnavailableError(f"Dask at {settings.dask} does not answer: {error}") from None


def can_report(workers: Iterable[str]) -> bool:
    """Whether there is a Prefect server that workers at these addresses can reach."""
    server = os.environ.get("PREFECT_API_URL")
    return bool(server and (not _is_local(server) or all(map(_is_local, workers))))


def _is_local(address: str) -> bool:
    return urlsplit(address).hostname in ("127.0.0.1", "::1", "localhost")


def _run_shard(work: Callable[[range], Result], part: range) -> Result:
    return work(part)


def _as_task(what: str) -> Any:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    name = what + " from {part.start}"
    options = task(name="shard", task_run_name=name, cache_policy=NO_CACHE, persist_result=False)
    return options(_run_shard)


def split_range(count: int, parts: int) -> list[range]:
    """
    >>> split_range(5, 2), split_range(1, 3)
    ([range(0, 2), range(2, 5)], [range(0, 1)])
    """
    ranges = (range(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    return list(filter(None, ranges))
