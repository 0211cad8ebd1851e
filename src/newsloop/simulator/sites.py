"""Sites for simulated readers to visit: a recommender in this process, or a running server."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx

from newsloop.config import Settings
from newsloop.errors import NewsloopError
from newsloop.features.replay import observe
from newsloop.features.state import FeatureState
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Answer, Request, new_request_id
from newsloop.releases.models import Release
from newsloop.simulator.world import Row

_BATCH, _START_SECONDS = 5000, 120


class LocalSite:
    """Learns from feedback as a server does, and logs nothing."""

    def __init__(
        self, state: FeatureState, release: Release | None, settings: Settings, seed: int
    ) -> None:
        self._state, self._limits = state, settings.memory
        self.recommender = Recommender(state, release, settings.lists, seed)

    def publish(self, items: Sequence[Row]) -> None:
        self._state.describe(items, live=True)

    def report(self, events: Sequence[Row]) -> None:
        observe(self._state, events, self._limits)

    def recommend(self, request: Row) -> Answer:
        decision = self.recommender.recommend(Request.model_validate(request))
        decision.request_id = new_request_id()
        return decision.answer()


class HttpSite:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def publish(self, items: Sequence[Row]) -> None:
        self.post("items", {"items": items})

    def report(self, events: Sequence[Row]) -> None:
        for start in range(0, len(events), _BATCH):
            self.post("events", {"events": events[start : start + _BATCH]})

    def recommend(self, request: Row) -> Answer:
        answer: Answer = self.post("recommend", request)
        return answer

    def channels(self, request: Row) -> list[str]:
        return [
            each["channel"] for each in self.post("messages", request)["decisions"] if each["send"]
        ]

    def wait_until_up(self) -> None:
        for _ in range(_START_SECONDS):
            with suppress(httpx.ConnectError):
                self._client.get("/healthz")
                return
            time.sleep(1)

    def post(self, route: str, body: Row) -> Any:
        try:
            response = self._client.post(f"/v1/{route}", json=body)
        except httpx.TransportError as error:
            raise NewsloopError(
                f"{self._client.base_url} does not answer: {error}. Start `newsloop serve`."
            ) from None
        if not response.is_success:
            raise NewsloopError(
                f"/v1/{route} answered {response.status_code}: {response.text[:200]}"
            )
        return response.json()
