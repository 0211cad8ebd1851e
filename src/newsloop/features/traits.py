"""Readings of a reader or an article that the fold and the features both take."""

import math
from typing import NamedTuple

import numpy as np

from newsloop.features import layout
from newsloop.features.jit import Array, Record, kernel, leaf_kernel

SEGMENTS = 4 + layout.PROFILE_TOKENS
DEVICE, REGION, VISIT_STAGE, HABIT, PROFILE = range(5)


class Moment(NamedTuple):
    """Who is asking, when and from where, as rows and tokens of the store."""

    time: float
    reader: int
    device: int
    region: int


@leaf_kernel
def quick_log(value: float) -> float:
    """In single precision, which is all that a feature keeps."""
    return math.log(np.float32(value))


@leaf_kernel
def feature_time(clock: float, time: float) -> float:
    """A request's time, held near the newest event so that an old log keeps its counts."""
    return min(max(time, clock), clock + layout.LONGEST_SILENCE) if clock else time


@leaf_kernel
def fill_weights(weights: Array, seconds: float) -> None:
    """exp(seconds / window) for each window: an event's weight, or a counter's decay."""
    for window in range(len(layout.WINDOWS)):
        weights[window] = math.exp(seconds / layout.WINDOWS[window])


@kernel
def decay_at(site: Record, time: float) -> Array:
    decay = np.empty(len(layout.WINDOWS))
    fill_weights(decay, min(site.epoch - time, 0.0))
    return decay


@leaf_kernel
def interest_share(reader: Record, interest: Record, place: int, decay: Array) -> float:
    """The share of a reader's clicks that went to a tag, in one of the interest windows."""
    fade = decay[layout.INTEREST_WINDOWS[place]]
    return float(interest.values[place] * fade / (reader.clicks[place] * fade + 1))


@leaf_kernel
def born(article: Record, time: float) -> float:
    """When the article appeared, or `time` if it has not yet."""
    if 0 < article.published_at < time:
        time = article.published_at
    if 0 < article.first_event < time:
        time = article.first_event
    return time


@leaf_kernel
def log_age(article: Record, time: float) -> float:
    return quick_log(1 + (time - born(article, time)) / layout.MINUTE)


@leaf_kernel
def log_popularity(site: Record, article: Record, decay: float) -> float:
    """The article's share of the last six hours' clicks."""
    clicks, total = article.clicks[layout.W_6H] * decay, site.clicks[layout.W_6H] * decay
    return quick_log((clicks + 0.1) / (total + 10))


@leaf_kernel
def in_visit(reader: Record, time: float) -> bool:
    return bool(time - reader.last_click < layout.VISIT_GAP)


@leaf_kernel
def fill_segments(segments: Array, reader: Record, device: int, region: int, time: float) -> None:
    """The groups whose clicks say most about this reader's. 0 is no group."""
    segments[DEVICE] = device
    segments[REGION] = region
    # Hashed tokens are all above these small numbers.
    segments[VISIT_STAGE] = 1 + (min(reader.visit_clicks, 2) if in_visit(reader, time) else 0)
    earlier_clicks = reader.total_clicks - (reader.visit_clicks if in_visit(reader, time) else 0)
    segments[HABIT] = 4 + (earlier_clicks > 0) + (earlier_clicks > 8) + (earlier_clicks > 64)
    for place in range(layout.PROFILE_TOKENS):
        segments[PROFILE + place] = reader.profile[place]


@leaf_kernel
def audience_cell(reader: Record) -> int:
    return int(reader.hash % layout.AUDIENCE_WIDTH)
