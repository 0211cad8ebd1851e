"""Plain tables: one file, or a folder of them. Other formats override what differs."""

import re
from pathlib import Path
from typing import ClassVar

import polars as pl

from newsloop.data.files import refuse_footer
from newsloop.data.formats.wide import one_row_per_slot
from newsloop.data.reading import Reading
from newsloop.data.rows import NOTES, ROW
from newsloop.data.sources import TABLE_TYPES, file_type, files_under

_SIDE_TABLES = {"items": r"(items|articles)\.", "users": r"(users|readers)\."}


class Table:
    # For a public data set: the names of each table's files, as regular expressions.
    file_names: ClassVar[dict[str, str]] = {}
    # Whether what one events file yields depends on the others.
    files_interact = False

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        self.reading = reading

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(cls.file_names and named(path, cls.file_names["events"]))

    def files(self, table: str) -> list[Path]:
        """The table's files, when `path` is what the user gave for the events."""
        if self.file_names:
            return named(self.path, self.file_names.get(table, ""))
        if table != "events":
            return named(self.path, f"{_SIDE_TABLES[table]}.*") if self.path.is_dir() else []
        beside = {file for side in _SIDE_TABLES for file in self.files(side)}
        return [file for file in self.table_files() if file not in beside]

    def table_files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        files = []
        for file in files_under(self.path):
            if file_type(file) in TABLE_TYPES and not file.name.lower().startswith("readme"):
                files.append(file)
            else:
                self.reading.note(f"{file.name} is not a table and was left out.")
        return files

    def read(self, table: str, file: Path) -> pl.DataFrame:
        cells = self.reading.read(table, file)
        if cells.is_empty() and set(cells.columns) <= set(NOTES):
            self.reading.note(f"{file.name} is empty.")
            return cells.select(ROW)
        return self.typed(table, cells)

    def typed(self, table: str, cells: pl.DataFrame) -> pl.DataFrame:
        if table == "events":
            return self.reading.typed(table, one_row_per_slot(cells, self.reading))
        refuse_footer(cells)
        return self.reading.typed(table, cells)

    def known(self, table: str, cells: pl.DataFrame, **columns: str) -> pl.DataFrame:
        """Type a data set's own columns, and any that already have newsloop's names."""
        same = {name: name for name in cells.columns if name not in (*NOTES, *columns.values())}
        return self.reading.typed(table, cells, same | columns)


def named(path: Path, pattern: str) -> list[Path]:
    files = files_under(path)
    return [file for file in files if re.fullmatch(pattern, file.name.lower().removesuffix(".gz"))]


def without_test_split(files: list[Path]) -> list[Path]:
    """A test split has no clicks, so beside other splits it would pass for pages nobody liked."""
    return [file for file in files if not file.parent.name.lower().endswith("test")] or files
