"""From ingested rows to the three tables: bad rows set aside, repeats merged, events in order."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from newsloop.data.data_docs import TableResult, write_data_docs
from newsloop.data.ingestion import event_parts
from newsloop.data.ordering import INDEX, Part, write_in_order
from newsloop.data.rows import FILE, NOTES, REASON, describe_bad_rows, flag, with_all
from newsloop.data.schema import EVENTS, ITEMS
from newsloop.data.suites import Suite, importing_meanwhile
from newsloop.data.tally import Tally
from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace

# Later stages cannot work without these, whatever the suites say.
_NEVER_EMPTY = {"events": ("timestamp", "event"), "items": ("item_id",), "users": ("user_id",)}


@dataclass
class _Judge:
    """Runs each table's suite, writes the rows it sets aside and collects reasons to stop."""

    workspace: Workspace
    results: list[TableResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def suite(self, table: str, schema: pl.Schema) -> Suite:
        return Suite(self.workspace.expectations / f"{table}.json", schema)

    def __call__(self, suite: Suite, rows: pl.DataFrame, total: int) -> pl.DataFrame:
        """Return `rows`, the suspects among `total`, with a reason on the bad ones."""
        table, result = suite.path.stem, None
        if total:
            verdict = suite.judge(rows)
            rows, result = verdict.rows, verdict.result
            self.problems += [f"The {table} fail an expectation on {s}." for s in verdict.stoppers]
        for column in _NEVER_EMPTY[table]:
            rows = flag(rows, rows[column].is_null(), column, "is empty")
        bad = rows.drop_nulls(REASON).drop(INDEX, strict=False)
        bad.write_parquet(self.workspace.reports / f"set_aside/{table}.parquet")
        self.results.append(TableResult(table, total, len(rows), bad, result))
        limit = self.workspace.settings.validation.max_bad_share
        if len(bad) > limit * total:
            self.problems.append(
                f"{len(bad):,} of {total:,} {table} ({len(bad) / total:.1%}) are bad, which is "
                f"more than validation.max_bad_share ({limit:g}):\n{describe_bad_rows(bad)}"
            )
        return rows

    def side_table(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """One row for each id, in which a later row's fields replace earlier ones."""
        suite = self.suite(table, rows.drop(NOTES.names()).schema)
        good = self(suite, rows, len(rows)).filter(pl.col(REASON).is_null()).drop(NOTES.names())
        latest = pl.all().last(ignore_nulls=True)
        return good.group_by(_NEVER_EMPTY[table], maintain_order=True).agg(latest)


def validate(workspace: Workspace) -> dict[str, Any]:
    """Write the validated tables and the reports, and return the counts."""
    shutil.rmtree(workspace.reports / "set_aside", ignore_errors=True)
    (workspace.reports / "set_aside").mkdir(parents=True)
    draft = workspace.ingested.with_name("ordered-events.tmp")
    try:
        return _validate(workspace, draft)
    finally:
        draft.unlink(missing_ok=True)


def _validate(workspace: Workspace, draft: Path) -> dict[str, Any]:
    judge, tally, kept = _Judge(workspace), Tally(), None
    suite = judge.suite("events", EVENTS)
    with importing_meanwhile():
        parts, suspects = _screen_events(workspace, suite, tally)
        # Usually every suspect is bad, so the rest need not wait for the verdict.
        if len(suspects) < workspace.settings.validation.max_bad_share * tally.events:
            kept = write_in_order(parts, suspects[INDEX], draft)
    bad_events = judge(suite, suspects, tally.events).drop_nulls(REASON)[INDEX]
    item_rows = pl.read_parquet(workspace.ingested / "items.parquet", glob=False)
    user_rows = pl.read_parquet(workspace.ingested / "users.parquet", glob=False)
    tally.add_ids(item_rows.select("item_id"))
    tally.add_ids(user_rows.select("user_id"))
    items = judge.side_table("items", _flag_odd_embeddings(item_rows)).cast(ITEMS)
    users = judge.side_table("users", user_rows)
    write_data_docs(workspace.reports / "data_docs", judge.results)
    if judge.problems:
        raise NewsloopError(
            "\n".join(judge.problems) + "\nCorrect the data, or change expectations/ or the limit. "
            "Every bad row is in reports/set_aside/."
        )
    if tally.events == len(bad_events):
        raise NewsloopError("There are no usable events. Check data.events in params.yaml.")

    if encoder := workspace.settings.text.encoder:
        from newsloop.data.encoder import embed_titles

        items = embed_titles(items, encoder, workspace)
    workspace.validated.mkdir(parents=True, exist_ok=True)
    if kept is None or len(bad_events) < len(suspects):
        kept = write_in_order(parts, bad_events, draft)
    shutil.move(draft, workspace.validated / "events.parquet")
    items.write_parquet(workspace.validated / "items.parquet")
    users.write_parquet(workspace.validated / "users.parquet")
    set_aside = Counter({result.table: len(result.bad) for result in judge.results})
    counts = {
        "events": tally.events,
        "users": tally.distinct("user_id"),
        "items": tally.distinct("item_id"),
        "set_aside": set_aside.total(),
        "duplicates": tally.events - len(bad_events) - kept,
        "valid_events": kept,
        "item_rows": len(item_rows),
        "user_rows": len(user_rows),
        "events_by_kind": tally.kinds,
        "set_aside_by_table": dict(set_aside),
    }
    (workspace.reports / "validation.json").write_text(json.dumps(counts, indent=2) + "\n")
    return counts


def _screen_events(
    workspace: Workspace, suite: Suite, tally: Tally
) -> tuple[list[Part], pl.DataFrame]:
    layout = pl.Schema({INDEX: pl.get_index_type(), **EVENTS, **NOTES})
    needed = pl.Schema({name: EVENTS[name] for name in _NEVER_EMPTY["events"]})
    unusable = pl.col(REASON).is_not_null() | pl.any_horizontal(pl.col(needed.names()).is_null())
    parts, suspects = [], [layout.to_frame()]
    for name, path in event_parts(workspace.ingested):
        rows = pl.read_parquet(path, glob=False).with_row_index(INDEX, tally.events)
        rows = with_all(rows, needed)
        parts.append(Part.of(path, tally.events, rows))
        tally.add_events(rows)
        # Streamed, so that the absent columns are never filled in for the whole file.
        absent = [pl.lit(None, kind).alias(n) for n, kind in layout.items() if n not in rows]
        whole = rows.lazy().with_columns(absent).select(layout.names())
        suspect = whole.filter(suite.could_fail | unusable).collect(engine="streaming")
        suspects.append(suspect.with_columns(pl.lit(name).alias(FILE)))
    return parts, pl.concat(suspects)


def _flag_odd_embeddings(items: pl.DataFrame) -> pl.DataFrame:
    items = items.with_columns(pl.when(pl.col("embedding").list.len() > 0).then("embedding"))
    lengths = items["embedding"].list.len()
    usual = lengths.drop_nulls().mode().max()
    if usual is None:
        return items
    reason = f"its length differs from the other embeddings' ({usual!s})"
    return flag(items, (lengths != usual).fill_null(False), "embedding", reason, lengths)
