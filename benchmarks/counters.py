"""The fold beside a Polars query, on Globo: counters for each candidate at each request's time.

The query makes 15 of the fold's 131 features, and the two are checked against each other.
"""

import time

import numpy as np
import polars as pl

from benchmarks.workspaces import GLOBO, require_data, workspace_through
from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import Tables, before, in_seconds
from newsloop.features import layout, ranking
from newsloop.features.questions import Questions, sample
from newsloop.features.replay import Replay
from newsloop.recommender.warmup import warm_up

CANDIDATES, REQUESTS = 110, (6000, 60_000)
WINDOWS = dict(zip(layout.WINDOW_NAMES, layout.WINDOWS, strict=True))
SHARES, LIFTS, LINKS = list(WINDOWS)[:6], ("10m", "1h", "6h"), ("1h", "24h")
COLUMNS = [
    *(f"click_share_{window}" for window in SHARES),
    *(f"{segment}_lift_{window}" for segment in ("device", "region") for window in LIFTS),
    *(f"follows_{window}" for window in LINKS),
    "times_read",
]


def by_fold(tables: Tables, asked: pl.DataFrame, offered: np.ndarray) -> np.ndarray:
    replay, wanted = Replay(tables, MemorySettings()), list(map(ranking.NAMES.index, COLUMNS))
    state, scores = replay.state, np.zeros(CANDIDATES, np.float32)
    # Articles get their rows in order of first appearance, which is how `offered` numbers them.
    table = np.empty((*offered.shape, len(COLUMNS)), np.float32)
    for place, question in zip(replay.stops(asked["time"].to_numpy()), asked.rows(), strict=True):
        moment = state.moment(*question)
        features = ranking.candidate_features(state.store, moment, offered[place], scores, False)
        table[place] = features[:, wanted]
    return table.reshape(-1, len(COLUMNS))


def by_query(tables: Tables, asked: pl.DataFrame, offered: np.ndarray) -> np.ndarray:
    """Running sums of growing weights, joined as of each request, on integer keys."""
    events = in_seconds(tables.events.select("timestamp", "user_id", "item_id", "device", "region"))
    middle = (events["timestamp"][0] + events["timestamp"][-1]) / 2  # or the weights overflow
    keys = [pl.col(n).cast(pl.Categorical).to_physical() for n in ("reader", "device", "region")]
    articles = pl.Enum(events["item_id"].unique(maintain_order=True))
    number = pl.col("item_id").cast(articles).to_physical().cast(pl.Int32) + 1
    clicks = (
        events.rename({"timestamp": "time", "user_id": "reader"})
        .select("time", *keys, article=number)
        .with_columns(times_read=pl.int_range(1, pl.len() + 1).over("reader", "article"))
        .filter(pl.col("times_read") <= layout.MOST_REREADS)
        .with_columns(
            last=pl.col("article").shift().over("reader"),
            gap=pl.col("time").diff().over("reader"),
            **{w: ((pl.col("time") - middle) / WINDOWS[w]).exp() for w in SHARES},
        )
        .lazy()
    )
    links = clicks.filter(pl.col("gap") < layout.VISIT_GAP, pl.col("last") != pl.col("article"))

    def as_of(left: pl.LazyFrame, right: pl.LazyFrame, *by: str) -> pl.LazyFrame:
        strictly = {"allow_exact_matches": False, "check_sortedness": False}
        return left.join_asof(right, on="time", by=by or None, **strictly)

    def counted(left, source, name, windows, *by):
        sums = {f"{name}{w}": pl.col(w).cum_sum() for w in windows}
        sums = {column: total.over(by) if by else total for column, total in sums.items()}
        return as_of(left, source.select("time", *by, **sums), *by)

    rows = as_of(
        asked.lazy().select("time", *keys),
        clicks.select("time", "reader", last="article"),
        "reader",
    ).with_columns(**{w: ((middle - pl.col("time")) / WINDOWS[w]).exp() for w in SHARES})
    rows = counted(counted(rows, clicks, "site", SHARES), links, "onward", LINKS, "last")
    for segment in ("device", "region"):
        rows = counted(rows, clicks, f"all_{segment}", LIFTS, segment)
    rows = rows.with_columns(article=pl.Series(offered)).explode("article")
    rows = counted(rows, clicks, "own", SHARES, "article")
    for segment in ("device", "region"):
        rows = counted(rows, clicks, segment, LIFTS, segment, "article")
    rows = counted(rows, links, "link", LINKS, "last", "article")
    rows = as_of(
        rows, clicks.select("time", "reader", "article", "times_read"), "reader", "article"
    )

    def count(name: str, window: str) -> pl.Expr:
        return pl.col(f"{name}{window}").fill_null(0) * pl.col(window)

    def share(window: str, prior: float) -> pl.Expr:
        return (count("own", window) + prior) / (count("site", window) + 1)

    features = [
        *(share(w, 0.02) for w in SHARES),
        *(
            (count(segment, w) + 1) / (share(w, 0) * count(f"all_{segment}", w) + 1)
            for segment in ("device", "region")
            for w in LIFTS
        ),
        *((count("link", w) + 5 * share(w, 0.02)) / (count("onward", w) + 5) for w in LINKS),
        pl.col("times_read").fill_null(0),
    ]
    named = dict(zip(COLUMNS, features, strict=True))
    return rows.select(**named).cast(pl.Float32).collect().to_numpy()


def main() -> None:
    require_data()
    warm_up()
    with workspace_through("validate", data=GLOBO) as workspace:
        whole = Tables.of(workspace)
    week = whole.events.filter(before(whole.events["timestamp"][0].timestamp() + 7 * layout.DAY))
    tables = Tables(week, whole.items, whole.users)
    clicks = Questions(week).clicks.select("time", "reader", "device", "region")[len(week) // 10 :]
    numbers = week["item_id"].cast(pl.Enum(week["item_id"].unique(maintain_order=True)))
    numbers = numbers.to_physical().to_numpy().astype(np.int32) + 1
    times = in_seconds(week.select("timestamp")).to_series().to_numpy()
    for count in REQUESTS:
        asked, random = sample(clicks, count, 0), np.random.default_rng(0)
        recent = np.searchsorted(times, asked["time"])[:, None]
        offered = numbers[recent - random.integers(1, 10_000, (count, CANDIDATES))]
        found, seconds = [], []
        for side in (by_fold, by_query):
            wall, cpu = time.perf_counter(), time.process_time()
            found.append(side(tables, asked, offered))
            seconds.append((time.perf_counter() - wall, time.process_time() - cpu))
        equal = np.isclose(*found, rtol=1e-3) | np.isnan(found[0])
        figures = ("{:.1f} s ({:.1f} CPU s)".format(*each) for each in seconds)
        print(
            "{:,} requests: fold {}, Polars {}; {:.3%} equal".format(count, *figures, equal.mean()),
            flush=True,
        )


if __name__ == "__main__":
    main()
