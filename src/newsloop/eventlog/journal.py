"""Events, articles, rules and erasures, in the one order that every worker applies them."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sql

from newsloop.data.erasure import reader_digest
from newsloop.eventlog.database import (
    HeldConnection,
    Prepared,
    delete_in_steps,
    open_database,
    reading,
    settle,
    writing,
)
from newsloop.eventlog.traffic import TRAFFIC, count_traffic
from newsloop.workspace import Workspace

Body = dict[str, Any]
_PAGE = 50_000


class Kind(StrEnum):
    EVENT = "event"
    ITEM = "item"
    RULE = "rule"
    LIFT = "lift"  # the end of a rule
    ERASURE = "erasure"


class Entry(NamedTuple):
    position: int
    kind: str
    time: float  # an event's own, and else that of arrival
    body: Body


_TABLES = sql.MetaData()
TRAFFIC.to_metadata(_TABLES)
HEAD = sql.Table("head", _TABLES, sql.Column("position", sql.BigInteger, nullable=False))
ENTRIES = sql.Table(
    "entries",
    _TABLES,
    sql.Column("position", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True),
    sql.Column("kind", sql.Text, nullable=False),
    sql.Column("time", sql.Double, nullable=False),
    sql.Column("body", sql.LargeBinary, nullable=False),
    sql.Column("key", sql.LargeBinary, unique=True),  # what makes a resent entry the same
    sql.Column("user_id", sql.Text, index=True),
    sql.Column("event", sql.Text),
    sql.Index("entries_by_kind", "kind", "time"),
)
sql.event.listen(HEAD, "after_create", sql.DDL("INSERT INTO head VALUES (0)"))  # type: ignore[no-untyped-call]
_READ = sql.select(*(ENTRIES.c[name] for name in Entry._fields)).order_by(ENTRIES.c.position)
# The update locks the row until commit, so positions are given out in commit order.
_TAKE = (
    sql.update(HEAD)
    .values(position=HEAD.c.position + sql.bindparam("count"))
    .returning(HEAD.c.position)
)
_KNOWN = sql.select(ENTRIES.c.key).where(ENTRIES.c.key.in_(sql.bindparam("keys", expanding=True)))


class Appended(NamedTuple):
    accepted: int
    of_erased: list[int]  # places in the batch


class Journal:
    def __init__(self, workspace: Workspace) -> None:
        self.engine = open_database(workspace, "journal", _TABLES, flush=True)
        self._insert = Prepared(self.engine, sql.insert(ENTRIES))
        self._head = Prepared(self.engine, sql.select(HEAD))
        self._watcher = HeldConnection(self.engine)

    def close(self) -> None:
        self._watcher.close()
        self.engine.dispose()

    def head(self) -> int:
        """The newest position. One thread at a time may ask."""
        return int(self._watcher.run([(self._head.text, ())])[0][0])

    def add_events(self, events: Sequence[Body], notes: Mapping[int, Body]) -> Appended:
        """Store the events that are new, unless their reader is erased.

        `notes` has further fields for some places, which do not make an event a different one.
        """
        bodies = [orjson.dumps(event) for event in events]
        keys = [_event_key(event, body) for event, body in zip(events, bodies, strict=True)]
        for place, fields in notes.items():
            bodies[place] = orjson.dumps(fields | events[place])
        readers = {event["user_id"] for event in events if "user_id" in event}
        erasures = {reader: bytes.fromhex(reader_digest(reader)) for reader in readers}
        with writing(self.engine) as connection:
            connection.execute(_TAKE, {"count": 0})
            known = set(connection.scalars(_KNOWN, {"keys": [*keys, *erasures.values()]}))
            rows, new, of_erased = [], [], []
            for place, (event, body, key) in enumerate(zip(events, bodies, keys, strict=True)):
                if erasures.get(event.get("user_id")) in known:
                    of_erased.append(place)
                elif key not in known:
                    known.add(key)
                    about = {name: event.get(name) for name in ("user_id", "event")}
                    rows.append(_row(Kind.EVENT, event["timestamp"], body, key) | about)
                    new.append(event)
            self._append(connection, rows)
            count_traffic(connection, new)
        return Appended(len(rows), of_erased)

    def add(self, kind: Kind, bodies: Sequence[Mapping[str, Any]]) -> int:
        """Returns the position of the last."""
        with writing(self.engine) as connection:
            rows = [_row(kind, time.time(), orjson.dumps(body)) for body in bodies]
            return self._append(connection, rows)

    def erase(self, user_id: str, id_hash: int) -> None:
        digest = reader_digest(user_id)
        key, body = bytes.fromhex(digest), orjson.dumps({"digest": digest, "id_hash": id_hash})
        with writing(self.engine) as connection:
            connection.execute(sql.delete(ENTRIES).where(ENTRIES.c.key == key))
            self._append(connection, [_row(Kind.ERASURE, time.time(), body, key)])
        delete_in_steps(self.engine, ENTRIES.c.position, ENTRIES.c.user_id == user_id)
        settle(self.engine, wipe=True)

    def pages(self, after: int, through: int, size: int = _PAGE) -> Iterator[list[Entry]]:
        for start in range(after, through, size):
            yield self._read(ENTRIES.c.position.between(start + 1, min(start + size, through)))

    def all_of(self, *kinds: Kind, after: int = 0) -> list[Entry]:
        # The sum keeps the planner on the index of kinds.
        return self._read(ENTRIES.c.kind.in_(kinds) & (ENTRIES.c.position + 0 > after))

    def count(self, kind: Kind) -> int:
        counting = sql.select(sql.func.count()).where(ENTRIES.c.kind == kind)
        with reading(self.engine) as connection:
            return connection.execute(counting).scalar_one()

    def events_since(self, time: float, *events: str) -> list[Body]:
        wanted = (ENTRIES.c.kind == Kind.EVENT) & (ENTRIES.c.time >= time)
        return [entry.body for entry in self._read(wanted & ENTRIES.c.event.in_(events))]

    def newest_event(self) -> float | None:
        with reading(self.engine) as connection:
            newest = sql.select(sql.func.max(ENTRIES.c.time)).where(ENTRIES.c.kind == Kind.EVENT)
            found: float | None = connection.scalar(newest)
        return found

    def forget_events(self, before: float) -> None:
        old = ENTRIES.c.kind == Kind.EVENT, ENTRIES.c.time < before
        delete_in_steps(self.engine, ENTRIES.c.position, *old)

    def _read(self, where: sql.ColumnElement[bool]) -> list[Entry]:
        with reading(self.engine) as connection:
            rows = connection.execute(_READ.where(where)).all()
        return [Entry(position, kind, at, orjson.loads(body)) for position, kind, at, body in rows]

    def _append(self, connection: sql.Connection, rows: list[Body]) -> int:
        last: int = connection.execute(_TAKE, {"count": len(rows)}).scalar_one()
        for position, row in enumerate(rows, last - len(rows) + 1):
            row["position"] = position
        if rows:
            connection.exec_driver_sql(self._insert.text, list(map(self._insert.arguments, rows)))
        return last


def _row(kind: Kind, at: float, body: bytes, key: bytes | None = None) -> Body:
    return dict(kind=kind.value, time=at, body=body, key=key, user_id=None, event=None)  # noqa: C408


def _event_key(event: Body, body: bytes) -> bytes:
    if "event_id" in event:
        return hashlib.blake2b(event["event_id"].encode(), digest_size=16, person=b"id").digest()
    # Led by the time, so that keys of new events fall on the index's last pages.
    return int(event["timestamp"]).to_bytes(5) + hashlib.blake2b(body, digest_size=12).digest()
