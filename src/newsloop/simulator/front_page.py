"""The publisher's site before it has a recommender, and the log that it leaves."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from newsloop.config.simulator import SimulatorSettings
from newsloop.data.schema import EVENTS, ITEMS, USERS, Tables, from_rows
from newsloop.features.layout import HOUR
from newsloop.progress import tracked
from newsloop.recommender.messages import Answer, Choice
from newsloop.simulator.world import TICKS_A_DAY, Row, World

_ON_OFFER, _FADES = 150, 24 * HOUR


class FrontPage:
    """Draws recent articles at random, the newer more often, and writes everything down."""

    def __init__(self, seed: int) -> None:
        self.items: list[Row] = []
        self.events: list[Row] = []
        self._random, self._requests = np.random.default_rng([seed, 3]), 0
        self._ids: list[str] = []
        self._weights = np.zeros(0)

    def publish(self, items: Sequence[Row]) -> None:
        self.items.extend(items)
        self._ids = [item["item_id"] for item in self.items[-_ON_OFFER:]]
        published = np.array([item["published_at"] for item in self.items[-_ON_OFFER:]])
        self._weights = np.exp((published - published.max()) / _FADES)

    def report(self, events: Sequence[Row]) -> None:
        self.events.extend(events)

    def recommend(self, request: Row) -> Answer:
        weights = self._weights
        chosen = np.argsort(self._random.exponential(size=len(weights)) / weights)[: request["k"]]
        unplaced = weights.sum() - np.cumsum(weights[chosen]) + weights[chosen]
        chances = np.minimum(weights[chosen] / unplaced, 1)
        self._requests += 1
        items = [
            Choice(item_id=self._ids[place], score=0, propensity=chance)
            for place, chance in zip(chosen.tolist(), chances.tolist(), strict=True)
        ]
        return Answer(request_id=f"page-{self._requests}", release="front page", items=items)

    def tables(self) -> Tables:
        return Tables(
            from_rows(self.events, EVENTS), from_rows(self.items, ITEMS), USERS.to_frame()
        )


def first_log(settings: SimulatorSettings, seed: int) -> tuple[World, Tables]:
    """The log of the first days, and the world as they left it."""
    world, site = World(settings, seed), FrontPage(seed)
    ticks = settings.days * TICKS_A_DAY
    for _ in tracked("simulated ten minutes", world.run(site, ticks), ticks):
        pass
    tables = site.tables()
    return world, Tables(
        tables.events.sort(pl.col("timestamp"), "event"), tables.items, tables.users
    )
