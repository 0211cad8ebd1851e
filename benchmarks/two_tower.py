"""On Globo: two-tower training, and the whole flow, beside the tutorial's model."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tutorial import Retrieval
from benchmarks.workspaces import GLOBO, require_data
from newsloop.config.data import DataSettings
from newsloop.data.schema import Tables
from newsloop.features.questions import Questions, Split, sample
from newsloop.scaffold import create_workspace
from newsloop.training.click_examples import ClickExamples
from newsloop.training.retrieval import new_towers, train_towers

EPOCHS = 3


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    with redirect_stdout(sys.stderr):
        work()
    return time.perf_counter() - wall, time.process_time() - cpu


def hit_rate(readers: np.ndarray, articles: np.ndarray, ids: list[str], wanted: pl.Series) -> float:
    best = np.argpartition(-(readers @ articles.T), 10)[:, :10]
    return float((np.array(ids)[best] == wanted.to_numpy()[:, None]).any(axis=1).mean())


def main() -> None:
    require_data()
    with tempfile.TemporaryDirectory() as folder:
        workspace = create_workspace(Path(folder, "globo"), DataSettings(**GLOBO))
        run = [sys.executable, "-m", "newsloop", "run"]
        flow, _ = timed(
            lambda: subprocess.run(run, cwd=workspace.root, stdout=sys.stderr, check=True)
        )
        settings, tables = workspace.settings, Tables.read(workspace.validated)
        examples, split = (
            kind.load(workspace.artifacts / "features") for kind in (ClickExamples, Split)
        )
    clicks, before = Questions(tables.events).clicks, pl.col("time") < split.holdout_start
    past, asked = clicks.filter(before), sample(clicks.filter(~before), 5000, 0)
    ids = past["item_id"].unique(maintain_order=True).to_list()

    towers, count = new_towers(examples.vocabulary, settings.retrieval, 0), len(examples.times)
    _, own_cpu = timed(lambda: train_towers(towers, examples, count, settings.retrieval, 0))
    readers = towers.reader(*ClickExamples.of(asked, tables, examples.vocabulary, settings).readers)
    vectors = towers.article(examples.vocabulary.numbers(ids), None, None)
    own_hits = hit_rate(readers.numpy(), vectors.numpy(), ids, asked["item_id"])

    peer = Retrieval(past["reader"].unique().to_list(), ids)
    wall, cpu = timed(
        lambda: peer.train(past["reader"].to_list(), past["item_id"].to_list(), EPOCHS)
    )
    readers, vectors = peer.reader(np.array(asked["reader"].to_list())), peer.article(np.array(ids))
    hits = hit_rate(readers.numpy(), vectors.numpy(), ids, asked["item_id"])

    own_rate, rate = settings.retrieval.epochs * count / own_cpu, EPOCHS * len(past) / cpu
    print(f"newsloop {own_rate:9,.0f} examples a CPU second, HR@10 {own_hits:.3f} while frozen")
    print(
        f"tutorial {rate:9,.0f} examples a CPU second, HR@10 {hits:.3f}: "
        f"{own_rate / rate:.1f} times"
    )
    print(f"The whole flow takes {flow:.0f} s; the tutorial's {EPOCHS} epochs take {wall:.0f} s")


if __name__ == "__main__":
    main()
