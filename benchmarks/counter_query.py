"""The click counters of the fold as one Polars query, for a log of clicks by known readers.

Running sums of growing weights are joined as of each request, on single integer keys.
"""

import numpy as np
import polars as pl

from newsloop.data.schema import in_seconds
from newsloop.features import layout

WINDOWS = dict(zip(layout.WINDOW_NAMES, layout.WINDOWS, strict=True))
SHARES, LIFTS, LINKS = list(WINDOWS)[:6], ("10m", "1h", "6h"), ("1h", "24h")
INTERESTS = list(WINDOWS)[2:]
SEGMENTS, READS = ("device", "region", "stage", "habit"), ("last", "second", "third")
TIME, ARTICLE = pl.col("time"), pl.col("article")


def _pair(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return one.cast(pl.Int64) * 2**32 + other


def _link(read: pl.Expr) -> pl.Expr:
    return _pair(pl.min_horizontal(read, ARTICLE), pl.max_horizontal(read, ARTICLE))


def _segments(of_visit: pl.Expr, in_all: pl.Expr) -> dict[str, pl.Expr]:
    earlier = in_all - of_visit
    habit = sum((earlier > edge).cast(pl.Int32) for edge in (0, 8, 64))
    return {"stage": of_visit.clip(0, 2), "habit": habit}


def _as_of(left: pl.LazyFrame, right: pl.LazyFrame, key: pl.Expr | None = None) -> pl.LazyFrame:
    strictly = {"on": "time", "allow_exact_matches": False, "check_sortedness": False}
    if key is None:
        return left.join_asof(right, **strictly)
    return left.with_columns(key=key).join_asof(right, by="key", **strictly)


def _running(source: pl.LazyFrame, key: pl.Expr, sums: dict[str, pl.Expr], **last: pl.Expr):
    totals = {name: value.cum_sum().over("key") for name, value in sums.items()}
    return source.with_columns(key=key).select("time", "key", **totals, **last)


def _weights(name: str, windows, share: pl.Expr | int = 1) -> dict[str, pl.Expr]:
    return {f"{name}{w}": pl.col(w) * share for w in windows}


def _clicks(events: pl.DataFrame, keys: list[pl.Expr], middle: float) -> pl.LazyFrame:
    articles = pl.Enum(events["item_id"].unique(maintain_order=True))
    number = pl.col("item_id").cast(articles).to_physical().cast(pl.Int32) + 1
    nth = pl.int_range(1, pl.len() + 1, dtype=pl.Int32)
    opens_visit = pl.col("gap").fill_null(np.inf) >= layout.VISIT_GAP
    opened_at = pl.when(opens_visit).then("nth").forward_fill().over("reader")
    return (
        events.rename({"timestamp": "time", "user_id": "reader"})
        .select("time", *keys, article=number)
        .with_columns(times_read=nth.over(_pair(pl.col("reader"), ARTICLE)))
        .filter(pl.col("times_read") <= layout.MOST_REREADS)
        .with_columns(
            nth=nth.over("reader"),
            gap=TIME.diff().over("reader"),
            **{name: ARTICLE.shift(back).over("reader") for back, name in enumerate(READS, 1)},
            **{w: ((TIME - middle) / seconds).exp() for w, seconds in WINDOWS.items()},
        )
        .with_columns(of_visit=pl.col("nth") - opened_at + 1)
        .with_columns(**_segments(pl.col("of_visit") - 1, pl.col("nth") - 1))
        .lazy()
    )


def _link_tables(clicks: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """For each two articles, and in total for each one."""
    follows = {"last": pl.col("gap") < layout.VISIT_GAP}
    parts = [
        clicks.select(
            "time", "article", *LINKS, read=name, follows=follows.get(name, False)
        ).filter(pl.col("read") != ARTICLE)
        for name in READS
    ]
    links = pl.merge_sorted(parts, "time").collect().lazy()
    read, followed = pl.col("read"), pl.col("follows")
    sums = _weights("beside", LINKS)
    sums |= _weights("up", LINKS, followed & (read < ARTICLE))
    sums |= _weights("down", LINKS, followed & (read > ARTICLE))
    ends = [
        links.select("time", *LINKS, article="read", follows="follows"),
        links.select("time", *LINKS, "article", follows=False),
    ]
    totals = _weights("near", LINKS) | _weights("onward", LINKS, followed)
    return (
        _running(links, _link(read), sums).collect().lazy(),
        _running(pl.merge_sorted(ends, "time"), ARTICLE, totals).collect().lazy(),
    )


def _suffixed(table: pl.LazyFrame, read: str, *prefixes: str) -> pl.LazyFrame:
    wanted = pl.col(f"{prefix}{w}" for prefix in prefixes for w in LINKS)
    return table.select("time", "key", wanted.name.prefix(read))


def _count(name: str, window: str) -> pl.Expr:
    return pl.col(f"{name}{window}").fill_null(0) * pl.col(window)


def _share(window: str, prior: float = 0.02) -> pl.Expr:
    return (_count("own", window) + prior) / (_count("site", window) + 1)


def _features() -> dict[str, pl.Expr]:
    named = {f"click_share_{w}": _share(w) for w in SHARES}
    named |= {f"reader_clicks_{w}": _count("mine", w) for w in INTERESTS}
    for segment in SEGMENTS:
        for w in LIFTS:
            expected = _share(w, 0) * _count(f"all_{segment}", w)
            named[f"{segment}_lift_{w}"] = (_count(segment, w) + 1) / (expected + 1)
    for w in LINKS:
        up, down, onward = (_count(f"last{name}", w) for name in ("up", "down", "onward"))
        rises = pl.col("last") < ARTICLE
        after, before = (pl.when(rises).then(a).otherwise(b) for a, b in ((up, down), (down, up)))
        last, second, third = (
            (_count(f"{read}beside", w) + 0.5) / (_share(w) * _count(f"{read}near", w) + 0.5)
            for read in READS
        )
        both = pl.when(pl.col("third").is_null()).then(second).otherwise((second * third).sqrt())
        named |= {
            f"follows_{w}": (after + 5 * _share(w)) / (onward + 5),
            f"follow_lift_{w}": (after + 0.5) / (_share(w) * onward + 0.5),
            f"precedes_{w}": before / (_count("own", w) + 5),
            f"beside_last_{w}": last,
            f"beside_older_{w}": both,
        }
    return named | {
        "visit_clicks": pl.col("of_visit"),
        "total_clicks": pl.col("total").fill_null(0),
        "times_read": pl.col("times_read").fill_null(0),
        "since_last_click": (TIME - pl.col("clicked_at")).log1p(),
        "since_read": (TIME - pl.col("read_at")).log1p(),
    }


FEATURES = _features()


def by_query(events: pl.DataFrame, asked: pl.DataFrame, offered: np.ndarray) -> np.ndarray:
    events = in_seconds(events.select("timestamp", "user_id", "item_id", "device", "region"))
    middle = (events["timestamp"][0] + events["timestamp"][-1]) / 2  # or the weights overflow
    keys = [pl.col(n).cast(pl.Categorical).to_physical() for n in ("reader", "device", "region")]
    clicks, reader = _clicks(events, keys, middle), pl.col("reader")
    links, totals = _link_tables(clicks)

    # What a request's candidates share is joined first.
    history = dict(zip(READS, (ARTICLE, *map(pl.col, READS)), strict=False))
    own = {**history, "active_at": TIME, "of_visit": pl.col("of_visit"), "nth": pl.col("nth")}
    readers = _running(clicks, reader, _weights("mine", INTERESTS), **own)
    is_visiting = TIME - pl.col("active_at") < layout.VISIT_GAP
    rows = (
        _as_of(asked.lazy().select("time", *keys), readers, reader)
        .with_columns(of_visit=(pl.col("of_visit") * is_visiting).fill_null(0))
        .with_columns(**_segments(pl.col("of_visit"), pl.col("nth").fill_null(0)))
        .with_columns(**{w: ((middle - TIME) / seconds).exp() for w, seconds in WINDOWS.items()})
    )
    site = {name: weight.cum_sum() for name, weight in _weights("site", SHARES).items()}
    rows = _as_of(rows, clicks.select("time", **site))
    for segment in SEGMENTS:
        sums = _weights(f"all_{segment}", LIFTS)
        rows = _as_of(rows, _running(clicks, pl.col(segment), sums), pl.col(segment))
    for read in READS:
        rows = _as_of(rows, _suffixed(totals, read, "near", "onward"), pl.col(read))

    rows = rows.with_columns(article=pl.Series(offered)).explode("article")
    sums = _weights("own", SHARES) | {"total": ARTICLE.is_not_null()}
    rows = _as_of(rows, _running(clicks, ARTICLE, sums, clicked_at=TIME), ARTICLE)
    for segment in SEGMENTS:
        key = _pair(pl.col(segment), ARTICLE)
        rows = _as_of(rows, _running(clicks, key, _weights(segment, LIFTS)), key)
    for read in READS:
        rows = _as_of(rows, _suffixed(links, read, "beside", "up", "down"), _link(pl.col(read)))
    key = _pair(reader, ARTICLE)
    rows = _as_of(rows, clicks.select("time", "times_read", key=key, read_at="time"), key)
    return rows.select(**FEATURES).cast(pl.Float32).collect().to_numpy()
