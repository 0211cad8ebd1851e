"""Every list that was served, with all that is needed to recompute its propensities."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sql

from newsloop.errors import UnavailableError
from newsloop.eventlog.database import Prepared, delete_in_steps, drop_old_pages, open_database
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
_IDS_AT_ONCE = 5000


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
        self.engine = open_database(workspace.state / "log/decisions.sqlite", _TABLES, flush=False)
        self._insert = Prepared(self.engine, sql.insert(DECISIONS))
        self._writer = self.engine.raw_connection()

    def close(self) -> None:
        self._writer.close()
        self.engine.dispose()

    def add(self, decision: Logged) -> None:
        """One thread at a time may add."""
        row = decision._asdict()
        row["body"] = orjson.dumps(decision.body)
        row["logits"] = decision.logits.astype("<f8", copy=False).tobytes()
        try:
            self._writer.cursor().execute(self._insert.text, self._insert.arguments(row))
            self._writer.commit()
        except self.engine.dialect.loaded_dbapi.OperationalError as error:
            self._writer.rollback()
            raise UnavailableError(f"The decision was not logged: {error}.") from None

    def named(self, request_ids: Collection[str]) -> Iterator[Logged]:
        ids = list(request_ids)
        for start in range(0, len(ids), _IDS_AT_ONCE):
            yield from self.where(DECISIONS.c.request_id.in_(ids[start : start + _IDS_AT_ONCE]))

    def where(self, *conditions: sql.ColumnElement[bool]) -> Iterator[Logged]:
        with self.engine.connect() as connection:
            for *keys, body, logits in connection.execute(sql.select(DECISIONS).where(*conditions)):
                yield Logged._make([*keys, orjson.loads(body), np.frombuffer(logits, "<f8")])

    def erase(self, user_id: str) -> None:
        delete_in_steps(self.engine, DECISIONS.c.request_id, DECISIONS.c.user_id == user_id)
        drop_old_pages(self.engine)

    def forget(self, before: float) -> None:
        delete_in_steps(self.engine, DECISIONS.c.request_id, DECISIONS.c.time < before)
