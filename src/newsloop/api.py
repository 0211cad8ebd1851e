"""The Python API: the same service as `newsloop serve`, inside your own process."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from newsloop.config import checked
from newsloop.errors import NewsloopError
from newsloop.recommender.messages import Answer, Page, PageRequest, Request
from newsloop.recommender.rules import NewRule
from newsloop.serving.intake import Receipt
from newsloop.serving.messenger import MessageAnswer, MessageRequest, Messenger
from newsloop.serving.service import Service
from newsloop.workspace import Workspace

__all__ = ["Newsloop", "NewsloopError"]


class Newsloop:
    """Takes the fields of the HTTP API, and shares its log with any running server."""

    def __init__(self, workspace: Path | str = ".") -> None:
        self._service = Service(Workspace(workspace))
        self._messenger = Messenger(self._service)
        self._lock, self._maintained = threading.Lock(), time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def recommend(self, user_id: str | None = None, **fields: Any) -> Answer:
        request = checked(Request, {"user_id": user_id, **fields}, self._service.intake.zone)
        with self._turn():
            return self._service.recommend(request).answer()

    def page(self, user_id: str | None = None, **fields: Any) -> Page:
        request = checked(PageRequest, {"user_id": user_id, **fields}, self._service.intake.zone)
        with self._turn():
            return self._service.recommend(request).page()

    def messages(self, user_id: str, channels: list[str], **fields: Any) -> MessageAnswer:
        asked = {"user_id": user_id, "channels": channels, **fields}
        with self._turn():
            return self._messenger.decide(checked(MessageRequest, asked, self._service.intake.zone))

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

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if time.monotonic() - self._maintained > 1:
                self._maintained = time.monotonic()
                self._service.maintain()
            yield
