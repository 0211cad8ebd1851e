"""Progress as plain lines, which read well in a terminal, a log and Prefect's UI."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step")
_EVERY_SECONDS = 5


def tracked(what: str, steps: Iterable[Step], total: int) -> Iterator[Step]:
    last = time.monotonic()
    for done, step in enumerate(steps):
        if time.monotonic() - last > _EVERY_SECONDS:
            print(f"{what}: {done:,} of {total:,}", flush=True)
            last = time.monotonic()
        yield step
