"""Which release is live, what is being tried beside it, and how that came to be."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

TRENDING = "trending"  # what answers while no release is live
Action = Literal["promote", "rollback", "start", "widen", "stop"]
Mode = Literal["shadow", "canary", "ab", "holdback"]


class Experiment(BaseModel):
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    mode: Mode
    release: str
    share: float
    window_hours: float
    must_win: bool = False  # or else it need only be no worse, within the margin
    hours_so_far: float = 0  # of traffic, in earlier steps
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def step(self) -> str:
        """Each share is measured afresh, because widening moves readers between the arms."""
        return f"{self.id}@{self.share:g}"

    def treats(self, unit: str) -> bool:
        """The same in every process. A reader on a canary stays on it as it widens."""
        digest = hashlib.blake2b(unit.encode(), digest_size=8, key=self.id.encode()).digest()
        return int.from_bytes(digest) < self.share * 2**64


class Move(BaseModel):
    release: str
    replaced: str
    action: Action
    by: str
    reason: str
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Pointer(BaseModel):
    format_version: Literal[1] = 1
    live: str = TRENDING
    # A retrain must match this too, so that small losses cannot add up.
    anchor: str = TRENDING
    earlier: list[str] = []  # where rollbacks lead, last first
    moves: list[Move] = []
    trial: Experiment | None = None  # one shadow, canary or A/B test at a time
    holdback: Experiment | None = None

    def was_withdrawn(self, release: str) -> bool:
        withdrawn = (m.replaced for m in self.moves if m.action == "rollback")
        return release in {*withdrawn, *(m.release for m in self.moves if m.action == "stop")}

    def record(self, action: Action, release: str, by: str, reason: str) -> None:
        move = Move(release=release, replaced=self.live, action=action, by=by, reason=reason)
        self.moves.append(move)

    def promote(self, release: str, by: str, reason: str) -> None:
        if release != self.live:
            self.earlier.append(self.live)
            self._go_live("promote", release, by, reason)
            if self.anchor == TRENDING:
                self.anchor = release

    def roll_back(self, by: str, reason: str) -> None:
        if self.anchor == self.live:
            self.anchor = self.earlier[-1]
        self._go_live("rollback", self.earlier.pop(), by, reason)

    def _go_live(self, action: Action, release: str, by: str, reason: str) -> None:
        self.record(action, release, by, reason)
        # A trial was measured against the release that is leaving.
        self.live, self.trial = release, None
