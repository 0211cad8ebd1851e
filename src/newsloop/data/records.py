"""Single rows of the events and items tables, as they arrive live. Times become seconds."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)
from pydantic_core import core_schema

from newsloop.data.schema import MAX_DWELL_SECONDS, MAX_ID_LENGTH

CLOCK_SKEW_SECONDS = 60
_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1971, 9999))


def _to_seconds(moment: datetime, info: ValidationInfo) -> float:
    """A time with no offset is in the zone that validation was given as its context."""
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=info.context or UTC)).timestamp()
    if not _EARLIEST <= seconds < _LATEST:
        raise ValueError("must lie between the years 1971 and 9998")
    return seconds


class _FromDatetime:
    def __get_pydantic_core_schema__(self, *_: object) -> core_schema.CoreSchema:
        return core_schema.with_info_after_validator_function(
            _to_seconds, core_schema.datetime_schema(), serialization=_AS_NUMBER
        )


def _not_in_future(seconds: float) -> float:
    if seconds > time.time() + CLOCK_SKEW_SECONDS:
        raise ValueError("is in the future; check the sender's clock and time zone")
    return seconds


def _text(max_length: int, min_length: int = 0) -> StringConstraints:
    return StringConstraints(
        strip_whitespace=True, min_length=min_length, max_length=max_length, pattern=r"^[^\x00]*$"
    )


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


_AS_NUMBER = core_schema.simple_ser_schema("float")
Time = Annotated[float, _FromDatetime()]
PastTime = Annotated[Time, AfterValidator(_not_in_future)]
Id = Annotated[str, _text(MAX_ID_LENGTH, min_length=1)]
Label = Annotated[str, _text(MAX_ID_LENGTH)]
Text = Annotated[str, _text(2000)]
Seconds = Annotated[float, Field(ge=0, le=MAX_DWELL_SECONDS)]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Event(Message):
    timestamp: PastTime
    event: Annotated[
        Literal["impression", "click", "read", "like", "dislike", "search"],
        BeforeValidator(_lowered),
    ] = "click"
    user_id: Label | None = None
    item_id: Label | None = None
    variant_id: Label | None = None
    proposed_variant_id: Label | None = None
    variant_propensity: float | None = Field(None, gt=0, le=1)
    event_id: Label | None = None
    request_id: Label | None = None
    session_id: Label | None = None
    position: int | None = Field(None, ge=1, le=1_000_000)
    propensity: float | None = Field(None, gt=0, le=1)
    dwell_seconds: Seconds | None = None
    query: Text | None = None
    device: Label | None = None
    region: Label | None = None

    @model_validator(mode="after")
    def is_complete(self) -> Self:
        needed = "query" if self.event == "search" else "item_id"
        if not getattr(self, needed):
            raise ValueError(f"{needed}: a {self.event} event needs it")
        if self.event == "read" and self.dwell_seconds is None:
            raise ValueError("dwell_seconds: a read event needs it")
        return self


class Item(Message):
    item_id: Id
    published_at: Time | None = None
    expires_at: Time | None = None
    title: Text | None = None
    topics: list[Id] | None = Field(None, max_length=100)
    section: Label | None = None
    author: Label | None = None
    read_seconds: Seconds | None = None
    embedding: list[Annotated[float, Field(ge=-1e30, le=1e30)]] | None = Field(
        None, min_length=1, max_length=8192
    )
    variants: list[Id] | None = Field(None, max_length=100)


def given_fields(record: Message) -> dict[str, Any]:
    """The fields that hold something: empty text is missing, as it is in a file."""
    return {name: value for name, value in vars(record).items() if value not in (None, "")}
