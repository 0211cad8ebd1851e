"""What to do with a canary, given what its readers have done so far."""

from typing import Literal

import polars as pl
from pydantic import BaseModel

from newsloop.config import Settings
from newsloop.evaluation.arms import Comparison, compare_arms, is_uneven
from newsloop.releases.pointer import Experiment

Move = Literal["wait", "widen", "promote", "stop"]
WIDE_SHARE = 0.5
# A loss this large in readers' first hour ends a canary without waiting for whole windows.
EARLY_HOURS, EARLY_HARM = 1.0, -0.1


class Reading(BaseModel):
    """One look at one step of an experiment."""

    at: float
    share: float
    hours: float  # since this step's first list
    enrolled: tuple[int, int]
    uneven: bool
    metric: str
    primary: Comparison
    early: Comparison
    clicks: Comparison


def take_reading(
    experiment: Experiment, exposures: pl.DataFrame, rewards: pl.DataFrame, metric: str, now: float
) -> Reading:
    if metric == "auto":
        metric = "reading_time" if rewards["reading_time"].sum() else "clicks"
    treated, window = exposures["treated"].to_numpy(), experiment.window_hours
    return Reading(
        at=now,
        share=experiment.share,
        hours=(now - exposures["time"].to_numpy().min(initial=now)) / 3600,
        enrolled=(int((~treated).sum()), int(treated.sum())),
        uneven=is_uneven(treated, experiment.share),
        metric=metric,
        primary=compare_arms(exposures, rewards, metric, window, now),
        early=compare_arms(exposures, rewards, metric, min(EARLY_HOURS, window), now),
        clicks=compare_arms(exposures, rewards, "clicks", window, now),
    )


def next_move(canary: Experiment, reading: Reading, settings: Settings) -> tuple[Move, str]:
    lift, early, rollout = reading.primary.lift, reading.early.lift, settings.rollout
    if reading.uneven:
        return "stop", "The split of readers is uneven, so the arms cannot be compared."
    if early and early.high is not None and early.high < EARLY_HARM:
        return "stop", f"Readers' first hour shows {early.value:+.1%} in {reading.metric}."
    if lift and lift.high is not None and lift.high < 0:
        return "stop", f"It is worse: {lift.value:+.1%} in {reading.metric}."
    if canary.share < WIDE_SHARE:
        if reading.hours >= rollout.first_hours:
            return "widen", f"No harm showed in {reading.hours:.0f} hours."
        return "wait", "Watching for harm before it widens."
    least = 0 if canary.must_win else -settings.gate.margin
    if lift and lift.low is not None and lift.low > least:
        return (
            "promote",
            f"It shows {lift.value:+.1%} in {reading.metric}, at least {lift.low:+.1%}.",
        )
    if reading.hours + canary.hours_so_far < 24 * rollout.max_days:
        return "wait", "Undecided so far."
    # Small sites never reach certainty, and still need fresh models.
    if lift and lift.value > least / 2:
        return "promote", f"Undecided at the deadline, with {lift.value:+.1%} in {reading.metric}."
    return "stop", "Undecided at the deadline, and " + (
        f"{lift.value:+.1%}." if lift else "unmeasured."
    )
