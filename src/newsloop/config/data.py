"""Settings for reading and validating a publisher's tables."""

import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, field_validator

from newsloop.config.base import Section, Share

DateOrder = Literal["day-first", "month-first", "year-first"]
PASSWORD_VARIABLE = "NEWSLOOP_DATABASE_PASSWORD"


def _has_no_password(url: str) -> str:
    if re.search(r"://[^/:]*:.*@|password=", url):
        raise ValueError(f"take the password out of the address and set {PASSWORD_VARIABLE}")
    return url


DatabaseAddress = Annotated[str, AfterValidator(_has_no_password)]


class DataSettings(Section):
    events: str | None = None
    items: str | None = None
    users: str | None = None
    database: DatabaseAddress | None = None
    format: Literal["table", "wide", "ebnerd", "mind", "globo", "movielens", "obd"] = "table"
    columns: dict[str, str] = {}
    event_names: dict[str, str] = {}
    timezone: str = "UTC"
    date_order: DateOrder | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    encoding: str = "utf-8"

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone such as UTC or Europe/Oslo") from None
        return name

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str) -> str:
        try:
            "text".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding such as utf-8 or cp1252") from None
        return name


class ValidationSettings(Section):
    max_bad_share: Share = 0.02


class TextSettings(Section):
    encoder: str | None = None
