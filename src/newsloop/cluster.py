"""Spread work over a Dask cluster, if there is one. The results are those of one process."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from newsloop.config.live import ClusterSettings
from newsloop.errors import UnavailableError, missing_extra
from newsloop.progress import tracked

Result = TypeVar("Result")
_SHARDS_A_WORKER = 2


def sharded(
    work: Callable[[range], Result], count: int, settings: ClusterSettings
) -> Sequence[Result]:
    """Run `work` on consecutive parts of `range(count)`. It travels whole, so no disk is shared."""
    if not settings.dask or not count:
        return [work(range(count))]
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster.dask", "cluster") from None
    dask: Any = Client
    try:
        with dask(settings.dask, timeout=20, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            parts = split_range(count, _SHARDS_A_WORKER * len(client.nthreads()))
            # Submitted, not scattered, so that it can be remade if the worker that holds it dies.
            with warnings.catch_warnings(action="ignore"):  # of its size
                shared = client.submit(partial(partial, work), pure=False)
            futures = [
                client.submit(lambda run, part: run(part), shared, p, pure=False) for p in parts
            ]
            return [future.result() for future in tracked("shards", futures, len(futures))]
    except OSError as error:
        raise UnavailableError(f"Dask at {settings.dask} does not answer: {error}") from None


def split_range(count: int, parts: int) -> list[range]:
    """
    >>> split_range(5, 2), split_range(1, 3)
    ([range(0, 2), range(2, 5)], [range(0, 1)])
    """
    ranges = (range(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    return list(filter(None, ranges))
