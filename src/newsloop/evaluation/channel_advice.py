"""Which channels to message a reader on, from what messages are known to do."""

from typing import Literal

from pydantic import BaseModel

ADVICE_FILE = "state/channel_advice.json"
EVERYONE, ACTIVE, AWAY = "everyone", "active", "away"


def segment_of(idle_seconds: float, away_hours: float) -> str:
    return AWAY if idle_seconds >= away_hours * 3600 else ACTIVE


class ChannelAdvice(BaseModel):
    format_version: Literal[1] = 1
    effects: dict[str, dict[str, float]] = {}  # by segment and channel; only those that are clear

    def channels(self, segment: str, offered: list[str]) -> list[str]:
        """The best that is known to help; else, for a reader who is away, all not known to harm.

        >>> advice = ChannelAdvice(effects={"everyone": {"mail": -1}, "active": {"push": 2}})
        >>> [advice.channels(segment, ["mail", "push", "sms"]) for segment in ("active", "away")]
        [['push'], ['push', 'sms']]
        """
        known = self.effects.get(EVERYONE, {}) | self.effects.get(segment, {})
        if helpful := [channel for channel in offered if known.get(channel, 0) > 0]:
            return [max(helpful, key=known.__getitem__)]
        return [channel for channel in offered if segment == AWAY and channel not in known]
