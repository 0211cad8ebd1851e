"""The columns of a user's analysis table, as arrays, with errors that name the cell at fault."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from newsloop.data.cells import parse_numbers, parse_text, unreadable
from newsloop.data.columns import squeezed
from newsloop.data.files import read_text_table
from newsloop.errors import NewsloopError

LARGEST_NUMBER = 1e30  # keeps sums of squares finite
COLUMNS_LISTED = 40


@dataclass(frozen=True)
class Columns:
    path: Path
    table: pl.DataFrame
    row_numbers: np.ndarray  # from 1, as in the file, whatever rows were left out since

    @classmethod
    def read(cls, path: Path, *, encoding: str = "utf-8") -> "Columns":
        table = read_text_table(path, encoding=encoding)
        if table.is_empty():
            raise NewsloopError(f"{path} has no rows. Give a table with a header and data.")
        return cls(path, table, np.arange(1, table.height + 1))

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def describe(self) -> str:
        names = ", ".join(self.table.columns[:COLUMNS_LISTED])
        more = " and more" if self.table.width > COLUMNS_LISTED else ""
        return f"The columns of {self.path} are: {names}{more}."

    def resolve(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        matches = [name] if name in self.table.columns else self._matches(name)
        if not matches:
            raise NewsloopError(f"There is no column {name!r}. {self.describe()}")
        if len(matches) > 1:
            raise NewsloopError(f"The columns {matches} all match {name!r}. Rename all but one.")
        return matches[0]

    def keep(self, rows: np.ndarray) -> "Columns":
        return Columns(self.path, self.table.filter(rows), self.row_numbers[rows])

    def cells(self, name: str) -> pl.Series:
        return self.table[self.resolve(name)]

    def text(self, name: str) -> pl.Series:
        return parse_text(self.cells(name))

    def blank(self, name: str) -> np.ndarray:
        """Where cells are empty. `NA` is empty among numbers, but may be a category."""
        cells = self.cells(name)
        if not self.is_numeric(name):
            return cells.is_null().to_numpy()
        numbers = parse_numbers(cells)
        return (numbers.is_null() & ~unreadable(cells, numbers)).to_numpy()

    def is_numeric(self, name: str) -> bool:
        """One number is enough, so that a typing error never turns numbers into categories."""
        cells = self.cells(name)
        if cells.dtype != pl.String:
            return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration)
        numbers = parse_numbers(cells)
        read = cells.filter(numbers.is_not_null())
        # N is 0 beside Y, but a category beside S, E and W.
        only_flags = not read.is_empty() and not unreadable(cells, numbers).any()
        return only_flags or bool(read.str.contains(r"\d").any())

    def numbers(self, name: str) -> np.ndarray:
        values = parse_numbers(self.cells(name)).to_numpy()
        self.require(name, np.abs(values) <= LARGEST_NUMBER, "Give a number, such as 0.25.")
        return values

    def clusters(self, name: str) -> np.ndarray:
        """An integer code for each distinct cell. Each empty cell is a cluster of its own."""
        ranks = self.text(name).rank("dense")
        codes: np.ndarray = ranks.fill_null(0).cast(pl.Int64).to_numpy() - 1
        anonymous = codes < 0
        codes[anonymous] = codes.max() + 1 + np.arange(anonymous.sum())
        return codes

    def require(self, name: str, valid: np.ndarray, fix: str) -> None:
        faults = np.flatnonzero(~valid)
        if not faults.size:
            return
        cell = self.cells(name)[int(faults[0])]
        found = "empty" if cell is None else repr(str(cell)[:60])
        others = f" ({faults.size:,} rows are at fault)" if faults.size > 1 else ""
        raise NewsloopError(
            f"{self.path}, data row {self.row_numbers[faults[0]]}: {name!r} is {found}{others}. "
            f"{fix}"
        )

    def _matches(self, name: str) -> list[str]:
        return [column for column in self.table.columns if squeezed(column) == squeezed(name)]
