"""Decide which messages a reader gets, reversing a few at random to make effects measurable."""

from typing import NotRequired

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from newsloop.data.records import Id, Message, PastTime
from newsloop.evaluation.channel_advice import ADVICE_FILE, ChannelAdvice, segment_of
from newsloop.eventlog.decisions import MESSAGES
from newsloop.recommender.messages import MAX_EXCLUDED, Request
from newsloop.serving.service import Service
from newsloop.workspace import file_version


class MessageRequest(Message):
    user_id: Id
    channels: list[Id] = Field(min_length=1, max_length=20)
    timestamp: PastTime | None = None


class ChannelDecision(TypedDict):
    channel: str
    send: bool
    item_id: NotRequired[str]


class MessageAnswer(TypedDict):
    request_id: str
    decisions: list[ChannelDecision]


class Messenger:
    def __init__(self, service: Service) -> None:
        self._service, self._random = service, np.random.default_rng()
        self._advice, self._version = ChannelAdvice(), object()

    def decide(self, request: MessageRequest) -> MessageAnswer:
        """No article is sent twice. An erased reader is sent nothing."""
        service, user_id, channels = (
            self._service,
            request.user_id,
            list(dict.fromkeys(request.channels)),
        )
        earlier = service.decisions.messages(MESSAGES.c.user_id == user_id, MESSAGES.c.sent)
        found = service.preview(
            Request(
                user_id=user_id,
                k=len(channels),
                exclude=earlier["item_id"].to_list()[-MAX_EXCLUDED:],
                timestamp=request.timestamp,
                explore=False,
            )
        )
        decisions = [ChannelDecision(channel=channel, send=False) for channel in channels]
        reader = service.state.store.readers[service.state.readers.get(user_id, 0)]
        segment = segment_of(
            found.time - reader["last_active"], service.workspace.settings.messages.away_hours
        )
        wanted, flip, rows = (
            self._current_advice().channels(segment, channels),
            service.workspace.settings.messages.flip_share,
            [],
        )
        items = [] if service.is_erased(user_id) else [item["item_id"] for item in found.items]
        for decision in decisions[: len(items)]:
            chance = 1 - flip if decision["channel"] in wanted else flip
            decision["send"] = sent = bool(self._random.random() < chance)
            drawn = {
                "channel": decision["channel"],
                "item_id": items[0],
                "sent": sent,
                "chance": chance,
            }
            rows.append(
                {
                    "request_id": found.request_id,
                    "user_id": user_id,
                    "segment": segment,
                    "time": found.time,
                    **drawn,
                }
            )
            if sent:
                decision["item_id"] = items.pop(0)
        if rows:
            service.decisions.add_messages(rows)
        return MessageAnswer(request_id=found.request_id, decisions=decisions)

    def _current_advice(self) -> ChannelAdvice:
        path = self._service.workspace.root / ADVICE_FILE
        if (version := file_version(path)) != self._version:
            self._advice = (
                ChannelAdvice.model_validate_json(path.read_bytes()) if version else ChannelAdvice()
            )
            self._version = version
        return self._advice
