"""Each route on Globo, beside an empty endpoint and a TFRS stack behind the same server.

Latency is that of one request at a time. The rate is that of one worker kept busy by four
connections. Routes take turns, so that a slow spell of the machine falls on all of them.
"""

import http.client
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from statistics import harmonic_mean

import numpy as np
from fastapi import FastAPI, Request, Response

from benchmarks.workspaces import GLOBO, require_data, workspace_through
from newsloop.console.app import worker_app
from newsloop.releases.models import Release
from newsloop.serving.bodies import reply
from newsloop.serving.service import Service
from newsloop.workspace import Workspace
from tests.support import ADMIN_KEY, KEYS, free_port, train, wait_until

Call = Callable[[str, object], float]
_REQUESTS, _ROUNDS, _CONNECTIONS = 400, 8, 4


def app_with_peers() -> FastAPI:
    """The peer is spared features, rules and logging: its ranker reads a fixed table."""
    from benchmarks.tutorial import save_serving_models, tf

    workspace, app = Workspace(), worker_app()
    release = Release(workspace.artifacts / "candidates/supervised")
    articles, width = release.towers.vocabulary.articles, len(release.quantiles.curves)
    save_serving_models(articles, width, workspace.settings.ranker.hidden, "peer")
    index, ranker = (tf.saved_model.load(f"peer/{name}") for name in ("index", "ranker"))
    table = np.random.default_rng(0).random((len(articles), 3 * width), np.float32)

    @app.post("/tfrs")
    async def tfrs(request: Request) -> Response:
        rows = index(tf.constant([(await request.json())["user_id"]]))[1].numpy()[0]
        scores = ranker(table[rows]).numpy()[:, 0]
        return reply(
            [
                {"item_id": articles[rows[p]], "score": float(scores[p])}
                for p in np.argsort(-scores)[:10]
            ]
        )

    @app.post("/empty")
    async def empty(request: Request) -> Response:
        return reply(await request.json())

    return app


@contextmanager
def server(workspace: Workspace, factory: str) -> Iterator[int]:
    port = free_port()
    code = f"from newsloop.serving.server import serve; serve('{factory}', '127.0.0.1', {port}, 1)"
    environment = os.environ | KEYS | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=workspace.root, env=environment
    ) as process:

        def is_up() -> float | None:
            with suppress(OSError):
                return caller(port)("/healthz", None)

        try:
            wait_until(is_up)
            yield port
        finally:
            process.terminate()


def caller(port: int) -> Call:
    """A function that makes one request and returns its milliseconds."""
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(path: str, body: object) -> float:
        data, began = body and json.dumps(body).encode(), time.perf_counter()
        connection.request(
            "POST" if data else "GET", path, data, {"Authorization": f"Bearer {ADMIN_KEY}"}
        )
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return 1000 * (time.perf_counter() - began)

    return call


def busy_rate(calls: list[Call], path: str, bodies: list[object]) -> float:
    def send(number: int) -> None:
        for body in bodies[number :: len(calls)]:
            calls[number](path, body)

    began = time.perf_counter()
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(send, range(len(calls))))
    return len(bodies) / (time.perf_counter() - began)


def compare(workspace: Workspace) -> None:
    service, random = Service(workspace), np.random.default_rng(0)
    readers, now = service.state.readers.ids[1:], service.state.clock
    articles = service.state.articles.ids[-2000:]

    def asking(**fields: object) -> dict[str, object]:
        return {"user_id": readers[random.integers(len(readers))], "k": 10, **fields}

    def clicks(count: int) -> dict[str, object]:
        rows = zip(
            random.integers(len(readers), size=count),
            random.integers(2000, size=count),
            strict=True,
        )
        return {
            "events": [
                {"user_id": readers[r], "item_id": articles[a], "timestamp": now} for r, a in rows
            ]
        }

    routes = {
        "empty endpoint": ("/empty", asking),
        "TFRS stack": ("/tfrs", asking),
        "recommend": ("/v1/recommend", asking),
        "rank 20 given": ("/v1/recommend", lambda: asking(candidates=articles[:20])),
        "page": ("/v1/page", asking),
        "messages": (
            "/v1/messages",
            lambda: {"user_id": asking()["user_id"], "channels": ["mail"]},
        ),
        "1 event": ("/v1/events", lambda: clicks(1)),
        "1,000 events": ("/v1/events", lambda: clicks(1000)),
    }
    times, rates = ({name: [] for name in routes} for _ in range(2))
    with server(workspace, "benchmarks.serving:app_with_peers") as port:
        calls = [caller(port) for _ in range(_CONNECTIONS)]
        for turn in range(_ROUNDS):
            for name, (path, body) in routes.items():
                count = _CONNECTIONS if "1,000" in name else _REQUESTS
                alone = [calls[0](path, body()) for _ in range(count)]
                rate = busy_rate(calls, path, [body() for _ in range(count)])
                if turn:  # the first round warms up
                    times[name] += alone
                    rates[name].append(rate)
            calls[0]("/healthz", None)
    lists = (each.body for each in service.decisions.where())
    sizes = [
        len(body["candidates"])
        for body in lists
        if "rows" not in body and len(body["candidates"]) > 20
    ]
    print(f"{'':16}{'a second':>9}{'p50 ms':>8}{'p99 ms':>8}   ({np.mean(sizes):.0f} candidates)")
    for name, found in times.items():
        print(
            f"{name:16}{harmonic_mean(rates[name]):9,.0f}{np.median(found):8.2f}"
            f"{np.percentile(found, 99):8.2f}"
        )


def main() -> None:
    require_data()
    sections = {"data": GLOBO, "nominators": {"trending": 130}, "dqn": {"enabled": False}}
    small = {"examples": {"max_clicks": 8000}, "evaluation": {"max_questions": 1000}}
    with workspace_through("sources", **sections, **small) as workspace:
        with redirect_stdout(sys.stderr):
            train(workspace)
        compare(workspace)


if __name__ == "__main__":
    main()
