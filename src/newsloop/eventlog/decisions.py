"""Every list that was served, with all that is needed to recompute its propensities."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
import sqlalchemy as sql

from newsloop.eventlog.database import (
    HeldConnection,
    Prepared,
    delete_in_steps,
    open_database,
    reading,
    settle,
    writing,
)
from newsloop.workspace import Workspace

_TABLES = sql.MetaData()
DECISIONS = sql.Table(
    "decisions",
    _TABLES,
    sql.Column("request_id", sql.Text, primary_key=True),
    sql.Column("time", sql.Double, nullable=False, index=True),
    sql.Column("user_id", sql.Text, index=True),
    sql.Column("release", sql.Text, nullable=False),
    sql.Column("body", sql.LargeBinary, nullable=False),
    sql.Column("logits", sql.LargeBinary, nullable=False),  # little-endian float64
)
# Each reader's first list in each step of an experiment.
EXPOSURES = sql.Table(
    "exposures",
    _TABLES,
    sql.Column("step", sql.Text, primary_key=True),
    sql.Column("unit", sql.Text, primary_key=True),
    sql.Column("treated", sql.Boolean, nullable=False),
    sql.Column("time", sql.Double, nullable=False),
)
# The variant that each reader was first offered of an article.
PROPOSALS = sql.Table(
    "proposals",
    _TABLES,
    sql.Column("unit", sql.Text, primary_key=True),
    sql.Column("item_id", sql.Text, primary_key=True),
    sql.Column("variant_id", sql.Text, nullable=False),
    sql.Column("propensity", sql.Double, nullable=False),
    sql.Column("time", sql.Double, nullable=False),
)
MESSAGES = sql.Table(
    "messages",
    _TABLES,
    sql.Column("request_id", sql.Text, primary_key=True),
    sql.Column("channel", sql.Text, primary_key=True),
    sql.Column("user_id", sql.Text, nullable=False, index=True),
    sql.Column("segment", sql.Text, nullable=False),
    sql.Column("item_id", sql.Text, nullable=False),
    sql.Column("sent", sql.Boolean, nullable=False),
    sql.Column("chance", sql.Double, nullable=False),  # of sending
    sql.Column("time", sql.Double, nullable=False),
)
_IDS_AT_ONCE = 5000


class Proposal(NamedTuple):
    unit: str
    item_id: str
    variant_id: str
    propensity: float


class Exposure(NamedTuple):
    step: str
    unit: str
    treated: bool


class Logged(NamedTuple):
    request_id: str
    time: float
    user_id: str | None
    release: str
    body: dict[str, Any]  # request, items, candidates, settings, rules, fallback
    logits: np.ndarray  # one for each candidate


class DecisionLog:
    """Apart from the journal, so that a request never waits for an event's flush."""

    def __init__(self, workspace: Workspace) -> None:
        self.engine = open_database(workspace, "decisions", _TABLES, flush=False)
        self._insert = Prepared(self.engine, sql.insert(DECISIONS))
        self._once: dict[type, Prepared] = {
            kind: Prepared(self.engine, sql.insert(table), "ON CONFLICT DO NOTHING")
            for kind, table in ((Exposure, EXPOSURES), (Proposal, PROPOSALS))
        }
        self._writer = HeldConnection(self.engine)

    def close(self) -> None:
        self._writer.close()
        self.engine.dispose()

    def add(self, decision: Logged, firsts: Iterable[Exposure | Proposal] = ()) -> None:
        """One thread at a time may add."""
        row = decision._asdict()
        row["body"] = orjson.dumps(decision.body)
        row["logits"] = decision.logits.astype("<f8", copy=False).tobytes()
        statements = [(self._insert.text, self._insert.arguments(row))]
        for first in firsts:
            once = self._once[type(first)]
            statements.append(
                (once.text, once.arguments({**first._asdict(), "time": decision.time}))
            )
        self._writer.run(statements)

    def named(self, request_ids: Collection[str]) -> Iterator[Logged]:
        ids = list(request_ids)
        for start in range(0, len(ids), _IDS_AT_ONCE):
            yield from self.where(DECISIONS.c.request_id.in_(ids[start : start + _IDS_AT_ONCE]))

    def where(self, *conditions: sql.ColumnElement[bool]) -> Iterator[Logged]:
        with reading(self.engine) as connection:
            for *keys, body, logits in connection.execute(sql.select(DECISIONS).where(*conditions)):
                yield Logged._make([*keys, orjson.loads(body), np.frombuffer(logits, "<f8")])

    def latest(self, count: int) -> Iterator[Logged]:
        ids = sql.select(DECISIONS.c.request_id).order_by(DECISIONS.c.request_id.desc())
        return self.where(DECISIONS.c.request_id.in_(ids.limit(count)))

    def newest_time(self) -> float:
        with reading(self.engine) as connection:
            return connection.scalar(sql.select(sql.func.max(DECISIONS.c.time))) or 0.0

    def exposures(self, step: str) -> pl.DataFrame:
        schema = {"unit": pl.String, "treated": pl.Boolean, "time": pl.Float64}
        query = sql.select(*(EXPOSURES.c[name] for name in schema)).where(EXPOSURES.c.step == step)
        with reading(self.engine) as connection:
            return pl.DataFrame(map(tuple, connection.execute(query)), schema, orient="row")

    def proposals(self, units: Collection[str], items: Collection[str]) -> list[Proposal]:
        columns = sql.select(*(PROPOSALS.c[name] for name in Proposal._fields))
        query = columns.where(PROPOSALS.c.unit.in_(units))
        if len(units) == 1:  # with many, the planner would try every pair
            query = query.where(PROPOSALS.c.item_id.in_(items))
        with reading(self.engine) as connection:
            return list(map(Proposal._make, connection.execute(query)))

    def add_messages(self, rows: list[dict[str, Any]]) -> None:
        with writing(self.engine) as connection:
            connection.execute(sql.insert(MESSAGES), rows)

    def messages(self, *where: sql.ColumnElement[bool]) -> pl.DataFrame:
        schema = {column.name: column.type.python_type for column in MESSAGES.c}
        query = sql.select(MESSAGES).where(*where).order_by(*MESSAGES.primary_key)
        with reading(self.engine) as connection:
            return pl.DataFrame(map(tuple, connection.execute(query)), schema, orient="row")

    def erase(self, user_id: str) -> None:
        with writing(self.engine) as connection:
            for column in (PROPOSALS.c.unit, EXPOSURES.c.unit, MESSAGES.c.user_id):
                connection.execute(sql.delete(column.table).where(column == user_id))
        delete_in_steps(self.engine, DECISIONS.c.request_id, DECISIONS.c.user_id == user_id)
        settle(self.engine, wipe=True)

    def forget(self, before: float) -> None:
        delete_in_steps(self.engine, DECISIONS.c.request_id, DECISIONS.c.time < before)
        with writing(self.engine) as connection:
            for table in (PROPOSALS, EXPOSURES, MESSAGES):
                connection.execute(sql.delete(table).where(table.c.time < before))
