"""The releases that the pointer names, loaded and ready to answer."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from newsloop.config.live import ListSettings
from newsloop.eventlog.decisions import Exposure
from newsloop.features.state import FeatureState
from newsloop.recommender.engine import Recommender
from newsloop.releases.models import load_release
from newsloop.releases.pointer import Experiment, Pointer
from newsloop.releases.registry import Registry

logger = logging.getLogger(__name__)


class Assignment(NamedTuple):
    recommender: Recommender
    exposures: list[Exposure]
    shadow: Recommender | None


class Lineup:
    def __init__(self, registry: Registry, state: FeatureState, settings: ListSettings) -> None:
        self._registry, self._state, self._settings = registry, state, settings
        self._loaded: dict[str, Recommender] = {}
        self._version: object = object()
        self._experiments: list[tuple[Experiment, Recommender]] = []
        self.pointer = Pointer()
        self.live = Recommender(state, None, settings)
        self.problem: str | None = None
        self.refresh()

    def refresh(self, *, again: bool = False) -> None:
        """Follow the pointer. A release that cannot be loaded leaves the last one answering."""
        version = self._registry.store.version()
        if version == self._version and not again:
            return
        self._version, self.problem = version, None
        with self._surviving():
            self.pointer = self._registry.pointer()
            self.live = self._load(self.pointer.live)
            logger.info("serving %s", self.live.release)
        self._experiments = []
        for experiment in filter(None, (self.pointer.holdback, self.pointer.trial)):
            with self._surviving():
                self._experiments.append((experiment, self._load(experiment.release)))
        wanted = [self.live, *(recommender for _, recommender in self._experiments)]
        self._loaded = {recommender.release: recommender for recommender in wanted}

    def assign(self, unit: str) -> Assignment:
        """Readers who are held back take no part in a trial."""
        exposures, shadow = [], None
        for experiment, recommender in self._experiments:
            treated = experiment.treats(unit)
            if experiment.mode == "shadow":
                shadow = recommender if treated else None
                continue
            exposures.append(Exposure(experiment.step, unit, treated))
            if treated:
                return Assignment(recommender, exposures, None)
        return Assignment(self.live, exposures, shadow)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problem = str(error)
            logger.error("still serving %s: %s", self.live.release, error)

    def _load(self, release: str) -> Recommender:
        if release not in self._loaded:
            models = load_release(self._registry, release)
            self._loaded[release] = Recommender(self._state, models, self._settings)
        return self._loaded[release]
