"""Send a demo workspace's simulated readers to its running server."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx

from newsloop.errors import NewsloopError
from newsloop.eventlog.journal import Journal
from newsloop.keys import load_keys
from newsloop.simulator.audience import TICK
from newsloop.simulator.front_page import first_log
from newsloop.simulator.sites import HttpSite
from newsloop.simulator.world import START, TICKS_A_DAY, Visits, World
from newsloop.workspace import Workspace


def require_demo(workspace: Workspace) -> None:
    if workspace.settings.data.events is not None:
        raise NewsloopError(
            "Simulated readers would mix with this workspace's real log. "
            "Use a workspace made by `newsloop demo`."
        )


def next_days(workspace: Workspace, days: int) -> World:
    """The publisher as its log left it. After earlier visitors, readers' memory starts afresh."""
    require_demo(workspace)
    settings = workspace.settings
    past, _ = first_log(settings.simulator, settings.seed)
    with closing(Journal(workspace)) as journal:
        tick = max(past.tick, math.floor(((journal.newest_event() or 0) - START) / TICK) + 1)
    world = past.future(math.ceil((tick - past.tick) / TICKS_A_DAY) + days, settings.seed + 1)
    world.tick = tick
    return world


@contextmanager
def server_site(workspace: Workspace, url: str) -> Iterator[HttpSite]:
    headers = {"Authorization": f"Bearer {load_keys(workspace).site}"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        yield HttpSite(client)


def paced(steps: Iterator[Visits], seconds_a_day: float) -> Iterator[Visits]:
    due = time.monotonic()
    for visits in steps:
        yield visits
        due = max(due + seconds_a_day / TICKS_A_DAY, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
