"""Fold events into the store. Training and serving both change state here and nowhere else."""

import math

import numpy as np

from newsloop.features import affinity, layout, traits
from newsloop.features.boards import move_on, raise_on
from newsloop.features.instructions import prefetch
from newsloop.features.jit import Array, Record, leaf_kernel, long_kernel
from newsloop.features.layout import Store
from newsloop.features.pairs import KIND_SHIFT, find, is_full, pair_key, prefetch_slot, touch

TASTE_MEMORY = 50  # clicks
_LOOK_AHEAD = 4  # events
_WORKING_SPACE = np.dtype(
    [
        ("weights", "f8", (len(layout.WINDOWS),)),  # of the event in hand
        ("earlier_weights", "f8", (len(layout.WINDOWS),)),
        ("segments", "i8", (traits.SEGMENTS,)),
        ("leaning", affinity.LEANING),
    ],
    align=True,
)


@long_kernel
def fold(store: Store, events: Array, until: float) -> int:
    """Apply events from before `until` while there is room, and return how many."""
    return _fold(store, events, until, np.empty(1, _WORKING_SPACE))


@leaf_kernel
def _fold(store: Store, events: Array, until: float, spaces: Array) -> int:
    site, space = store.site[0], spaces[0]
    weights, weighed_at = space.weights, 0.0
    for done in range(len(events)):
        event = events[done]
        if event.time >= until or is_full(store):
            return done
        if done + 2 * _LOOK_AHEAD < len(events):
            _look_ahead(store, events[done + _LOOK_AHEAD], events[done + 2 * _LOOK_AHEAD])
        reader, article = store.readers[event.reader], store.articles[event.article]
        if event.kind < layout.DWELL:
            if event.time >= site.epoch + layout.EPOCH_SECONDS:
                _start_epoch(store, event.time - event.time % layout.EPOCH_SECONDS, space)
            if event.time != weighed_at:
                traits.fill_weights(weights, event.time - site.epoch)
                weighed_at = event.time
            _notice(store, event)
        if event.kind == layout.IMPRESSION:
            _show(store, event, space)
        elif event.kind == layout.CLICK:
            _click(store, event, space)
        elif event.kind == layout.READ or event.kind == layout.DWELL:
            _time_read(reader, article, event)
        elif event.kind == layout.LIKE or event.kind == layout.DISLIKE:
            _judge(store, event, weights)
        elif event.kind == layout.SEARCH and event.reader and event.token:
            _push(reader.searches, 0, event.token)
        elif event.kind == layout.PUBLISH and event.time == article.published_at:
            move_on(store.newest, event.article, traits.born(article, event.time))
    return len(events)


@leaf_kernel
def _look_ahead(store: Store, soon: Record, later: Record) -> None:
    """Most of an event's time would go in waiting for rows that are seldom used."""
    prefetch(store.readers, later.reader)
    prefetch_slot(store.slots, _encounter_key(later))
    if soon.kind == layout.CLICK:
        prefetch(store.articles, soon.article)
        for back in range(layout.LINKED_READS):
            earlier = store.readers[soon.reader].history[back]
            prefetch_slot(store.slots, link_key(earlier, soon.article))


@leaf_kernel
def _notice(store: Store, event: Record) -> None:
    site, article = store.site[0], store.articles[event.article]
    site.clock = max(site.clock, event.time)
    if event.reader:
        reader = store.readers[event.reader]
        reader.last_active = max(reader.last_active, event.time)
    if event.article:
        if not article.first_event and not article.published_at:
            raise_on(store.newest, event.article, event.time)
        if not 0 < article.first_event <= event.time:
            article.first_event = event.time


@leaf_kernel
def _encounter_key(event: Record) -> int:
    if event.reader:
        return pair_key(layout.READER_ARTICLE, event.reader, event.article)
    return pair_key(layout.REQUEST_ARTICLE, event.token, event.article)


@leaf_kernel
def _encounter(store: Store, event: Record) -> Record:
    """What has passed between this reader, or else this request, and this article."""
    return touch(store.site[0], store.pairs, store.slots, _encounter_key(event), event.time)


@leaf_kernel
def _segment(store: Store, article: int, segment: int, time: float) -> Record:
    key = pair_key(layout.ARTICLE_SEGMENT, article, segment)
    return touch(store.site[0], store.pairs, store.slots, key, time)


@leaf_kernel
def _add(counters: Array, totals: Array, weights: Array, amount: float) -> None:
    for window in range(layout.ARTICLE_WINDOWS):
        counters[window] += amount * weights[window]
        totals[window] += amount * weights[window]


@leaf_kernel
def _push(recent: Array, place: int, value: int) -> None:
    for later in range(len(recent) - 1, place, -1):
        recent[later] = recent[later - 1]
    recent[place] = value


@leaf_kernel
def _show(store: Store, event: Record, space: Record) -> None:
    site, article, weights = store.site[0], store.articles[event.article], space.weights
    _add(article.shown, site.shown, weights, 1.0)
    article.last_shown = max(article.last_shown, event.time)
    if not 0 < article.first_shown <= event.time:
        article.first_shown = event.time
    if event.device:
        on_device = _segment(store, event.article, event.device, event.time).values
        on_device[layout.SEGMENT_SHOWN] += weights[layout.W_6H]
    if event.reader:
        reader = store.readers[event.reader]
        reader.last_page = max(reader.last_page, event.time)
    met = _encounter(store, event).values
    met[layout.TIMES_SHOWN] += 1
    met[layout.SHOWN_LATELY] += weights[layout.W_1H]
    met[layout.LAST_SHOWN] = max(met[layout.LAST_SHOWN], event.time)
    _match(store, event, met, space.earlier_weights)

    # A page is a run of impressions with one owner and time. Its size is known when it ends.
    owner = event.reader if event.reader else -event.token
    ended = owner != site.page_owner or event.time != site.page_time
    if ended or site.page_size == layout.PAGE_SIZE:
        _close_page(store, space.earlier_weights)
    site.page_owner, site.page_time = owner, event.time
    site.page[site.page_size] = event.article
    site.page_size += 1


@leaf_kernel
def _close_page(store: Store, weights: Array) -> None:
    site = store.site[0]
    traits.fill_weights(weights, site.page_time - site.epoch)
    for place in range(site.page_size):
        if site.page[place]:
            article = store.articles[site.page[place]]
            _add(article.fair_share, site.fair_share, weights, 1 / site.page_size)
    site.page_size = 0


@leaf_kernel
def _match(store: Store, event: Record, met: Array, weights: Array) -> None:
    """Credit an impression with its click once, whichever of the two arrives first."""
    shown, read = met[layout.LAST_SHOWN], met[layout.LAST_READ]
    if not 0 <= read - shown <= layout.MATCH_WINDOW or met[layout.LAST_TAKEN] >= shown:
        return
    met[layout.LAST_TAKEN] = read
    site = store.site[0]
    traits.fill_weights(weights, shown - site.epoch)
    _add(store.articles[event.article].taken, site.taken, weights, 1.0)
    if event.device:
        on_device = _segment(store, event.article, event.device, event.time).values
        on_device[layout.SEGMENT_TAKEN] += weights[layout.W_6H]


@leaf_kernel
def _click(store: Store, event: Record, space: Record) -> None:
    site, article = store.site[0], store.articles[event.article]
    reader, weights, segments = store.readers[event.reader], space.weights, space.segments
    traits.fill_segments(segments, reader, event.device, event.region, event.time)
    met = _encounter(store, event).values
    if event.reader and met[layout.TIMES_READ] >= layout.MOST_REREADS:
        return
    if not met[layout.TIMES_READ]:
        affinity.learn(store, event, segments, space.leaning)
    if event.reader:
        _remember(store, event, weights, not met[layout.TIMES_READ])
    met[layout.TIMES_READ] += 1
    met[layout.LAST_READ] = max(met[layout.LAST_READ], event.time)
    _match(store, event, met, space.earlier_weights)

    _add(article.clicks, site.clicks, weights, 1.0)
    article.total_clicks += 1
    article.last_click = max(article.last_click, event.time)
    raise_on(store.trending, event.article, article.clicks[layout.W_1H])
    for segment in segments:
        if segment:
            own = _segment(store, event.article, segment, event.time).values
            total = _segment(store, 0, segment, event.time).values
            for place, window in enumerate(layout.SEGMENT_WINDOWS):
                own[place] += weights[window]
                total[place] += weights[window]


@leaf_kernel
def _remember(store: Store, event: Record, weights: Array, first_read: bool) -> None:
    """Add a click to its reader's history, tastes and interests."""
    site = store.site[0]
    reader, article = store.readers[event.reader], store.articles[event.article]
    reader.total_clicks += 1
    pace = 1 / min(reader.total_clicks, TASTE_MEMORY)
    popularity = traits.log_popularity(site, article, 1 / max(weights[layout.W_6H], 1e-300))
    reader.age_taste += pace * (traits.log_age(article, event.time) - reader.age_taste)
    reader.popularity_taste += pace * (popularity - reader.popularity_taste)
    article.readers_age_taste += reader.age_taste
    for place, window in enumerate(layout.INTEREST_WINDOWS):
        reader.clicks[place] += weights[window]
    _raise_interest(store, event, weights)

    if first_read:
        cells, cell = store.audience[event.article], traits.audience_cell(reader)
        before: int = np.int64(cells[cell])  # type: ignore[assignment]
        after = min(127, max(-127, before + (1 if reader.hash & (1 << 20) else -1)))
        cells[cell] = after
        article.audience_square += after * after - before * before

    # A late click takes its place in time, but the links around it are not redone.
    place, read_at = 0, reader.last_click
    if event.time < reader.last_click:
        while place < layout.HISTORY and _read_at(store, event.reader, place) > event.time:
            place += 1
        read_at = _read_at(store, event.reader, min(place, layout.HISTORY - 1))
    else:
        if not traits.in_visit(reader, event.time):
            reader.previous_visit, reader.visit_clicks = reader.last_click, 0
            reader.visits += 1
        reader.visit_clicks += 1
        reader.last_click = event.time
    for back in range(place, min(place + layout.LINKED_READS, layout.HISTORY)):
        earlier = reader.history[back]
        if earlier and earlier != event.article:
            gap = event.time - read_at if back == place else np.inf
            _link(store, earlier, event, weights, gap < layout.VISIT_GAP)
    if place < layout.HISTORY:
        _push(reader.history, place, event.article)


@leaf_kernel
def _read_at(store: Store, reader: int, place: int) -> float:
    key = pair_key(layout.READER_ARTICLE, reader, store.readers[reader].history[place])
    return float(find(store.pairs, store.slots, key).values[layout.LAST_READ])


@leaf_kernel
def link_key(one: int, other: int) -> int:
    """Two articles share one row, whichever was read first."""
    return pair_key(layout.ARTICLE_ARTICLE, min(one, other), max(one, other))


@leaf_kernel
def _link(store: Store, earlier: int, event: Record, weights: Array, follows: bool) -> None:
    site, pairs, slots = store.site[0], store.pairs, store.slots
    link = touch(site, pairs, slots, link_key(earlier, event.article), event.time).values
    # An article's link with row 0 holds its totals.
    from_total = touch(site, pairs, slots, link_key(earlier, 0), event.time).values
    to_total = touch(site, pairs, slots, link_key(event.article, 0), event.time).values
    direction = layout.FORWARD if earlier < event.article else layout.BACKWARD
    for place, window in enumerate(layout.LINK_WINDOWS):
        link[layout.BESIDE + place] += weights[window]
        from_total[layout.BESIDE + place] += weights[window]
        to_total[layout.BESIDE + place] += weights[window]
        if follows:
            link[direction + place] += weights[window]
            from_total[layout.FORWARD + place] += weights[window]
    if follows:
        # Mostly the last hour's count, with the day's to order articles that are seldom read.
        score = link[direction] / weights[layout.W_1H] if weights[layout.W_1H] else 0.0
        score += 0.1 * link[direction + 1] / max(weights[layout.W_24H], 1e-300)
        score = math.log(score + 1e-300) + event.time / (6 * layout.HOUR)
        move_on(store.followers[earlier], event.article, score)


@leaf_kernel
def _raise_interest(store: Store, event: Record, weights: Array) -> None:
    for tag in store.articles[event.article].tags:
        if tag:
            key = pair_key(layout.READER_TAG, event.reader, tag)
            interest = touch(store.site[0], store.pairs, store.slots, key, event.time).values
            if event.kind == layout.DISLIKE:
                interest[layout.TAG_DISLIKES] += 1
            else:
                for place, window in enumerate(layout.INTEREST_WINDOWS):
                    interest[place] += weights[window]


@leaf_kernel
def _judge(store: Store, event: Record, weights: Array) -> None:
    article = store.articles[event.article]
    if event.kind == layout.LIKE:
        article.likes += 1
    else:
        article.dislikes += 1
    if event.reader:
        _raise_interest(store, event, weights)
        if event.kind == layout.DISLIKE:
            # Counting it as read keeps it off this reader's lists.
            _encounter(store, event).values[layout.TIMES_READ] += 1


@leaf_kernel
def _time_read(reader: Record, article: Record, event: Record) -> None:
    if math.isnan(event.dwell):
        return
    if event.article:
        article.log_dwell += math.log1p(event.dwell)
        article.timed_reads += 1
    if event.reader:
        reader.log_dwell += math.log1p(event.dwell)
        reader.timed_reads += 1
        reader.seconds += min(event.dwell, layout.VISIT_GAP)


@leaf_kernel
def _start_epoch(store: Store, epoch: float, space: Record) -> None:
    """Rescale every decayed counter before the next event's weight could overflow."""
    site, decay = store.site[0], space.earlier_weights
    traits.fill_weights(decay, site.epoch - epoch)
    site.epoch = epoch
    _decay_traffic(site, decay)
    # Rows that hold no counts are left unwritten, so that spare rows stay out of memory.
    for article in store.articles:
        if article.first_event:
            _decay_traffic(article, decay)
    for reader in store.readers:
        if reader.total_clicks:
            for place, window in enumerate(layout.INTEREST_WINDOWS):
                reader.clicks[place] *= decay[window]
    for entry in store.trending:
        entry.score *= decay[layout.W_1H]
    for row in range(site.pair_count):
        pair = store.pairs[row]
        for place in range(len(pair.values)):
            window = layout.PAIR_WINDOWS[pair.key >> KIND_SHIFT, place]
            if window >= 0:
                pair.values[place] *= decay[window]


@leaf_kernel
def _decay_traffic(traffic: Record, decay: Array) -> None:
    for window in range(layout.ARTICLE_WINDOWS):
        traffic.clicks[window] *= decay[window]
        traffic.shown[window] *= decay[window]
        traffic.taken[window] *= decay[window]
        traffic.fair_share[window] *= decay[window]
