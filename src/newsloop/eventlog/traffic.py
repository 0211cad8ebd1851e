"""Hourly totals of the server's events, so that watching them never scans the log."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sql

from newsloop.eventlog.database import reading

LONGEST_READ = 1800.0  # seconds; a tab left open is not reading


class Hour(NamedTuple):
    start: int
    events: float
    impressions: float
    clicks: float
    seconds: float


_TOTALS = Hour._fields[1:]
TRAFFIC = sql.Table(
    "traffic",
    sql.MetaData(),
    sql.Column("start", sql.BigInteger, primary_key=True, autoincrement=False),
    *(sql.Column(name, sql.Double, nullable=False) for name in _TOTALS),
)
# SQLite and PostgreSQL spell this alike, and SQLAlchemy has no neutral form of it.
_ADD = sql.text(
    f"INSERT INTO traffic VALUES (:{', :'.join(Hour._fields)}) ON CONFLICT (start) DO UPDATE SET "
    + ", ".join(f"{name} = traffic.{name} + excluded.{name}" for name in _TOTALS)
)


def count_traffic(connection: sql.Connection, events: Iterable[Mapping[str, Any]]) -> None:
    hours: defaultdict[int, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_TOTALS, 0.0))
    for event in events:
        totals = hours[int(event["timestamp"] // 3600 * 3600)]
        totals["events"] += 1
        totals["impressions"] += event["event"] == "impression"
        totals["clicks"] += event["event"] == "click"
        totals["seconds"] += min(event.get("dwell_seconds", 0), LONGEST_READ)
    if hours:
        connection.execute(_ADD, [{"start": start, **totals} for start, totals in hours.items()])


def recent_hours(engine: sql.Engine, count: int) -> list[Hour]:
    """Those with events among the `count` that end with the newest event, oldest first."""
    newest = sql.select(sql.func.max(TRAFFIC.c.start)).scalar_subquery()
    query = sql.select(TRAFFIC).where(TRAFFIC.c.start > newest - 3600 * count)
    with reading(engine) as connection:
        return list(map(Hour._make, connection.execute(query.order_by(TRAFFIC.c.start))))
