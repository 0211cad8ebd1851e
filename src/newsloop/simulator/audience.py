"""Simulated readers: when they come, what they click, how long they read, whether they return."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from newsloop.config.simulator import SimulatorSettings
from newsloop.features.jit import Array
from newsloop.features.layout import DAY, HOUR
from newsloop.simulator.chance import uniform
from newsloop.simulator.newsroom import TOPICS, Newsroom

DEVICES, REGIONS = ("phone", "desktop", "tablet"), ("north", "south", "east", "west")
TICK = 600.0  # seconds; a reader visits at most once in each
_BOREDOM_FADES = 12 * HOUR
_GLANCE_SECONDS = 2.0
_REMEMBERED_READS = 64
# A read with less substance than this disappoints.
_FAIR_SUBSTANCE = 0.45
_LIKED, _DISLIKED, _SAYS_SO = 0.8, 0.15, 0.15


class Reaction(NamedTuple):
    """One row for each visit, one column for each slot."""

    clicked: Array
    clicked_after: Array  # seconds into the visit
    dwell: Array
    opinion: Array


class Audience:
    def __init__(self, settings: SimulatorSettings, newsroom: Newsroom, seed: int) -> None:
        self._settings, self._newsroom, self._seed = settings, newsroom, seed
        self._random = random = np.random.default_rng([seed, 2])
        count = settings.readers
        self.ids = [f"reader-{number}" for number in range(count)]
        self.device = random.choice(len(DEVICES), count, p=(0.6, 0.3, 0.1))
        self.region = random.integers(len(REGIONS), size=count)
        # Neighbours share part of their taste, so context says something about a stranger.
        self._local_taste = random.normal(0, 0.4, (len(REGIONS), len(TOPICS)))[self.region]
        self._own_taste = random.normal(0, 1, (count, len(TOPICS)))
        spread = settings.activity_spread
        self._habit = settings.visits_per_day * random.lognormal(-(spread**2) / 2, spread, count)
        self._patience = random.lognormal(np.log(settings.visit_seconds), 0.5, count)
        self.loyalty = np.zeros(count)
        self._boredom, self._last_visit = np.zeros((count, len(TOPICS))), np.zeros(count)
        self._read, self._reads = np.full((count, _REMEMBERED_READS), -1), np.zeros(count, int)

    def change_luck(self, newsroom: Newsroom, seed: int) -> None:
        self._newsroom, self._seed = newsroom, seed
        self._random = np.random.default_rng([seed, 4])

    def sleep(self) -> None:
        """Overnight, tastes drift and yesterday's pleasure or annoyance fades."""
        kept = 1 - self._settings.taste_drift
        drift = self._random.normal(0, np.sqrt(1 - kept**2), self._own_taste.shape)
        self._own_taste = kept * self._own_taste + drift
        self.loyalty *= 0.9

    def arrivals(self, tick: int, start: float) -> tuple[Array, Array]:
        """Who visits in the tick that begins at `start`, and when, in time order."""
        rhythm = 1 - 0.7 * np.cos(2 * np.pi * (start - 3 * HOUR) / DAY)
        chance = self._habit * 2 * expit(self.loyalty) * (rhythm * TICK / DAY)
        draws = uniform(self._seed, tick, np.arange(len(chance)), 1)[:, 0] / np.minimum(chance, 1)
        readers = np.flatnonzero(draws < 1)
        readers = readers[np.argsort(draws[readers])]
        return readers, (start + TICK * draws[readers]).round(3)

    def attraction(self, readers: Array, articles: Array, variants: Array, times: Array) -> Array:
        """The true chance of a click on each article, if looked at. -1 is no article."""
        news, settings = self._newsroom, self._settings
        who, topics = readers[:, None], news.topic[articles]
        age = np.maximum(times[:, None] - news.published_at[articles], 0)
        fading = np.exp((self._last_visit[readers] - times) / _BOREDOM_FADES)[:, None]
        logit = (
            settings.click_logit
            + news.appeal[articles]
            + self._taste(who, topics)
            - np.log1p(np.square(age / news.lifetime[articles]))
            - settings.boredom * self._boredom[who, topics] * fading
        )
        if settings.variants_per_article:
            logit += news.variant_appeal[articles, variants, self.device[who]]
        has_read = (articles[:, :, None] == self._read[readers][:, None, :]).any(axis=2)
        return np.where(has_read | (articles < 0), 0.0, expit(logit))

    def visit(
        self, tick: int, readers: Array, pages: Array, variants: Array, times: Array
    ) -> Reaction:
        """Each reader goes down a page until it ends or their time is up."""
        news, settings = self._newsroom, self._settings
        visits, slots = pages.shape
        draws = uniform(self._seed, tick, readers, 4 * slots).reshape(visits, 4, slots)
        look, click, pace, say = draws.transpose(1, 0, 2)
        topics = news.topic[pages]
        # Each article of the same topic higher up the page makes this one a little duller.
        repeats = np.tril(topics[:, :, None] == topics[:, None, :], -1).sum(axis=2)
        wanted = self.attraction(readers, pages, variants, times) * np.exp(
            -settings.boredom * repeats
        )
        tempted = (look < np.arange(1, slots + 1) ** -settings.position_bias) & (click < wanted)

        enjoyment = news.substance[pages] * (
            0.6 + 0.8 * expit(self._taste(readers[:, None], topics))
        )
        dwell = news.read_seconds[pages] * np.minimum(enjoyment, 1) * np.exp(0.4 * ndtri(pace))
        spent = np.cumsum(_GLANCE_SECONDS + tempted * dwell, axis=1) - tempted * dwell
        left = self._patience[readers][:, None] - spent
        clicked = tempted & (left > 0)
        dwell = np.where(clicked, np.minimum(dwell, left), 0).round(1)
        opinion = (1 * (enjoyment > _LIKED) - (enjoyment < _DISLIKED)) * (say < _SAYS_SO) * clicked

        pleasure = (clicked * (enjoyment - _FAIR_SUBSTANCE)).sum(axis=1)
        self.loyalty[readers] += settings.loyalty_effect * pleasure
        self._remember(readers, pages, times, clicked)
        return Reaction(clicked, spent.round(3), dwell, opinion)

    def _taste(self, readers: Array, topics: Array) -> Array:
        taste: Array = self._own_taste[readers, topics] + self._local_taste[readers, topics]
        return self._settings.taste_strength * taste

    def _remember(self, readers: Array, pages: Array, times: Array, clicked: Array) -> None:
        self._boredom[readers] *= np.exp((self._last_visit[readers] - times) / _BOREDOM_FADES)[
            :, None
        ]
        self._last_visit[readers] = times
        visit, slot = np.nonzero(clicked)
        who, articles = readers[visit], pages[visit, slot]
        np.add.at(self._boredom, (who, self._newsroom.topic[articles]), 1)
        places = self._reads[who] + np.cumsum(clicked, axis=1)[visit, slot]
        self._read[who, places % _REMEMBERED_READS] = articles
        self._reads[readers] += clicked.sum(axis=1)
