"""Open the log's databases."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from newsloop.config.data import PASSWORD_VARIABLE
from newsloop.errors import NewsloopError, UnavailableError, missing_extra
from newsloop.workspace import Workspace

FORMAT_VERSION = 1
_BUSY_SECONDS = 30


def open_database(
    workspace: Workspace, name: str, tables: sql.MetaData, *, flush: bool
) -> sql.Engine:
    """Every commit survives a killed process. With `flush` it survives a power cut too."""
    path, address = workspace.state / f"log/{name}.sqlite", workspace.settings.log.database
    if address and name == "journal" and path.exists() and _has_entries(path):
        raise NewsloopError(
            "This workspace has a SQLite log, which log.database would hide. Make a new workspace "
            "for PostgreSQL, with data/validated/events.parquet as its data."
        )
    version = sql.Table(f"{name}_format", sql.MetaData(), sql.Column("version", sql.Integer))
    with FileLock(path.with_suffix(".lock")):
        engine = _postgresql(address, flush=flush) if address else _sqlite(path, flush=flush)
        with writing(engine) as connection:
            lock(connection, "tables")
            version.create(connection, checkfirst=True)
            found = connection.scalar(sql.select(version))
            if found not in (None, FORMAT_VERSION):
                raise NewsloopError(
                    f"The {name} log has format {found}, and this newsloop reads {FORMAT_VERSION}. "
                    "Upgrade newsloop."
                )
            tables.create_all(connection)
            if found is None:
                connection.execute(sql.insert(version).values(version=FORMAT_VERSION))
    return engine


def _has_entries(path: Path) -> bool:
    with reading(_sqlite(path, flush=True)) as connection:
        return bool(connection.exec_driver_sql("SELECT position FROM head").scalar())


def _sqlite(path: Path, *, flush: bool) -> sql.Engine:
    if not path.exists():
        path.touch(0o600)
    url = sql.URL.create("sqlite", database=str(path))
    engine = sql.create_engine(
        url, connect_args={"timeout": _BUSY_SECONDS}, hide_parameters=True, max_overflow=-1
    )

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
        # A backstop: servers call `settle` in the background, so that no request waits for it.
        connection.execute("PRAGMA wal_autocheckpoint = 20000")
        connection.execute("PRAGMA secure_delete = ON")

    return engine


def _postgresql(address: str, *, flush: bool) -> sql.Engine:
    url = sql.make_url(address).set(
        drivername="postgresql+psycopg", password=os.environ.get(PASSWORD_VARIABLE)
    )
    options = {
        "connect_timeout": 2,
        "tcp_user_timeout": 5000,
        "options": f"-c synchronous_commit={'on' if flush else 'off'}",
    }
    try:
        return sql.create_engine(
            url, connect_args=options, hide_parameters=True, pool_pre_ping=True, pool_size=2
        )
    except ImportError:
        raise missing_extra("log.database", "postgres") from None


def lock(connection: sql.Connection, name: str) -> None:
    """Hold other hosts off until this transaction ends."""
    if connection.dialect.name == "postgresql":
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(name))))


def _unavailable(error: object) -> UnavailableError:
    cause = str(error).splitlines()[0]
    return UnavailableError(
        f"The event log failed: {cause}. Check its disk or database and try again."
    )


@contextmanager
def writing(engine: sql.Engine) -> Iterator[sql.Connection]:
    """A transaction that is stored whole, or not at all."""
    with reading(engine) as connection, connection.begin():
        yield connection


@contextmanager
def reading(engine: sql.Engine) -> Iterator[sql.Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except OperationalError as error:
        raise _unavailable(error.orig) from None


class HeldConnection:
    """A driver connection for every request's statements. One thread at a time uses it."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine, self._retry_at = engine, 0.0
        self._connection: Any = None

    def run(self, statements: Iterable[tuple[str, Any]]) -> Any:
        """In one transaction. Returns the last one's rows."""
        if not self._connection and time.monotonic() < self._retry_at:
            raise _unavailable("it did not answer a moment ago")
        try:
            self._connection = self._connection or self._engine.raw_connection()
            cursor = self._connection.cursor()
            for statement in statements:
                cursor.execute(*statement)
            rows = cursor.description and cursor.fetchall()
            self._connection.commit()
        except self._engine.dialect.loaded_dbapi.OperationalError as error:
            if self._engine.dialect.name == "sqlite" and self._connection:
                self._connection.rollback()
            else:
                self.close()
                self._retry_at = time.monotonic() + 1
            raise _unavailable(error) from None
        return rows

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection = None


def settle(engine: sql.Engine, *, wipe: bool = False) -> None:
    """Move SQLite's write-ahead file into the database. Deleted rows stay there until a `wipe`."""
    if engine.dialect.name != "sqlite":
        return
    checkpoint = f"PRAGMA wal_checkpoint({'TRUNCATE' if wipe else 'PASSIVE'})"
    deadline = time.monotonic() + _BUSY_SECONDS * wipe
    with writing(engine) as connection:
        # SQLite does not wait for another checkpoint: it only answers that it is busy.
        while connection.exec_driver_sql(checkpoint).scalar() and time.monotonic() < deadline:
            time.sleep(0.001)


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
