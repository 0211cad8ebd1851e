"""Ingest plus validation of a large CSV log, against the usual script.

Run `python -m benchmarks.ingest` (Linux; needs about 8 GB of memory and 3 GB of disk). The usual
script is pandas `read_csv`, the same Great Expectations suite on every row, and Parquet out. Each
side runs in processes of its own, imports included. newsloop starts with an empty cache, and also
sorts the events, merges repeats and writes Data Docs, which the script does not.
"""

import argparse
import json
import shutil
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.processes import measure

TEMPLATE = Path(__file__).parents[1] / "src/newsloop/template"
READERS, ARTICLES = 200_000, 20_000
BAD_ROW_EVERY = 10_000
_DAY_MILLISECONDS = 86_400_000
_START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp() * 1000)


def write_log(folder: Path, files: int, rows: int) -> dict[str, Any]:
    """A day in each file, in time order, with a negative reading time on a few rows.

    Four groups of readers favour different articles, which change daily.
    """
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    (folder / "log").mkdir(parents=True)
    for day in range(files):
        clicked = random.random(rows) < 0.1
        dwell = np.where(clicked, random.exponential(60, rows).round(1), np.nan)
        dwell[::BAD_ROW_EVERY] = -1
        times = _START + _DAY_MILLISECONDS * day + random.integers(_DAY_MILLISECONDS, size=rows)
        readers = random.integers(READERS, size=rows)
        articles = (random.zipf(1.2, rows) + 100 * (readers % 4 + 4 * day)) % ARTICLES
        pl.DataFrame(
            {
                "timestamp": pl.Series(np.sort(times)).cast(pl.Datetime("ms")),
                "event": pl.Series(["impression", "click"]).gather(clicked.astype(int)),
                "user_id": "u" + pl.Series(readers).cast(pl.String),
                "item_id": "a" + pl.Series(articles).cast(pl.String),
                "position": random.integers(1, 11, rows),
                "dwell_seconds": pl.Series(dwell, nan_to_null=True),
                "device": pl.Series(["phone", "desktop"]).gather(random.integers(2, size=rows)),
            }
        ).write_csv(folder / f"log/{day:03}.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    return {}


def run_usual_script(folder: Path) -> dict[str, Any]:
    import newsloop  # noqa: F401  (turns off usage reports)

    import great_expectations as gx  # isort: skip
    import pandas as pd

    events = pd.read_csv(folder / "log/000.csv", dtype={"user_id": str, "item_id": str})
    events["timestamp"] = pd.to_datetime(events["timestamp"], format="ISO8601")
    entries = json.loads((TEMPLATE / "expectations/events.json").read_text())["expectations"]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    suite = gx.ExpectationSuite(
        "events", expectations=[entry for entry in entries if entry["kwargs"]["column"] in events]
    )
    asset = context.data_sources.add_pandas("log").add_dataframe_asset("events")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": events})
    result = batch.validate(
        suite,
        result_format={"result_format": "COMPLETE", "return_unexpected_index_query": False},
        expectation_parameters={"latest_time": datetime.now(UTC)},
    )
    bad = {row for each in result.results for row in each.result["unexpected_index_list"]}
    events.drop(index=list(bad)).to_parquet(folder / "usual.parquet")
    return {"set_aside": len(bad)}


def run_stage(name: str, folder: Path) -> dict[str, Any]:
    from newsloop.workspace import Workspace

    workspace = Workspace(folder / "workspace")
    if name == "ingest":
        from newsloop.data.ingestion import ingest

        return {"events": ingest(workspace).events}
    from newsloop.data.validation import validate

    return validate(workspace)


def _step(name: str, folder: Path, *options: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.ingest", "--step", name, str(folder)]
    return measure([*command, *map(str, options)], Path(__file__).parents[1])


def _prepare(folder: Path, files: int, rows: int) -> None:
    _step("log", folder, files, rows)
    shutil.copytree(TEMPLATE, folder / "workspace")
    settings = {"data": {"events": str(folder / "log")}}
    (folder / "workspace/params.yaml").write_text(json.dumps(settings))


def compare(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _prepare(folder, 1, rows)
        results = {step: _step(step, folder) for step in ("usual", "ingest", "validate")}
    usual, ingested, validated = results.values()
    if usual["set_aside"] != validated["set_aside"]:
        raise SystemExit("The two sides set aside different rows.")
    both = {key: ingested[key] + validated[key] for key in ("wall", "cpu")}
    results["newsloop"] = both | {"megabytes": max(ingested["megabytes"], validated["megabytes"])}
    print(f"{rows:,} rows in one CSV file; both sides set aside {usual['set_aside']:,}")
    print(f"{'':10}{'seconds':>9}{'CPU s':>8}{'peak MB':>9}")
    for step, result in results.items():
        print(f"{step:10}{result['wall']:9.1f}{result['cpu']:8.1f}{result['megabytes']:9.0f}")
    time, cpu = (both[key] / usual[key] for key in ("wall", "cpu"))
    print(f"newsloop takes {time:.2f} of the time and {cpu:.2f} of the CPU time")


def memory_by_days(days: list[int], rows: int) -> None:
    print(f"Daily files of {rows:,} rows\n{'files':>6}{'ingest MB':>11}{'validate MB':>13}")
    for files in days:
        with tempfile.TemporaryDirectory() as name:
            _prepare(Path(name), files, rows)
            first, second = (_step(s, Path(name))["megabytes"] for s in ("ingest", "validate"))
        print(f"{files:6}{first:11.0f}{second:13.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="0 skips the comparison")
    parser.add_argument("--days", type=int, nargs="*", default=[10, 40, 160])
    parser.add_argument("--rows-per-day", type=int, default=250_000)
    parser.add_argument("--step", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    match options.step:
        case ["log", folder, files, rows]:
            print(json.dumps(write_log(Path(folder), int(files), int(rows))))
        case ["usual", folder]:
            print(json.dumps(run_usual_script(Path(folder))))
        case [stage, folder]:
            print(json.dumps(run_stage(stage, Path(folder))))
        case _:
            if options.rows:
                compare(options.rows)
            if options.days:
                memory_by_days(options.days, options.rows_per_day)


if __name__ == "__main__":
    main()
