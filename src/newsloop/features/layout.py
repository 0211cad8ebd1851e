"""The arrays that hold feature state.

Row 0 of each table stays empty and stands for "unknown", and a time of 0 means "never".

A decayed counter holds the sum of exp((time - epoch) / window) over its events. Adding an
event is then one addition, in any order, and reading it at a moment is one multiplication.
"""

from typing import NamedTuple

import numpy as np

from newsloop.features.jit import Array

# Raise this when the fold changes what it writes, so that old snapshots are rebuilt.
FOLD_VERSION = 1

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
WINDOW_NAMES = ("10m", "30m", "1h", "6h", "24h", "7d", "1y")
WINDOWS = np.array([10 * MINUTE, 30 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 365 * DAY])
W_10M, W_30M, W_1H, W_6H, W_24H, W_7D, W_1Y = range(len(WINDOWS))
ARTICLE_WINDOWS = W_7D + 1
INTEREST_WINDOWS = (W_1H, W_6H, W_24H, W_7D, W_1Y)
LINK_WINDOWS = (W_1H, W_24H)
SEGMENT_WINDOWS = (W_10M, W_1H, W_6H)
# The longest stretch over which the shortest window's counters fit in a float64.
EPOCH_SECONDS = 4 * DAY

LONGEST_SILENCE = HOUR
VISIT_GAP = 30 * MINUTE
MOST_REREADS = 10  # clicks by one reader on one article; more would let a bot set the trend
MATCH_WINDOW = HOUR  # a click this soon after an impression was caused by it
HISTORY, LINKED_READS, SEARCH_WORDS, PROFILE_TOKENS = 50, 3, 16, 4
TOPICS, SECTION, AUTHOR, TAGS, WORDS = 6, 6, 7, 8, 32
BOARD_SIZE, FOLLOWERS, PAGE_SIZE = 1024, 32, 128
AUDIENCE_WIDTH, CONTENT_WIDTH, VECTOR_WIDTH = 1024, 128, 32
RECENT_CLICKS, GROUP_VECTORS = 1024, 1024

# The first six follow data.schema.EVENT_KINDS. The rest are derived, and do not move the clock.
IMPRESSION, CLICK, READ, LIKE, DISLIKE, SEARCH, DWELL, PUBLISH = range(8)
EVENT = np.dtype(
    [
        ("time", "f8"),
        ("kind", "i4"),
        ("reader", "i4"),
        ("article", "i4"),
        ("token", "i4"),  # a search's word, or an anonymous reader's request
        ("device", "i4"),
        ("region", "i4"),
        ("dwell", "f8"),
    ],
    align=True,
)

PLACE = np.dtype([("article", "i4"), ("score", "f8")], align=True)
# Effort: a fading sum of the squared steps that a vector has taken.
VECTOR = np.dtype([("values", "f4", (VECTOR_WIDTH,)), ("effort", "f4")], align=True)
AS_CHOICE, AS_READ, AS_LAST_READ = _ROLES = range(3)
_TRAFFIC = [
    (name, "f8", (ARTICLE_WINDOWS,))
    # Taken: clicks that match an impression. Fair share: 1 / page size for each impression.
    for name in ("clicks", "shown", "taken", "fair_share")
]
READER = np.dtype(
    [
        ("last_active", "f8"),
        ("last_click", "f8"),
        ("last_page", "f8"),
        ("previous_visit", "f8"),
        ("clicks", "f8", (len(INTEREST_WINDOWS),)),
        ("hash", "i4"),
        ("total_clicks", "i4"),
        ("visit_clicks", "i4"),
        ("age_taste", "f4"),
        ("popularity_taste", "f4"),
        ("log_dwell", "f4"),
        ("timed_reads", "i4"),
        ("visits", "i4"),
        ("seconds", "f4"),
        ("history", "i4", (HISTORY,)),
        ("searches", "i4", (SEARCH_WORDS,)),
        ("profile", "i4", (PROFILE_TOKENS,)),
    ],
    align=True,
)
ARTICLE = np.dtype(
    [
        *_TRAFFIC,
        ("published_at", "f8"),
        ("expires_at", "f8"),
        ("first_event", "f8"),
        ("first_shown", "f8"),
        ("last_click", "f8"),
        ("last_shown", "f8"),
        ("total_clicks", "f8"),
        ("log_dwell", "f8"),
        ("timed_reads", "f8"),
        ("audience_square", "f8"),
        ("readers_age_taste", "f8"),
        ("likes", "f4"),
        ("dislikes", "f4"),
        ("read_seconds", "f4"),
        ("is_listed", "?"),  # posted live, so on offer before it has a date or an event
        ("has_content", "?"),
        ("has_embedding", "?"),
        ("tags", "i4", (TAGS,)),
    ],
    align=True,
)
SITE = np.dtype(
    [
        *_TRAFFIC,
        ("clock", "f8"),
        ("epoch", "f8"),
        ("pair_count", "i8"),
        ("page_time", "f8"),
        ("page_owner", "i8"),
        ("page_size", "i4"),
        ("page", "i4", (PAGE_SIZE,)),
        ("learned_clicks", "i8"),
        ("recent", "i4", (RECENT_CLICKS,)),  # a ring of those clicks' articles
    ],
    align=True,
)

# Sparse counters about two things. The kind of pair says what its values mean.
PAIR = np.dtype([("key", "i8"), ("touched", "f8"), ("values", "f8", (6,))], align=True)
READER_ARTICLE, REQUEST_ARTICLE, READER_TAG, ARTICLE_SEGMENT, ARTICLE_ARTICLE = range(1, 6)
TIMES_SHOWN, SHOWN_LATELY, LAST_SHOWN, TIMES_READ, LAST_READ, LAST_TAKEN = range(6)
TAG_DISLIKES = len(INTEREST_WINDOWS)
SEGMENT_SHOWN, SEGMENT_TAKEN = 3, 4
FORWARD, BACKWARD, BESIDE = 0, 2, 4
_PLAIN = -1
_ENCOUNTER = (_PLAIN, W_1H, _PLAIN, _PLAIN, _PLAIN, _PLAIN)
PAIR_WINDOWS = np.array(
    [
        (_PLAIN,) * 6,
        _ENCOUNTER,
        _ENCOUNTER,
        (*INTEREST_WINDOWS, _PLAIN),
        (*SEGMENT_WINDOWS, W_6H, W_6H, _PLAIN),
        LINK_WINDOWS * 3,
    ]
)


class Store(NamedTuple):
    site: Array
    readers: Array
    articles: Array
    words: Array  # hashed words of each article's title and topics
    content: Array  # a unit vector for each article, from its embedding or else its words
    audience: Array  # a count sketch of each article's readers
    followers: Array  # for each article, a board of those read next
    vectors: Array  # for each article, a learned vector in each of its roles
    groups: Array  # learned vectors of segments, by hash
    trending: Array
    newest: Array
    pairs: Array
    slots: Array  # the hash index of `pairs`


_SMALL_TABLE_BYTES = 1 << 26
ARTICLE_TABLES = ("articles", "words", "content", "audience", "followers", "vectors")


def empty_store() -> Store:
    site = np.zeros(1, SITE)
    site["pair_count"] = 1
    return Store(
        site=site,
        readers=np.zeros(1, READER),
        articles=np.zeros(1, ARTICLE),
        words=np.zeros((1, WORDS), np.int32),
        content=np.zeros((1, CONTENT_WIDTH), np.float32),
        audience=np.zeros((1, AUDIENCE_WIDTH), np.int8),
        followers=np.zeros((1, FOLLOWERS), PLACE),
        vectors=np.zeros((1, len(_ROLES)), VECTOR),
        groups=np.zeros(GROUP_VECTORS, VECTOR),
        trending=np.zeros(BOARD_SIZE, PLACE),
        newest=np.zeros(BOARD_SIZE, PLACE),
        pairs=np.zeros(1, PAIR),
        slots=np.zeros(2, np.int64),
    )


def with_rows(table: Array, rows: int) -> Array:
    """`table`, or a longer copy if it has fewer than `rows`. Unused rows take no memory."""
    if len(table) >= rows:
        return table
    growth = 8 if table.nbytes < _SMALL_TABLE_BYTES else 2
    longer = np.zeros((max(rows, growth * len(table)), *table.shape[1:]), table.dtype)
    longer.reshape(-1).view(np.uint8)[: table.nbytes] = table.reshape(-1).view(np.uint8)
    return longer
