"""The fold beside a Polars query, on Globo: counters for each candidate at each request's time.

The query makes the click counters among the fold's features, and their values are compared.
"""

import time

import numpy as np
import polars as pl

from benchmarks.counter_query import FEATURES, by_query
from benchmarks.workspaces import GLOBO, require_data, workspace_through
from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import ITEMS, USERS, Tables, before, in_seconds
from newsloop.features import layout, ranking
from newsloop.features.questions import Questions, sample
from newsloop.features.replay import Replay
from newsloop.recommender.warmup import warm_up

CANDIDATES, REQUESTS = 110, (6000, 60_000)


def by_fold(events: pl.DataFrame, asked: pl.DataFrame, offered: np.ndarray) -> np.ndarray:
    tables = Tables(events, ITEMS.to_frame(), USERS.to_frame())
    replay, wanted = (
        Replay(tables, MemorySettings()),
        np.array([*map(ranking.NAMES.index, FEATURES)]),
    )
    state, scores = replay.state, np.zeros(CANDIDATES, np.float32)
    # Articles get their rows in order of first appearance, which is how `offered` numbers them.
    table = np.empty((*offered.shape, len(FEATURES)), np.float32)
    for place, question in zip(replay.stops(asked["time"].to_numpy()), asked.rows(), strict=True):
        moment = state.moment(*question)
        features = ranking.candidate_features(state.store, moment, offered[place], scores, False)
        features.take(wanted, axis=1, out=table[place], mode="clip")
    return table.reshape(-1, len(FEATURES))


def main() -> None:
    require_data()
    warm_up()
    with workspace_through("validate", data=GLOBO) as workspace:
        whole = Tables.of(workspace)
    week = whole.events.filter(before(whole.events["timestamp"][0].timestamp() + 7 * layout.DAY))
    clicks = Questions(week).clicks.select("time", "reader", "device", "region")[len(week) // 10 :]
    numbers = week["item_id"].cast(pl.Enum(week["item_id"].unique(maintain_order=True)))
    numbers = numbers.to_physical().to_numpy().astype(np.int32) + 1
    times = in_seconds(week.select("timestamp")).to_series().to_numpy()
    print(f"The fold makes {len(ranking.NAMES)} features, and the query {len(FEATURES)} of them.")
    for count in REQUESTS:
        asked, random = sample(clicks, count, 0), np.random.default_rng(0)
        recent = np.searchsorted(times, asked["time"])[:, None]
        offered = numbers[recent - random.integers(1, 10_000, (count, CANDIDATES))]
        found, seconds = [], []
        for side in (by_fold, by_query):
            wall, cpu = time.perf_counter(), time.process_time()
            found.append(side(week, asked, offered))
            seconds.append((time.perf_counter() - wall, time.process_time() - cpu))
        equal = np.isclose(*found, rtol=1e-3, atol=1e-7) | np.isnan(found[0])
        figures = ("{:.1f} s ({:.1f} CPU s)".format(*each) for each in seconds)
        print(
            "{:,} requests: fold {}, Polars {}; {:.3%} equal".format(count, *figures, equal.mean()),
            flush=True,
        )


if __name__ == "__main__":
    main()
