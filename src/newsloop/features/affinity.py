"""Article vectors that learn from every click as it arrives.

Each click is one step of a sampled softmax: from what the reader read before, and from their
groups, tell the clicked article from others that were just clicked. Those rivals are as popular
as it is, so the vectors learn who prefers what, and leave popularity to the counters.
"""

import math

import numpy as np

from newsloop.features import layout, traits
from newsloop.features.instructions import blend, dot
from newsloop.features.jit import Array, Record, leaf_kernel
from newsloop.features.layout import AS_CHOICE, AS_LAST_READ, AS_READ, VECTOR_WIDTH, Store
from newsloop.features.pairs import scrambled

# A reader's leaning is the sum of four parts.
THIS_VISIT, EARLIER_VISITS, LAST_READ, GROUPS, WHOLE = range(5)
_RIVALS, _CROWD = 16, 64
_EARLIER_WEIGHT, _LAST_WEIGHT, _GROUP_WEIGHT = 0.8, 0.7, 0.3
_READ_WEIGHTS = np.arange(1, layout.HISTORY + 1) ** -0.2
_FIRST_SIZE, _PACE = 0.1, 0.6
# Adagrad that forgets, so that an old article keeps up; and decay, so that no vector drifts off.
_MEMORY, _SHRINKAGE = 0.9995, 0.01

LEANING = np.dtype(
    [
        ("parts", "f4", (WHOLE + 1, VECTOR_WIDTH)),
        ("reads", "i4"),
        ("weights", "f4", (layout.HISTORY,)),  # of those reads
        ("is_visiting", "?"),
        # Working space.
        ("spare", "f4", (VECTOR_WIDTH,)),
        ("choices", "i4", (_RIVALS + 1,)),
        ("odds", "f4", (_RIVALS + 1,)),
    ],
    align=True,
)


@leaf_kernel
def describe(store: Store, reader: Record, segments: Array, time: float, leaning: Record) -> None:
    """Fill `leaning` for this reader, who is in these segments."""
    parts, weights = leaning.parts, leaning.weights
    parts.fill(0)
    leaning.is_visiting = traits.in_visit(reader, time)
    leaning.reads = min(reader.total_clicks, layout.HISTORY)
    in_this_visit, square = reader.visit_clicks * leaning.is_visiting, 1e-30
    for back in range(leaning.reads):
        weights[back] = _READ_WEIGHTS[back] * (1 if back < in_this_visit else _EARLIER_WEIGHT)
        square += weights[back] ** 2
    scale = 1 / math.sqrt(square)
    for back in range(leaning.reads):
        weights[back] *= scale
        part = parts[THIS_VISIT if back < in_this_visit else EARLIER_VISITS]
        blend(part, 1, store.vectors[reader.history[back], AS_READ].values, weights[back])
    last = store.vectors[reader.history[0], AS_LAST_READ]
    blend(parts[LAST_READ], 1, last.values, _LAST_WEIGHT * leaning.is_visiting)
    for segment in segments:
        blend(parts[GROUPS], 1, store.groups[_group(segment)].values, _GROUP_WEIGHT)
    for number in range(WHOLE):
        blend(parts[WHOLE], 1, parts[number], 1)


@leaf_kernel
def _group(segment: int) -> int:
    return 1 + segment % (layout.GROUP_VECTORS - 1) if segment else 0


@leaf_kernel
def score(store: Store, leaning: Record, part: int, article: int) -> float:
    """The log of how much more than others this reader chooses the article, up to a constant."""
    lift: float = dot(leaning.parts[part], store.vectors[article, AS_CHOICE].values)
    return lift


@leaf_kernel
def _odds(store: Store, leaning: Record, article: int) -> float:
    return math.exp(np.float32(min(max(score(store, leaning, WHOLE, article), -30), 30)))


@leaf_kernel
def fill_usual(store: Store, leaning: Record, usual: Array) -> None:
    """Those constants: each part's score for what everyone has just clicked."""
    site, crowd, odds = store.site[0], leaning.spare, 1e-30
    count = min(site.learned_clicks, _CROWD)
    crowd.fill(0)
    for back in range(count):
        article = site.recent[(site.learned_clicks - 1 - back) % layout.RECENT_CLICKS]
        blend(crowd, 1, store.vectors[article, AS_CHOICE].values, 1 / count)
        odds += _odds(store, leaning, article) / count
    for part in range(WHOLE):
        usual[part] = dot(leaning.parts[part], crowd)
    usual[WHOLE] = math.log(odds) if count else 0.0


@leaf_kernel
def learn(store: Store, event: Record, segments: Array, leaning: Record) -> None:
    """Call before the click joins its reader's history."""
    site, reader = store.site[0], store.readers[event.reader]
    # Chance comes from a count of clicks, so every fold of one log draws the same.
    seed = scrambled(site.learned_clicks + 1)
    if not store.articles[event.article].total_clicks:
        first = store.vectors[event.article, AS_CHOICE].values
        for place in range(VECTOR_WIDTH):
            first[place] = _FIRST_SIZE * scrambled(seed - 1 - place) / 2.0**63
    describe(store, reader, segments, event.time, leaning)
    leaning.choices[0], count = event.article, 1
    for draw in range(_RIVALS if site.learned_clicks else 0):
        share = scrambled(seed + draw) & 0xFFFFFFFF
        rival = site.recent[share * min(site.learned_clicks, layout.RECENT_CLICKS) >> 32]
        was_read = rival == 0  # or forgotten; the reader could not have chosen either
        for back in range(leaning.reads):
            was_read |= reader.history[back] == rival
        leaning.choices[count] = rival
        count += not was_read
    _teach_choices(store, leaning, count)
    _teach_leaning(store, reader, segments, leaning)
    site.recent[site.learned_clicks % layout.RECENT_CLICKS] = event.article
    site.learned_clicks += 1


@leaf_kernel
def _teach_choices(store: Store, leaning: Record, count: int) -> None:
    """The first choice was clicked. Leaves the leaning's gradient in `spare`."""
    whole, odds, total = leaning.parts[WHOLE], leaning.odds, 0.0
    for place in range(count):
        odds[place] = _odds(store, leaning, leaning.choices[place])
        total += odds[place]
    leaning.spare.fill(0)
    square = dot(whole, whole)
    for place in range(count):
        vector, error = store.vectors[leaning.choices[place], AS_CHOICE], -odds[place] / total
        error += place == 0
        blend(leaning.spare, 1, vector.values, error)
        _step(vector, whole, square, error)


@leaf_kernel
def _teach_leaning(store: Store, reader: Record, segments: Array, leaning: Record) -> None:
    gradient = leaning.spare
    square = dot(gradient, gradient)
    for back in range(leaning.reads):
        article = reader.history[back]
        if article:
            _step(store.vectors[article, AS_READ], gradient, square, leaning.weights[back])
    if leaning.is_visiting and reader.history[0]:
        _step(store.vectors[reader.history[0], AS_LAST_READ], gradient, square, _LAST_WEIGHT)
    for segment in segments:
        if segment:
            _step(store.groups[_group(segment)], gradient, square, _GROUP_WEIGHT)


@leaf_kernel
def _step(vector: Record, direction: Array, square: float, weight: float) -> None:
    """Move along `weight` times `direction`, whose squared length is `square`."""
    vector.effort = _MEMORY * vector.effort + weight * weight * square
    pace = weight * _PACE / math.sqrt(np.float32(1 + vector.effort))
    blend(vector.values, 1 - _SHRINKAGE * pace * weight, direction, pace)
