"""The files and queries behind each table, as pieces that are read one at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from newsloop.data.files import naming
from newsloop.data.formats import FORMATS
from newsloop.data.formats.table import Table
from newsloop.data.reading import Reading
from newsloop.data.sources import TABLES, files_under, is_query, locate, stamp
from newsloop.errors import NewsloopError


@dataclass(frozen=True)
class Piece:
    name: str
    load: Callable[[], pl.DataFrame]
    # Changes when the piece does. None if that cannot be known without reading it.
    version: str | None = None

    def read(self) -> pl.DataFrame:
        with naming(self.name):
            return self.load()


def find_pieces(table: str, reading: Reading, root: Path) -> list[Piece]:
    settings = reading.settings
    source: str | None = getattr(settings, table)
    if source and is_query(source):
        return [Piece(f"the {table} query", partial(_read_query, table, source, reading, root))]
    if source and table != "events":
        layout = Table(locate(source, root), reading)
        files = layout.table_files()
        own_layout = FORMATS[settings.format](layout.path, reading)
        if own_layout.file_names and (own_files := own_layout.files(table)):
            layout, files = own_layout, own_files
    elif settings.events and not is_query(settings.events):
        layout = FORMATS[settings.format](locate(settings.events, root), reading)
        files = layout.files(table)
        if table == "events" and layout.path.is_dir() and not layout.file_names:
            given = filter(None, (getattr(settings, other) for other in TABLES[1:]))
            taken = {f for s in given if not is_query(s) for f in files_under(locate(s, root))}
            files = [file for file in files if file not in taken]
    else:
        return []
    if source and not files:
        raise NewsloopError(
            f"{layout.path} has no {table} files in the {settings.format} format. "
            "Check the path and --format (`data` in params.yaml)."
        )
    together = stamp(files) if layout.files_interact else ""
    return [
        Piece(
            str(file.relative_to(layout.path)) if layout.path.is_dir() else file.name,
            partial(layout.read, table, file),
            stamp([file]) + together,
        )
        for file in files
    ]


def _read_query(table: str, query: str, reading: Reading, root: Path) -> pl.DataFrame:
    from newsloop.data.database import read_query

    return Table(root, reading).typed(table, read_query(reading.settings.database, query, root))
