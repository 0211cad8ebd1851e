"""The ranker's features: one row for each candidate of a request. NaN means unknown.

Each group's kernel writes its columns in the order of the names above it.
"""

import math

import numpy as np

from newsloop.features import affinity, layout, similarity, traits
from newsloop.features.fold import link_key
from newsloop.features.jit import Array, Record, kernel, leaf_kernel
from newsloop.features.layout import Store
from newsloop.features.pairs import find, find_rows, pair_key
from newsloop.features.traits import Moment


def _per(windows: tuple[int, ...] | range, *names: str) -> list[str]:
    return [f"{name}_{layout.WINDOW_NAMES[window]}" for window in windows for name in names]


@leaf_kernel
def _since(time: float, then: float) -> float:
    return traits.quick_log(1 + max(time - then, 0.0)) if then else np.nan


@leaf_kernel
def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else np.nan


# The pairs that a candidate's features read: its segments, its reader, its tags and its links.
_MET = traits.SEGMENTS
_TAGS = _MET + 1
_LINKS = _TAGS + layout.TAGS
_PAIRS = _LINKS + layout.LINKED_READS


@kernel
def _pair_rows(store: Store, reader: int, segments: Array, articles: Array) -> Array:
    keys, history = np.zeros((len(articles), _PAIRS), np.int64), store.readers[reader].history
    for place, article in enumerate(articles):
        for group in range(traits.SEGMENTS):
            if article and segments[group]:
                keys[place, group] = pair_key(layout.ARTICLE_SEGMENT, article, segments[group])
        keys[place, _MET] = pair_key(layout.READER_ARTICLE, reader, article)
        for at, tag in enumerate(store.articles[article].tags):
            if tag:
                keys[place, _TAGS + at] = pair_key(layout.READER_TAG, reader, tag)
        for back in range(layout.LINKED_READS):
            if article and history[back] and article != history[back]:
                keys[place, _LINKS + back] = link_key(history[back], article)
    return find_rows(store.pairs, store.slots, keys.ravel()).reshape(keys.shape)


CONTEXT = ["hour_sine", "hour_cosine", "weekday", "device", "region", "candidates", "was_given"]
READER = [
    *_per(layout.INTEREST_WINDOWS, "reader_clicks"),
    *("visit_clicks", "time_away", "since_last_page", "age_taste", "popularity_taste"),
    *("reader_dwell", "last_read_age", "last_read_share"),
]


@leaf_kernel
def _request_row(store: Store, moment: Moment, decay: Array, totals: Array, row: Array) -> None:
    site, reader, time = store.site[0], store.readers[moment.reader], moment.time
    angle = 2 * math.pi * time / layout.DAY
    row[0], row[1], row[2] = math.sin(angle), math.cos(angle), (time // layout.DAY + 3) % 7
    # A device or region is known to the ranker by its share of clicks, so new ones need no id.
    all_clicks = site.clicks[layout.W_6H] * decay[layout.W_6H] + 1
    row[3] = totals[traits.DEVICE, -1] / all_clicks if moment.device else np.nan
    row[4] = totals[traits.REGION, -1] / all_clicks if moment.region else np.nan
    at = _READER_AT
    for place, window in enumerate(layout.INTEREST_WINDOWS):
        row[at + place] = reader.clicks[place] * decay[window]
    at += len(layout.INTEREST_WINDOWS)
    visiting, known = traits.in_visit(reader, time), reader.total_clicks > 0
    last = store.articles[reader.history[0]]
    row[at] = reader.visit_clicks if visiting else 0
    # The gap between visits, never that between clicks: training cannot know when one was asked.
    row[at + 1] = _since(time, reader.previous_visit if visiting else reader.last_click)
    row[at + 2] = _since(time, reader.last_page)
    row[at + 3] = reader.age_taste if known else np.nan
    row[at + 4] = reader.popularity_taste if known else np.nan
    row[at + 5] = _ratio(reader.log_dwell, reader.timed_reads)
    row[at + 6] = traits.log_age(last, time) if known else np.nan
    row[at + 7] = traits.log_popularity(site, last, decay[layout.W_6H]) if known else np.nan


ARTICLE = [
    *_per(range(layout.ARTICLE_WINDOWS), "click_share", "shown_share", "click_rate", "click_lift"),
    *("age", "since_first_shown", "since_last_click", "since_last_shown", "total_clicks"),
    *("click_trend", "click_trend_slow", "shown_trend", "page_size", "dwell", "liking"),
    "read_seconds",
]


@leaf_kernel
def _article_row(site: Record, article: Record, time: float, decay: Array, row: Array) -> None:
    for window in range(layout.ARTICLE_WINDOWS):
        at, fade = 4 * window, decay[window]
        row[at] = (article.clicks[window] * fade + 0.02) / (site.clicks[window] * fade + 1)
        if site.shown[layout.W_7D]:
            shown, taken = article.shown[window] * fade, article.taken[window] * fade
            all_shown, all_taken = site.shown[window] * fade + 10, site.taken[window] * fade + 1
            per_page = all_taken / (site.fair_share[window] * fade + 1)
            row[at + 1] = (shown + 0.1) / all_shown
            row[at + 2] = (taken + 1) / (shown * all_taken / all_shown + 1)
            row[at + 3] = (taken + 1) / (article.fair_share[window] * fade * per_page + 1)
    at = 4 * layout.ARTICLE_WINDOWS
    row[at] = traits.log_age(article, time)
    row[at + 1] = _since(time, article.first_shown)
    row[at + 2] = _since(time, article.last_click)
    row[at + 3] = _since(time, article.last_shown)
    row[at + 4] = article.total_clicks
    row[at + 5] = row[4 * layout.W_10M] / row[4 * layout.W_1H]
    row[at + 6] = row[4 * layout.W_1H] / row[4 * layout.W_24H]
    row[at + 7] = row[4 * layout.W_30M + 1] / row[4 * layout.W_6H + 1]
    row[at + 8] = _ratio(article.shown[layout.W_6H], article.fair_share[layout.W_6H])
    row[at + 9] = _ratio(article.log_dwell, article.timed_reads)
    row[at + 10] = (article.likes - article.dislikes) / (article.total_clicks + 10)
    row[at + 11] = article.read_seconds if article.read_seconds else np.nan


SEGMENT = [
    *(
        name
        for segment in ("device", "region", "stage", "habit", "profile")
        for name in _per(layout.SEGMENT_WINDOWS, f"{segment}_lift")
    ),
    *("device_shown_lift", "device_click_rate"),
]


@leaf_kernel
def _segment_row(
    store: Store,
    article: int,
    pairs: Array,
    decay: Array,
    segments: Array,
    totals: Array,
    row: Array,
) -> None:
    """How much more than everyone the reader's own groups click this article."""
    site, own = store.site[0], store.articles[article]
    profiles = 0
    for group in range(traits.SEGMENTS):
        if not segments[group]:
            continue
        counts = store.pairs[pairs[group]].values
        profiles += group >= traits.PROFILE
        for place, window in enumerate(layout.SEGMENT_WINDOWS):
            share = own.clicks[window] * decay[window] / (site.clicks[window] * decay[window] + 1)
            lift = (counts[place] * decay[window] + 1) / (share * totals[group, place] + 1)
            at = min(group, traits.PROFILE) * len(layout.SEGMENT_WINDOWS) + place
            row[at] = row[at] + (lift - row[at]) / profiles if profiles > 1 else lift
        if group == traits.DEVICE and own.first_shown:
            fade = decay[layout.W_6H]
            shown, taken = counts[layout.SEGMENT_SHOWN] * fade, counts[layout.SEGMENT_TAKEN] * fade
            device_share = totals[group, -1] / (site.clicks[layout.W_6H] * fade + 1)
            rate = (own.taken[layout.W_6H] * fade + 0.1) / (own.shown[layout.W_6H] * fade + 1)
            row[-2] = (shown + 2) / (own.shown[layout.W_6H] * fade * device_share + 2)
            row[-1] = (taken + 2) / (shown * rate + 2)


ENCOUNTER = [
    *("times_shown", "shown_lately", "since_shown", "on_last_page", "times_read", "since_read"),
    *("age_against_taste", "popularity_against_taste", "readers_against_taste"),
    *("age_at_last_visit", "age_against_last_read"),
]


@leaf_kernel
def _encounter_row(
    store: Store, moment: Moment, article: int, pairs: Array, decay: Array, row: Array
) -> None:
    reader, own, time = store.readers[moment.reader], store.articles[article], moment.time
    met = store.pairs[pairs[_MET]].values
    row[0] = met[layout.TIMES_SHOWN]
    row[1] = met[layout.SHOWN_LATELY] * decay[layout.W_1H]
    row[2] = _since(time, met[layout.LAST_SHOWN])
    row[3] = 0 < reader.last_page == met[layout.LAST_SHOWN]
    row[4] = met[layout.TIMES_READ]
    row[5] = _since(time, met[layout.LAST_READ])
    if not reader.total_clicks:
        return
    born = traits.born(own, time)
    popularity = traits.log_popularity(store.site[0], own, decay[layout.W_6H])
    row[6] = traits.log_age(own, time) - reader.age_taste
    row[7] = popularity - reader.popularity_taste
    row[8] = abs(_ratio(own.readers_age_taste, own.total_clicks) - reader.age_taste)
    last_visit = reader.previous_visit if traits.in_visit(reader, time) else reader.last_click
    row[9] = last_visit - born if last_visit else np.nan
    row[10] = traits.born(store.articles[reader.history[0]], time) - born


INTEREST = [
    *_per(layout.INTEREST_WINDOWS, "topic_interest"),
    *("since_topic_read", "section_interest", "author_interest", "disliked_tags", "search_match"),
]


@leaf_kernel
def _interest_row(
    store: Store, moment: Moment, article: int, pairs: Array, decay: Array, row: Array
) -> None:
    reader, tags = store.readers[moment.reader], store.articles[article].tags
    windows = len(layout.INTEREST_WINDOWS)
    last_read = dislikes = 0.0
    if tags[0]:
        for at in range(windows):
            row[at] = 0
    for place in range(layout.TAGS):
        if not tags[place]:
            continue
        interest = store.pairs[pairs[_TAGS + place]]
        dislikes += interest.values[layout.TAG_DISLIKES]
        share = 0.0
        for at in range(windows):
            share = traits.interest_share(reader, interest, at, decay)
            if place < layout.TOPICS:
                row[at] = max(row[at], share)
        if place < layout.TOPICS:
            last_read = max(last_read, interest.touched)
        else:
            row[windows + 1 + place - layout.SECTION] = share
    # Held at the length of a visit for the same reason as `time_away`.
    row[windows] = _since(moment.time, min(last_read, moment.time - layout.VISIT_GAP))
    row[windows + 3] = dislikes
    if reader.searches[0]:
        matches = 0
        for word in store.words[article]:
            for searched in reader.searches:
                matches += word != 0 and word == searched
        row[windows + 4] = matches


LINK = [
    *_per(layout.LINK_WINDOWS, "follows", "follow_lift", "precedes", "beside_last", "beside_older"),
    *("like_history", "like_last"),
]


@leaf_kernel
def _link_row(
    store: Store,
    reader: Record,
    article: int,
    pairs: Array,
    decay: Array,
    totals: Array,
    row: Array,
) -> None:
    """How often others read this article after, or near, the reader's last ones."""
    site, own = store.site[0], store.articles[article]
    for back in range(layout.LINKED_READS):
        earlier = reader.history[back]
        if not earlier:
            break
        link = store.pairs[pairs[_LINKS + back]].values
        after, before = layout.FORWARD, layout.BACKWARD
        if article < earlier:
            after, before = before, after
        for place, window in enumerate(layout.LINK_WINDOWS):
            at, fade = 5 * place, decay[window]
            share = (own.clicks[window] * fade + 0.02) / (site.clicks[window] * fade + 1)
            near = totals[back, layout.BESIDE + place] * fade
            beside = (link[layout.BESIDE + place] * fade + 0.5) / (share * near + 0.5)
            if back == 0:
                follows, onward = link[after + place] * fade, totals[0, place] * fade
                row[at] = (follows + 5 * share) / (onward + 5)
                row[at + 1] = (follows + 0.5) / (share * onward + 0.5)
                row[at + 2] = link[before + place] * fade / (own.clicks[window] * fade + 5)
                row[at + 3] = beside
            else:
                row[at + 4] = beside if back == 1 else math.sqrt(row[at + 4] * beside)


AFFINITY = [f"{part}_affinity" for part in ("visit", "earlier", "last", "group", "whole")]
NOMINATION = ["tower_score"]
_PAIRED = [*SEGMENT, *ENCOUNTER, *INTEREST, *LINK, *AFFINITY, *NOMINATION]
_PLAIN = [*CONTEXT, *READER, *ARTICLE, *_PAIRED]
# These also appear against their mean over the request's candidates.
_AS_RATIO = [
    *_per((layout.W_10M, layout.W_1H, layout.W_6H), "click_share", "shown_share", "click_lift"),
    *("click_rate_1h", "click_rate_24h", "follows_1h", "follows_24h"),
]
_AS_DIFFERENCE = [
    *("age", "since_first_shown", "since_last_click", "since_last_shown", "times_shown"),
    *("shown_lately", "topic_interest_1y", "tower_score"),
]
RELATIVE = [f"relative_{name}" for name in (*_AS_RATIO, *_AS_DIFFERENCE)]
NAMES = [*_PLAIN, *RELATIVE]
GROUPS = {
    "context": CONTEXT,
    "reader": READER,
    "article": ARTICLE,
    "reader_by_article": _PAIRED,
}

_WIDTH = len(NAMES)
_READER_AT, _ARTICLE_AT, _SEGMENT_AT, _ENCOUNTER_AT, _INTEREST_AT, _LINK_AT, _RELATIVE_AT = (
    NAMES.index(group[0])
    for group in (READER, ARTICLE, SEGMENT, ENCOUNTER, INTEREST, LINK, RELATIVE)
)
_COUNT, _GIVEN, _LIKENESS, _AFFINITY, _TOWER = map(
    NAMES.index, ("candidates", "was_given", "like_history", AFFINITY[0], "tower_score")
)
_COMPARED = np.array([NAMES.index(name) for name in (*_AS_RATIO, *_AS_DIFFERENCE)])
_RATIOS = len(_AS_RATIO)


@kernel
def candidate_features(
    store: Store, moment: Moment, articles: Array, tower_scores: Array, given: bool
) -> Array:
    """`given` says that the site chose these candidates, and not the nominators."""
    site, reader = store.site[0], store.readers[moment.reader]
    time = traits.feature_time(site.clock, moment.time)
    moment = Moment(time, moment.reader, moment.device, moment.region)
    decay = traits.decay_at(site, time)
    segments = np.empty(traits.SEGMENTS, np.int64)
    traits.fill_segments(segments, reader, moment.device, moment.region, moment.time)
    segment_totals = np.empty((traits.SEGMENTS, len(layout.SEGMENT_WINDOWS)))
    for group in range(traits.SEGMENTS):
        key = pair_key(layout.ARTICLE_SEGMENT, 0, segments[group])
        counts = find(store.pairs, store.slots, key).values
        for place, window in enumerate(layout.SEGMENT_WINDOWS):
            segment_totals[group, place] = counts[place] * decay[window]
    link_totals = np.empty((layout.LINKED_READS, 6))
    for back in range(layout.LINKED_READS):
        counts = find(store.pairs, store.slots, link_key(reader.history[back], 0)).values
        for place in range(len(counts)):
            link_totals[back, place] = counts[place]
    content = similarity.mean_content(store, reader)
    leanings, usual = np.empty(1, affinity.LEANING), np.empty(affinity.WHOLE + 1)
    affinity.describe(store, reader, segments, moment.time, leanings[0])
    affinity.fill_usual(store, leanings[0], usual)
    pair_rows = _pair_rows(store, moment.reader, segments, articles)

    shared = np.full(_WIDTH, np.nan, np.float32)
    _request_row(store, moment, decay, segment_totals, shared)
    shared[_COUNT], shared[_GIVEN] = len(articles), given
    table = np.empty((len(articles), _WIDTH), np.float32)
    for place, article in enumerate(articles):
        row, own = table[place], store.articles[article]
        for column in range(_WIDTH):
            row[column] = shared[column]
        _article_row(site, own, moment.time, decay, row[_ARTICLE_AT:])
        pairs, by_segment = pair_rows[place], row[_SEGMENT_AT:_ENCOUNTER_AT]
        _segment_row(store, article, pairs, decay, segments, segment_totals, by_segment)
        _encounter_row(store, moment, article, pairs, decay, row[_ENCOUNTER_AT:])
        _interest_row(store, moment, article, pairs, decay, row[_INTEREST_AT:])
        _link_row(store, reader, article, pairs, decay, link_totals, row[_LINK_AT:])
        for part in range(len(usual)):
            row[_AFFINITY + part] = affinity.score(store, leanings[0], part, article) - usual[part]
        row[_TOWER] = tower_scores[place]
        if reader.total_clicks and own.has_content:
            row[_LIKENESS] = similarity.dot(content, store.content[article])
            last_content = store.content[reader.history[0]]
            row[_LIKENESS + 1] = similarity.dot(last_content, store.content[article])
    _compare(table)
    return table


@leaf_kernel
def _compare(table: Array) -> None:
    for place, column in enumerate(_COMPARED):
        total = known = 0.0
        for row in range(len(table)):
            if not math.isnan(table[row, column]):
                total += table[row, column]
                known += 1
        mean = _ratio(total, known)
        for row in range(len(table)):
            value = table[row, column]
            table[row, _RELATIVE_AT + place] = value / mean if place < _RATIOS else value - mean
