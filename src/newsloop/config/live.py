"""Settings that the server reads. params.yaml explains each one."""

from pydantic import Field, PositiveFloat, PositiveInt

from newsloop.config.base import Section, Share


class ListSettings(Section):
    diversity: Share = 0.0
    exploration: float = Field(0.1, ge=0, le=0.8)
    exploration_pool: PositiveInt = 20
    new_article_chance: float = Field(0.02, ge=0, le=0.2)


class LogSettings(Section):
    retention_days: PositiveFloat | None = None
