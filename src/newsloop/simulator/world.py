"""Run the simulated publisher against a site, ten minutes at a time."""

import copy
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from newsloop.config.simulator import SimulatorSettings
from newsloop.features.jit import Array
from newsloop.features.layout import DAY
from newsloop.recommender.messages import Answer, Choice
from newsloop.simulator.audience import DEVICES, REGIONS, TICK, Audience, Reaction
from newsloop.simulator.newsroom import Newsroom

# Fixed, so that every run writes the same log.
START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
TICKS_A_DAY = int(DAY // TICK)
Row = dict[str, Any]


class Site(Protocol):
    """What readers deal with. Rows are those of the HTTP API, with times in seconds."""

    def publish(self, items: Sequence[Row]) -> None: ...

    def report(self, events: Sequence[Row]) -> None: ...

    def recommend(self, request: Row) -> Answer: ...


@runtime_checkable
class Sender(Protocol):
    def channels(self, request: Row) -> list[str]:
        """Those on which the reader gets a message now."""


class Visits(NamedTuple):
    day: int
    readers: Array
    pages: Array  # article numbers; -1 pads a short page
    variants: Array
    reaction: Reaction


class World:
    """A newsroom and its audience."""

    def __init__(self, settings: SimulatorSettings, seed: int) -> None:
        self.settings, self._seeds = settings, [seed] * settings.days
        self.newsroom = Newsroom(settings, START, self._seeds)
        self.audience = Audience(settings, self.newsroom, seed)
        self.tick = 0
        self._unreported: list[Row] = []

    def future(self, days: int, seed: int) -> "World":
        """A copy that goes on for `days` more. One seed means the same articles and luck."""
        world = copy.deepcopy(self)
        world._seeds += [seed] * days
        world.newsroom = Newsroom(self.settings, START, world._seeds)
        world.audience.change_luck(world.newsroom, seed)
        return world

    @property
    def now(self) -> float:
        return START + self.tick * TICK

    def run(self, site: Site, ticks: int) -> Iterator[Visits]:
        for _ in range(ticks):
            yield self._step(site)

    def _step(self, site: Site) -> Visits:
        day, tick_of_day = divmod(self.tick, TICKS_A_DAY)
        if day and not tick_of_day:
            self.audience.sleep()
        if self.settings.message_effects and not tick_of_day and isinstance(site, Sender):
            self._send_messages(site)
        since = self.now - TICK if self.tick else -math.inf
        if fresh := self.newsroom.published(since, self.now):
            site.publish([self.newsroom.listing(number) for number in fresh])

        readers, times = self.audience.arrivals(self.tick, self.now)
        requests = list(map(self._request, readers.tolist(), times.tolist()))
        answers = list(map(site.recommend, requests))
        pages = np.full((len(readers), self.settings.page_size), -1)
        variants = np.zeros_like(pages)
        for page, chosen, answer in zip(pages, variants, answers, strict=True):
            shown = [self.newsroom.numbers.get(item["item_id"], -1) for item in answer["items"]]
            page[: len(shown)] = shown
            if self.settings.variants_per_article:
                chosen[: len(shown)] = [int(_variant(item) or 0) for item in answer["items"]]
        reaction = self.audience.visit(self.tick, readers, pages, variants, times)
        for request, answer, *outcomes in zip(requests, answers, *reaction, strict=True):
            self._unreported.extend(_events(request, answer, Reaction(*outcomes)))

        self.tick += 1
        events, now = sorted(self._unreported, key=lambda event: event["timestamp"]), self.now
        self._unreported = [event for event in events if event["timestamp"] >= now]
        if due := events[: len(events) - len(self._unreported)]:
            site.report(due)
        return Visits(day, readers, pages, variants, reaction)

    def _send_messages(self, site: Sender) -> None:
        """Each message changes its reader's urge to return, by the channel's hidden effect."""
        effects = self.settings.message_effects
        for reader, user_id in enumerate(self.audience.ids):
            sent = site.channels(
                {"user_id": user_id, "channels": list(effects), "timestamp": self.now}
            )
            self.audience.loyalty[reader] += sum(effects[channel] for channel in sent)

    def _request(self, reader: int, time: float) -> Row:
        audience = self.audience
        device, region = DEVICES[audience.device[reader]], REGIONS[audience.region[reader]]
        return {
            "user_id": audience.ids[reader],
            "k": self.settings.page_size,
            "timestamp": time,
            "context": {"device": device, "region": region},
        }


def _variant(item: Choice) -> str | None:
    return item["variant"]["variant_id"] if "variant" in item else None


def _events(request: Row, answer: Answer, reaction: Reaction) -> Iterator[Row]:
    visit = {
        "user_id": request["user_id"],
        "request_id": answer["request_id"],
        **request["context"],
    }
    began = request["timestamp"]
    for slot, item in enumerate(answer["items"]):
        about = {**visit, "item_id": item["item_id"]}
        placing = {
            "position": slot + 1,
            "propensity": item["propensity"],
            "variant_id": _variant(item),
        }
        yield {**about, **placing, "event": "impression", "timestamp": began}
        if reaction.clicked[slot]:
            opened, dwell = began + float(reaction.clicked_after[slot]), float(reaction.dwell[slot])
            yield {**about, "event": "click", "timestamp": round(opened, 3)}
            closed = {**about, "timestamp": round(opened + dwell, 3)}
            yield {**closed, "event": "read", "dwell_seconds": dwell}
            if reaction.opinion[slot]:
                yield {**closed, "event": "like" if reaction.opinion[slot] > 0 else "dislike"}
