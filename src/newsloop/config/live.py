"""Settings that the server reads. params.yaml explains each one."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from newsloop.config.base import Section, Share
from newsloop.config.data import DatabaseAddress


class ListSettings(Section):
    diversity: Share = 0.0
    exploration: float = Field(0.1, ge=0, le=0.8)
    exploration_pool: PositiveInt = 20
    new_article_chance: float = Field(0.02, ge=0, le=0.2)


class LogSettings(Section):
    retention_days: PositiveFloat | None = None
    database: DatabaseAddress | None = Field(None, pattern=r"^postgres(ql)?://")


class ClusterSettings(Section):
    dask: str | None = None


class RolloutSettings(Section):
    first_share: float = Field(0.1, gt=0, le=0.5)
    first_hours: PositiveFloat = 6
    window_hours: PositiveFloat = 24
    long_term_window_hours: PositiveFloat = 72
    max_days: PositiveFloat = 7


class TriggerSettings(Section):
    every_hours: PositiveFloat | None = 5
    new_events: PositiveInt | None = 1_000_000
    watch_every_seconds: float = Field(300, ge=10)
    max_data_age_hours: PositiveFloat = 6
    max_click_rate_change: PositiveFloat = 0.4
    max_topic_shift: Share = 0.25


class VariantSettings(Section):
    sampler: Literal["contextual", "ts", "ts_check", "ts_obs", "ts_lat"] = "contextual"


class MessageSettings(Section):
    flip_share: float = Field(0.1, ge=0, le=0.5)
    away_hours: PositiveFloat = 24
    outcome_hours: PositiveFloat = 24
