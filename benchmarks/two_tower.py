"""On Globo: two-tower training, and the whole flow, beside the tutorial's model."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.flows import run_flow
from benchmarks.processes import in_own_process
from benchmarks.workspaces import GLOBO, require_data
from newsloop.config.data import DataSettings
from newsloop.data.schema import Tables
from newsloop.features.questions import Questions, Split, sample
from newsloop.scaffold import create_workspace
from newsloop.training.click_examples import ClickExamples
from newsloop.workspace import Workspace

EPOCHS = 3


class Result(NamedTuple):
    rate: float
    hits: float
    seconds: float


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    with redirect_stdout(sys.stderr):
        work()
    return time.perf_counter() - wall, time.process_time() - cpu


def hit_rate(readers: np.ndarray, articles: np.ndarray, ids: list[str], wanted: pl.Series) -> float:
    best = np.argpartition(-(readers @ articles.T), 10)[:, :10]
    return float((np.array(ids)[best] == wanted.to_numpy()[:, None]).any(axis=1).mean())


def held_out(workspace: Workspace) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """The clicks to learn from, those to find, and the articles to choose among."""
    clicks = Questions(Tables.of(workspace).events).clicks
    earlier = pl.col("time") < Split.load(workspace.artifacts / "features").holdout_start
    past, asked = clicks.filter(earlier), sample(clicks.filter(~earlier), 5000, 0)
    return past, asked, past["item_id"].unique(maintain_order=True).to_list()


def run_towers(root: Path) -> Result:
    from newsloop.training.retrieval import new_towers, train_towers

    workspace = Workspace(root)
    settings, tables = workspace.settings, Tables.of(workspace)
    examples = ClickExamples.load(workspace.artifacts / "features")
    towers, count = new_towers(examples.vocabulary, settings.retrieval, 0), len(examples.times)
    wall, cpu = timed(lambda: train_towers(towers, examples, count, settings.retrieval, 0))
    _, asked, ids = held_out(workspace)
    readers = towers.reader(*ClickExamples.of(asked, tables, examples.vocabulary, settings).readers)
    vectors = towers.article(examples.vocabulary.numbers(ids), None, None)
    hits = hit_rate(readers.numpy(), vectors.numpy(), ids, asked["item_id"])
    return Result(settings.retrieval.epochs * count / cpu, hits, wall)


def run_tutorial(root: Path) -> Result:
    from benchmarks.tutorial import Retrieval

    past, asked, ids = held_out(Workspace(root))
    peer = Retrieval(past["reader"].unique().to_list(), ids)
    wall, cpu = timed(
        lambda: peer.train(past["reader"].to_list(), past["item_id"].to_list(), EPOCHS)
    )
    readers, vectors = peer.reader(np.array(asked["reader"].to_list())), peer.article(np.array(ids))
    hits = hit_rate(readers.numpy(), vectors.numpy(), ids, asked["item_id"])
    return Result(EPOCHS * len(past) / cpu, hits, wall)


def main() -> None:
    require_data()
    with tempfile.TemporaryDirectory() as folder:
        workspace = create_workspace(Path(folder, "globo"), DataSettings(**GLOBO))
        flow, root = run_flow(workspace), workspace.root
        # TensorFlow's settings hold for a whole process, so each side has its own.
        own, peer = (in_own_process(side, root) for side in (run_towers, run_tutorial))
    for name, result in (("newsloop", own), ("tutorial", peer)):
        print(f"{name} {result.rate:9,.0f} examples a CPU second, HR@10 {result.hits:.3f} frozen")
    print(f"The towers train {own.rate / peer.rate:.1f} times as fast")
    print(f"The tutorial's {EPOCHS} epochs take {peer.seconds:.0f} s, and the whole flow {flow}")


if __name__ == "__main__":
    main()
