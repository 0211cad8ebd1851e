"""The Python API: the same service as `newsloop serve`, inside your own process."""

import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from newsloop.config import checked
from newsloop.errors import NewsloopError
from newsloop.recommender.messages import Answer, Request
from newsloop.recommender.rules import NewRule
from newsloop.serving.intake import Receipt
from newsloop.serving.service import Service
from newsloop.workspace import Workspace

__all__ = ["Newsloop", "NewsloopError"]


class Newsloop:
    """Takes the fields of the HTTP API, and shares its log with any running server."""

    def __init__(self, workspace: Path | str = ".") -> None:
        self._service = Service(Workspace(workspace))
        self._lock, self._maintained = threading.Lock(), time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def recommend(self, user_id: str | None = None, **fields: Any) -> Answer:
        request = checked(Request, {"user_id": user_id, **fields}, self._service.intake.zone)
        with self._lock:
            if time.monotonic() - self._maintained > 1:
                self._maintained = time.monotonic()
                self._service.maintain()
            return self._service.recommend(request).answer()

    def report(self, events: Iterable[Mapping[str, Any]]) -> Receipt:
        return self._service.intake.add_events(list(events))

    def publish(self, items: Iterable[Mapping[str, Any]]) -> Receipt:
        return self._service.intake.add_items(list(items))

    def add_rule(self, **terms: Any) -> int:
        return self._service.intake.add_rule(checked(NewRule, terms, self._service.intake.zone))

    def erase(self, user_id: str) -> None:
        self._service.intake.erase(user_id)

    def close(self) -> None:
        self._service.close()
