"""Small files that several hosts share through the log's database, such as the release pointer."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sql

from newsloop.eventlog.database import lock, open_database, reading, writing
from newsloop.workspace import Workspace

_FILES = sql.Table(
    "shared_files",
    sql.MetaData(),
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("content", sql.LargeBinary, nullable=False),
)


class SharedFiles:
    def __init__(self, workspace: Workspace) -> None:
        self._engine = open_database(workspace, "shared", _FILES.metadata, flush=True)

    def read(self, name: str) -> bytes | None:
        with reading(self._engine) as connection:
            content: bytes | None = connection.scalar(
                sql.select(_FILES.c.content).where(_FILES.c.name == name)
            )
        return content

    def write(self, name: str, content: bytes) -> None:
        with writing(self._engine) as connection:
            connection.execute(sql.delete(_FILES).where(_FILES.c.name == name))
            connection.execute(sql.insert(_FILES).values(name=name, content=content))

    @contextmanager
    def locked(self) -> Iterator[None]:
        with writing(self._engine) as connection:
            lock(connection, "shared files")
            yield
