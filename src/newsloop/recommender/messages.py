"""What the recommender is asked, and what it decides."""

import secrets
import time
from dataclasses import dataclass
from itertools import islice
from typing import NotRequired

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from newsloop.data.records import Id, Label, Message, PastTime, Text
from newsloop.features.jit import Array

MAX_K, MAX_CANDIDATES, MAX_EXCLUDED = 1000, 2000, 10_000


class Context(Message):
    model_config = ConfigDict(extra="ignore")

    device: Label | None = None
    region: Label | None = None


class Request(Message):
    user_id: Label | None = Field(None, description="Leave out for an anonymous reader.")
    session_id: Label | None = Field(None, description="Follows an anonymous reader's visit.")
    k: int = Field(10, ge=1, le=MAX_K)
    candidates: list[Id] | None = Field(
        None, max_length=MAX_CANDIDATES, description="Rank exactly these."
    )
    exclude: list[Id] | None = Field(None, max_length=MAX_EXCLUDED)
    after: Id | None = Field(None, description="The request_id of the page before this one.")
    query: Text | None = Field(None, description="Match titles and topics, then rank.")
    similar_to: Id | None = Field(None, description="More like this article.")
    context: Context | None = None
    timestamp: PastTime | None = Field(None, description="When features are read; default now.")
    explore: bool = True
    diversity: float | None = Field(None, ge=0, le=1, description="0 is relevance, 1 is novelty.")
    time_budget_seconds: float | None = Field(None, gt=0, description="Reading time to fit in.")
    explain: bool = Field(False, description="Give a reason for each item.")


class Variant(TypedDict):
    variant_id: str
    propensity: float


class Choice(TypedDict):
    item_id: str
    score: float
    propensity: float
    variant: NotRequired[Variant]
    reason: NotRequired[str]


class Answer(TypedDict):
    request_id: str
    release: str
    items: list[Choice]
    fallback: NotRequired[str]


class PageRequest(Request):
    k: int = Field(10, ge=1, le=100, description="For each row.")
    rows: int = Field(5, ge=1, le=20)


class Row(TypedDict):
    title: str
    items: list[Choice]


class Page(TypedDict):
    request_id: str
    release: str
    rows: list[Row]


def new_request_id() -> str:
    """Starts with the time, so that the log's index only ever grows at its end."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


@dataclass
class Decision:
    release: str
    time: float
    items: list[Choice]
    candidates: list[str]  # every eligible one, beside its score
    logits: Array
    sources: Array
    settings: dict[str, float]  # how the list was sampled
    rules: list[int]
    fallback: str | None
    request_id: str = ""
    credits: list[float] | None = None  # of an interleaved list: the perturbed ranking's part
    rows: list[tuple[str, int]] | None = None  # of a page: each title, and how many of `items`
    was_logged: bool = True

    def page(self) -> Page:
        items = iter(self.items)
        rows = [
            Row(title=title, items=list(islice(items, size))) for title, size in self.rows or ()
        ]
        return Page(request_id=self.request_id, release=self.release, rows=rows)

    def answer(self) -> Answer:
        answer = Answer(request_id=self.request_id, release=self.release, items=self.items)
        if self.fallback:
            answer["fallback"] = self.fallback
        return answer
