"""What the tests of the readers share."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from hypothesis import HealthCheck, settings

from newsloop.config.data import DataSettings
from newsloop.data.inputs import find_pieces
from newsloop.data.reading import Reading

quick = settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def read(source, table="events", **options):
    """One table's typed rows, before validation. `source` is the events' path or query."""
    reading = Reading(DataSettings(events=str(source), **options))
    pieces = find_pieces(table, reading, Path("/"))
    return pl.concat([piece.read() for piece in pieces], how="diagonal")


def rows(table, columns):
    return table.select(columns.split()).rows()
