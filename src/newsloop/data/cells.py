"""Columns of cells as numbers, text and lists. What cannot be read becomes null."""

import ast
import csv
import json

import polars as pl

from newsloop.errors import NewsloopError

_TRUTH = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
_MISSING = ("na", "n/a", "nan", "null", "none", "nat", "\\n")
_NUMBER = r"^[-+]?(\d*|[1-9]\d{{0,2}}([{groups} ']\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?$"
_WITH_POINT = _NUMBER.format(groups=",", mark=".")
_WITH_COMMA = _NUMBER.format(groups=".", mark=",")


class AmbiguousNumberError(NewsloopError):
    """A value such as 1,234, with nothing in its column to say what the comma is."""


def unreadable(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Where a cell gave no value though it was not blank or a word for missing."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    lost = cells.is_not_null() & values.is_null()
    if cells.dtype == pl.String and lost.any():
        return lost & ~cells.str.to_lowercase().is_in(_MISSING).fill_null(False)
    return lost


def parse_numbers(cells: pl.Series, decimal_mark: str | None = None) -> pl.Series:
    """Finite floats, however they are spelled.

    >>> parse_numbers(pl.Series(["1,5", "yes", "many"])).to_list()
    [1.5, 1.0, None]
    """
    if cells.dtype.is_nested() or cells.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Binary):
        raise NewsloopError(f"column {cells.name!r} holds {cells.dtype}, not numbers.")
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_seconds(fractional=True)
    numbers = cells.cast(pl.Float64, strict=False)
    plain = numbers.null_count() == cells.null_count() and decimal_mark != "comma"
    if cells.dtype == pl.String and not plain:
        spellings = cells.drop_nulls().unique(maintain_order=True)
        meanings = _spelled_numbers(spellings, cells, decimal_mark)
        numbers = cells.replace_strict(spellings, meanings, default=None, return_dtype=pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _spelled_numbers(spellings: pl.Series, cells: pl.Series, mark: str | None) -> pl.Series:
    text = spellings.str.normalize("NFKC").str.to_lowercase().str.replace("\u2212", "-")

    def read(pattern: str, groups: str) -> pl.Series:
        digits = text.str.replace_all(f"[{groups} ']", "").str.replace(",", ".")
        return digits.cast(pl.Float64, strict=False).set(~text.str.contains(pattern), None)

    point, comma = read(_WITH_POINT, ","), read(_WITH_COMMA, ".")
    if mark is None:
        only_point = (point.is_not_null() & comma.is_null()).any()
        only_comma = (comma.is_not_null() & point.is_null()).any()
        either = spellings.filter(point != comma)
        if only_point == only_comma and len(either) and text.str.contains(",").any():
            raise AmbiguousNumberError(
                f"column {cells.name!r}, data row {cells.index_of(either[0]) + 1}: "  # type: ignore[operator]
                f"the mark in {either[0]!r} could start decimals or group thousands. "
                "Write the column with decimal points and no grouping."
            )
        mark = "comma" if only_comma else "point"
    first, second = (comma, point) if mark == "comma" else (point, comma)
    words = text.replace_strict(_TRUTH, default=None, return_dtype=pl.Float64)
    return first.fill_null(second).fill_null(words)


def parse_text(cells: pl.Series) -> pl.Series:
    """Text as it is, and typed ids as their digits."""
    if cells.dtype.is_nested():
        values = cells.to_list()
        texts = [None if value is None else json.dumps(value, default=str) for value in values]
        return pl.Series(cells.name, texts, pl.String)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype.is_float():
        # pandas turns a column of whole ids into floats as soon as one is missing.
        cells = cells.fill_nan(None)
        exact_below = 2**24 if cells.dtype == pl.Float32 else 2**53
        if (cells.abs() >= exact_below).any():
            raise NewsloopError(
                f"column {cells.name!r} holds floats too large to have kept every digit. "
                "Export it as text or as integers."
            )
        whole = cells.cast(pl.Int64).cast(pl.String)
        return whole.zip_with((cells == cells.floor()).fill_null(True), cells.cast(pl.String))
    return cells.cast(pl.String)


def are_floated_ids(ids: pl.Series) -> bool:
    """Whether all are like `17.0`, as pandas writes whole numbers once one is missing."""
    first = ids.first(ignore_nulls=True)
    return str(first).endswith(".0") and ids.str.contains(r"^-?(0|[1-9]\d{0,14})\.0$").all()


def parse_labels(cells: pl.Series) -> pl.Series:
    """Lists of text from `a|b`, `a; b`, `a, b`, `["a", "b"]` or a list column."""
    if not cells.dtype.is_nested():
        labels = [None if cell is None else _split(cell) for cell in parse_text(cells)]
        cells = pl.Series(cells.name, labels, pl.List(pl.String))
    label = pl.element().str.strip_chars()
    return cells.cast(pl.List(pl.String)).list.eval(label.filter(label != ""))


def _split(cell: str) -> list[str] | None:
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return [str(label) for label in parse(cell) if label is not None]
            except (ValueError, SyntaxError, TypeError, RecursionError):
                continue
        return None
    if cell.startswith("{") and cell.endswith("}"):  # a PostgreSQL array
        return next(csv.reader([cell[1:-1].replace("\n", " ")], escapechar="\\"), [])
    return cell.split(next((mark for mark in "|;" if mark in cell), ","))


def parse_vectors(cells: pl.Series) -> pl.Series:
    """Lists of finite numbers from `[0.1, 0.2]`, `0.1 0.2` or a list column."""
    if cells.dtype == pl.String:
        cells = cells.str.extract_all(r'[^\s,;|"\[\]{}]+')
    vectors = cells.cast(pl.List(pl.Float32), strict=False)
    finite = vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    return pl.select(pl.when(finite).then(vectors).alias(cells.name)).to_series()
