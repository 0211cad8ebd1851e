"""As things grow: memory and latency by readers, search by articles, the console by events."""

import gc
import threading
import time
from contextlib import closing

import numpy as np
import psutil

from benchmarks.serving import caller, server
from benchmarks.workspaces import workspace_through
from newsloop.eventlog.journal import Journal
from newsloop.features.replay import observe
from newsloop.features.state import FeatureState
from newsloop.recommender import search_index
from newsloop.recommender.messages import Request
from newsloop.rollout.release import act_on_verdict, register_candidates
from newsloop.serving.service import Service
from newsloop.workspace import Workspace

SCREENS = ("", "runs", "data", "releases", "experiments", "reader", "editorial")
_CLICKS_EACH = 6  # as on Globo


def by_readers(workspace: Workspace) -> None:
    random, process = np.random.default_rng(0), psutil.Process()
    with closing(Service(workspace)) as service:
        state, known = service.state, 0
        service.recommend(Request())
        articles, before = state.articles.ids[-150:], process.memory_info().rss
        for readers in (100_000, 1_000_000):
            for start in range(known, readers, 10_000):
                reads = enumerate(random.integers(150, size=10_000 * _CLICKS_EACH).tolist())
                click = {"event": "click", "timestamp": state.clock + 1}
                events = [
                    click | {"user_id": str(start + n % 10_000), "item_id": articles[a]}
                    for n, a in reads
                ]
                observe(state, events, workspace.settings.memory)
            known, times = readers, []
            del events
            gc.collect()
            size = (process.memory_info().rss - before) / readers
            for reader in random.integers(readers, size=2000).tolist():
                began = time.perf_counter()
                service.recommend(Request(user_id=str(reader)))
                times.append(1000 * (time.perf_counter() - began))
            p50, p99 = np.percentile(times, [50, 99])
            print(
                f"{readers:9,} readers: {size:,.0f} bytes each; p50 {p50:.2f} ms, p99 {p99:.2f} ms",
                flush=True,
            )


def by_articles() -> None:
    """Vectors lie in a thousand clusters, as trained ones do in topics."""
    random, state = np.random.default_rng(0), FeatureState()
    centres = random.normal(size=(1000, 32))
    state.describe([{"item_id": "live", "published_at": 1.0}])
    moment = state.moment(2.0, None, None, None)
    for count in (10_000, 100_001, 1_000_000):
        vectors, queries = (
            (random.choice(centres, n) + random.normal(0, 0.7, (n, 32))).astype("f4")
            for n in (count, 200)
        )
        state.store = state.store._replace(articles=np.repeat(state.store.articles[:2], [1, count]))
        index, found = search_index.SearchIndex(32), []
        index.put(np.zeros(count, np.int32), np.arange(1, count + 1), vectors)
        for _ in range(2):
            index.nearest(state.store, moment, queries[0], 20)
            began = time.perf_counter()
            found.append(
                (
                    [index.nearest(state.store, moment, q, 20) for q in queries],
                    (time.perf_counter() - began) * 5,
                )
            )
            index.maintain()
            if index.builder:
                index.builder.join()
        (exact, exact_ms), (near, near_ms) = found
        recall = np.mean([np.isin(a, b).mean() for a, b in zip(near, exact, strict=True)])
        print(
            f"{count:9,} articles: exact {exact_ms:.2f} ms, served {near_ms:.2f} ms, "
            f"recall {recall:.3f}",
            flush=True,
        )


def by_events(workspace: Workspace) -> None:
    """The log is filled in SQL with copies of one impression, which the server has checkpointed."""
    for count in (100_000, 10_000_000):
        with closing(Service(workspace)) as service, closing(Journal(workspace)) as journal:
            now = service.state.clock
            shown = {"event": "impression", "item_id": "article-1"}
            service.intake.add_events(
                [shown | {"timestamp": now - 3600 * hour} for hour in range(count // 10_000)]
            )
            with journal.engine.begin() as connection:
                connection.exec_driver_sql(
                    f"WITH RECURSIVE n(i) AS (SELECT position + 1 FROM head "
                    f"UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
                    "INSERT INTO entries (position, kind, time, body, event) "
                    "SELECT i, kind, time, body, event FROM n, entries WHERE position = 1"
                )
                connection.exec_driver_sql(f"UPDATE head SET position = {count}")
            service._follower.origin.position = count
            service.checkpoint()
        with server(workspace, "newsloop.console.app:worker_app") as port:
            call = caller(port)
            screens = (
                np.median([call(f"/console/{screen}", None) for _ in range(20)])
                for screen in SCREENS
            )
            print(
                f"{count:10,} events, ms:",
                *(f"{s or 'overview'} {ms:.1f}" for s, ms in zip(SCREENS, screens, strict=True)),
            )
            print(
                "  recommend, mean ms: alone {:.2f}; with five screens a second {:.2f}".format(
                    *_with_console(port)
                ),
                flush=True,
            )


def _with_console(port: int) -> list[float]:
    call, browse, done = caller(port), caller(port), threading.Event()

    def keep_open() -> None:
        while not done.wait(0.2):
            browse("/console/", None)

    def mean() -> float:
        return float(
            np.mean([call("/v1/recommend", {"user_id": f"reader-{n % 999}"}) for n in range(3000)])
        )

    means = [mean(), mean()][1:]
    threading.Thread(target=keep_open).start()
    means.append(mean())
    done.set()
    time.sleep(0.3)
    return means


def main() -> None:
    with workspace_through(None, dqn={"enabled": False}) as workspace:
        register_candidates(workspace)
        act_on_verdict(workspace)
        by_readers(workspace)
        by_events(workspace)
    by_articles()


if __name__ == "__main__":
    main()
