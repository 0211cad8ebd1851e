"""The releases that the pointer names, loaded and ready to answer."""

import logging

from newsloop.config.live import ListSettings
from newsloop.features.state import FeatureState
from newsloop.recommender.engine import Recommender
from newsloop.releases.models import load_release
from newsloop.releases.registry import Pointer, Registry
from newsloop.workspace import file_version

logger = logging.getLogger(__name__)


class Lineup:
    def __init__(self, registry: Registry, state: FeatureState, settings: ListSettings) -> None:
        self._registry, self._state, self._settings = registry, state, settings
        self._loaded: dict[str, Recommender] = {}
        self._version: object = object()
        self.pointer = Pointer()
        self.live = Recommender(state, None, settings)
        self.problem: str | None = None
        self.refresh()

    def refresh(self) -> None:
        """Follow the pointer. A release that cannot be loaded leaves the last one answering."""
        version = file_version(self._registry.pointer_path)
        if version == self._version:
            return
        self._version, self.problem = version, None
        try:
            self.pointer = self._registry.pointer()
            self.live = self._load(self.pointer.live)
            logger.info("serving %s", self.live.release)
        except Exception as error:
            self.problem = str(error)
            logger.error("still serving %s: %s", self.live.release, error)
        self._loaded = {self.live.release: self.live}

    def _load(self, release: str) -> Recommender:
        if release not in self._loaded:
            models = load_release(self._registry, release)
            self._loaded[release] = Recommender(self._state, models, self._settings)
        return self._loaded[release]
