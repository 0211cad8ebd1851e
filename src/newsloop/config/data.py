"""Settings for reading and validating a publisher's tables."""

from typing import Literal

from newsloop.config.base import Section, Share


class DataSettings(Section):
    events: str | None = None
    items: str | None = None
    users: str | None = None
    format: str = "table"
    columns: dict[str, str] = {}
    timezone: str = "UTC"
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str = "utf-8"


class ValidationSettings(Section):
    max_bad_share: Share = 0.02


class TextSettings(Section):
    encoder: str | None = None
