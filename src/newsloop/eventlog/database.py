"""Open the log's databases."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from newsloop.errors import NewsloopError, UnavailableError

FORMAT_VERSION = 1
_BUSY_SECONDS = 30


def open_database(path: Path, tables: sql.MetaData, *, flush: bool) -> sql.Engine:
    """Every commit survives a killed process. With `flush` it survives a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _BUSY_SECONDS},
        hide_parameters=True,
        max_overflow=-1,
    )

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
        connection.execute("PRAGMA secure_delete = ON")

    version = sql.Table("format", sql.MetaData(), sql.Column("version", sql.Integer))
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.touch(0o600)
        with writing(engine) as connection:
            version.create(connection, checkfirst=True)
            found = connection.scalar(sql.select(version))
            if found not in (None, FORMAT_VERSION):
                raise NewsloopError(
                    f"{path} has format {found}, and this newsloop reads {FORMAT_VERSION}. "
                    "Upgrade newsloop."
                )
            tables.create_all(connection)
            if found is None:
                connection.execute(sql.insert(version).values(version=FORMAT_VERSION))
    return engine


@contextmanager
def writing(engine: sql.Engine) -> Iterator[sql.Connection]:
    """A transaction that is stored whole, or not at all."""
    try:
        with engine.begin() as connection:
            yield connection
    except OperationalError as error:
        raise UnavailableError(
            f"The event log cannot be written: {error.orig}. Check the disk and try again."
        ) from None


def drop_old_pages(engine: sql.Engine) -> None:
    """Deleted rows stay readable in the write-ahead file until it is emptied."""
    with writing(engine) as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def delete_in_steps(
    engine: sql.Engine, key: sql.Column[Any], *where: sql.ColumnElement[bool]
) -> None:
    """Short transactions, so that the server's writes are not held up."""
    some = sql.select(key).where(*where).limit(5000)
    while True:
        with writing(engine) as connection:
            if not connection.execute(sql.delete(key.table).where(key.in_(some))).rowcount:
                return


class Prepared:
    """A statement compiled once and run on the driver, for the paths that every request takes."""

    def __init__(
        self, engine: sql.Engine, statement: sql.Select[Any] | sql.Insert, suffix: str = ""
    ) -> None:
        compiled = statement.compile(engine)
        self.text, self._order = f"{compiled} {suffix}", compiled.positiontup

    def arguments(self, values: dict[str, Any]) -> Any:
        return values if self._order is None else tuple(map(values.__getitem__, self._order))
