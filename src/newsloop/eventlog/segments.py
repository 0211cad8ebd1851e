"""Seal the journal into Parquet files, which is how it reaches the pipeline."""

from pathlib import Path
from typing import Literal

import orjson
import polars as pl
from pydantic import BaseModel

from newsloop.data.schema import EVENTS, ITEMS, TIME, before, from_rows
from newsloop.eventlog.decisions import DecisionLog, Logged
from newsloop.eventlog.journal import Body, Journal, Kind
from newsloop.workspace import Workspace, replacing

_SEGMENT_ENTRIES = 250_000
_DAY = 86_400
# The decisions behind the lists that readers saw.
LISTS = pl.Schema(
    {
        **dict.fromkeys(("request_id", "user_id", "release"), pl.String()),
        **dict.fromkeys(("body", "logits"), pl.Binary()),
        "timestamp": TIME,
    }
)


class Seal(BaseModel):
    format_version: Literal[1] = 1
    position: int = 0


def sealed_position(workspace: Workspace) -> int:
    path = workspace.segments / "seal.json"
    return Seal.model_validate_json(path.read_bytes()).position if path.exists() else 0


def seal(workspace: Workspace, journal: Journal, decisions: DecisionLog) -> int:
    """Write a segment of what is new, and return how many events that was."""
    sealed, count = sealed_position(workspace), 0
    _mark(workspace, sealed)
    head, rules = journal.head(), {rule.position: rule.body for rule in journal.all_of(Kind.RULE)}
    for entries in journal.pages(sealed, head, _SEGMENT_ENTRIES):
        events = [entry.body for entry in entries if entry.kind == Kind.EVENT]
        items = [entry.body for entry in entries if entry.kind == Kind.ITEM]
        shown = [e for e in events if e["event"] == "impression" and "request_id" in e]
        seen = list(decisions.named({event["request_id"] for event in shown}))
        _add_placings(shown, seen)
        lists = [_list_row(decision, rules) for decision in seen]
        tables = ("events", events, EVENTS), ("items", items, ITEMS), ("lists", lists, LISTS)
        for name, rows, schema in tables:
            if rows:
                # Named by where it starts, so that a retry replaces what a killed run left.
                _write(workspace.segments / f"{name}-{sealed:012}.parquet", from_rows(rows, schema))
        if events or items:
            sealed, count = entries[-1].position, count + len(events)
            _mark(workspace, sealed)
    if len(messages := decisions.messages()):
        _write(workspace.segments / "messages.parquet", messages)
    else:
        (workspace.segments / "messages.parquet").unlink(missing_ok=True)
    return count


def served_lists(workspace: Workspace, since: float) -> pl.DataFrame:
    paths = sorted(workspace.segments.glob("lists-*.parquet"))
    parts = [pl.scan_parquet(path, glob=False).filter(~before(since)).collect() for path in paths]
    return pl.concat([LISTS.to_frame(), *parts]).unique("request_id", maintain_order=True)


def posted_items(workspace: Workspace) -> list[str]:
    paths = sorted(workspace.segments.glob("items-*.parquet"))
    tables = (pl.read_parquet(path, columns=["item_id"], glob=False) for path in paths)
    return list(dict.fromkeys(item for table in tables for item in table["item_id"]))


def apply_retention(workspace: Workspace, journal: Journal, decisions: DecisionLog) -> None:
    """Counted back from the newest event, so that a pause or an old log loses nothing."""
    days, newest = workspace.settings.log.retention_days, journal.newest_event()
    if days is None or newest is None:
        return
    oldest = newest - days * _DAY
    journal.forget_events(oldest)
    decisions.forget(oldest)
    is_old = before(oldest)
    for path in (p for name in ("events", "lists") for p in workspace.segments.glob(f"{name}-*")):
        events = pl.scan_parquet(path, glob=False)
        if events.select(is_old.all()).collect().item():
            path.unlink()
        elif events.select(is_old.any()).collect().item():
            _write(path, events.filter(~is_old).collect())


def _list_row(decision: Logged, rules: dict[int, Body]) -> Body:
    applied = [rules[number] for number in decision.body["rules"] if number in rules]
    return {
        **decision._asdict(),
        "timestamp": decision.time,
        "body": orjson.dumps({**decision.body, "rules": applied}),
        "logits": decision.logits.tobytes(),
    }


def _add_placings(shown: list[Body], seen: list[Logged]) -> None:
    """A site need only send the request_id: the log knows each slot and propensity."""
    placings = {
        (decision.request_id, item["item_id"]): (position, item["propensity"])
        for decision in seen
        for position, item in enumerate(decision.body["items"], 1)
    }
    for event in shown:
        placing = placings.get((event["request_id"], event["item_id"]))
        # If the site moved the item, the logged chance is not that of where it stood.
        if placing and event.setdefault("position", placing[0]) == placing[0]:
            event.setdefault("propensity", placing[1])


def _write(path: Path, table: pl.DataFrame) -> None:
    with replacing(path) as file:
        table.write_parquet(file)


def _mark(workspace: Workspace, position: int) -> None:
    with replacing(workspace.segments / "seal.json") as file:
        file.write(Seal(position=position).model_dump_json().encode())
