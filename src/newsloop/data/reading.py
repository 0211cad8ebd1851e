"""From a table of cells to typed rows, with a record of what was understood."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

from newsloop.config.data import DataSettings
from newsloop.data import cells
from newsloop.data.columns import ColumnNames, squeezed
from newsloop.data.files import read_table
from newsloop.data.rows import NOTES, flag
from newsloop.data.schema import EVENT_KINDS, EVENTS, ITEMS, TIME, USERS
from newsloop.data.times import TimeReader
from newsloop.errors import NewsloopError

IGNORE = "ignore"
SCHEMAS = {"events": EVENTS, "items": ITEMS, "users": USERS}
_OTHER_EVENT_NAMES = {
    "impression": ("impressions", "impressed", "shown"),
    "click": ("clicks", "clicked"),
    "like": ("liked",),
    "dislike": ("disliked",),
}
_NOT_A_TIME = (
    "not a date and time (in data.timezone) or an epoch time; "
    "format spreadsheet serial numbers as dates"
)
_NOT_AN_EVENT = (
    f"not one of {', '.join(EVENT_KINDS)}; "
    "map it with --event YOURS=KIND or YOURS=ignore (data.event_names in params.yaml)"
)
Parser = Callable[[pl.Series], pl.Series]


class Reading:
    """One pass over a publisher's tables."""

    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.times = TimeReader(settings.timezone, settings.date_order)
        self.names = {table: ColumnNames(table, settings.columns) for table in SCHEMAS}
        self.columns: dict[str, dict[str, str]] = {table: {} for table in SCHEMAS}
        self.unused: dict[str, dict[str, None]] = {table: {} for table in SCHEMAS}
        self.notes: list[str] = []
        self._kinds = {kind: kind for kind in EVENT_KINDS}
        self._kinds |= {name: kind for kind, names in _OTHER_EVENT_NAMES.items() for name in names}
        for name, kind in settings.event_names.items():
            if kind not in (*EVENT_KINDS, IGNORE):
                raise NewsloopError(f"The event {name!r} is mapped to {kind!r}: {_NOT_AN_EVENT}.")
            self._kinds[squeezed(name)] = kind

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def read(self, table: str, file: Path) -> pl.DataFrame:
        return read_table(file, self.settings.encoding, self.names[table].is_known)

    def typed(
        self, table: str, frame: pl.DataFrame, columns: Mapping[str, str] | None = None
    ) -> pl.DataFrame:
        """The columns that `frame` has, under newsloop's names. Unreadable rows get a reason."""
        given = [column for column in frame.columns if column not in NOTES]
        found = dict(columns or self.names[table].find(given))
        others = [column for column in given if column not in found.values()]
        if table == "events":
            frame = self._without_ignored(frame, found.get("event"))
            frame = self._with_dates(frame, found["timestamp"], others)
        if table == "users":
            found |= {c: c for c in others if c not in found and frame[c].count()}
        else:
            self.unused[table] |= dict.fromkeys(others)
        self.columns[table] |= found
        rows = frame.select(column for column in frame.columns if column in NOTES)
        for name, column in found.items():
            parse, reason = self._parser(table, name)
            try:
                values = parse(frame[column])
            except cells.AmbiguousNumberError as error:
                raise NewsloopError(
                    f"{error} Or use --decimal-mark point or comma (data.decimal_mark)."
                ) from None
            if reason and (bad := cells.unreadable(frame[column], values)).any():
                written = frame[column]
                shown = written if written.dtype.is_numeric() else cells.parse_text(written)
                rows = flag(rows, bad, name, reason, shown)
            rows = rows.with_columns(values.alias(name))
        return _as_events(rows) if table == "events" else rows

    def _without_ignored(self, frame: pl.DataFrame, column: str | None) -> pl.DataFrame:
        if column is None or IGNORE not in self._kinds.values():
            return frame
        names = cells.parse_text(frame[column])
        ignored = [n for n in names.drop_nulls().unique() if self._kinds.get(squeezed(n)) == IGNORE]
        for name in sorted(ignored):
            self.note(f"The events named {name!r} are left out, as data.event_names says.")
        return frame.filter(~names.is_in(ignored).fill_null(False))

    def _with_dates(self, frame: pl.DataFrame, column: str, others: list[str]) -> pl.DataFrame:
        """Join a column of clock times to the `date` column, which leaves `others`."""
        date = next((other for other in others if squeezed(other) == "date"), None)
        first = str(frame[column].first(ignore_nulls=True))
        if date is None or not re.match(r"(1899-12-3[01] )?\d\d?:\d\d", first):
            return frame
        others.remove(date)
        self.note(f"Times are read from {date!r} and {column!r} together.")
        # A workbook gives a date a time of midnight, and a time a day in 1899.
        days = cells.parse_text(frame[date]).str.replace(r" 00:00:00(\.0+)?$", "")
        clocks = cells.parse_text(frame[column]).str.replace(r"^1899-12-3[01] ", "")
        return frame.with_columns((days + " " + clocks).alias(column))

    def _parser(self, table: str, name: str) -> tuple[Parser, str | None]:
        kind = SCHEMAS[table].get(name, pl.String())
        if table == "events" and name == "clicked":
            return self._truth, "not true, false, yes, no, 1 or 0"
        if name.endswith("_id") and name in SCHEMAS[table]:
            return self._ids, None
        parsers: list[tuple[object, Parser, str]] = [
            (TIME, self.times, _NOT_A_TIME),
            (EVENTS["event"], self._event_kinds, _NOT_AN_EVENT),
            (pl.Float64, self._numbers, "not a finite number"),
            (pl.Int32, self._whole_numbers, "not a whole number"),
            (ITEMS["topics"], cells.parse_labels, "not a list such as a|b"),
            (ITEMS["embedding"], cells.parse_vectors, "not a list of finite numbers"),
        ]
        return next(
            ((p, why) for each, p, why in parsers if kind == each), (cells.parse_text, None)
        )

    def _ids(self, column: pl.Series) -> pl.Series:
        ids = cells.parse_text(column)
        if not cells.are_floated_ids(ids):
            return ids
        self.note(f"Every id in {column.name!r} ends in .0, which is left off.")
        return ids.str.strip_suffix(".0")

    def _numbers(self, column: pl.Series) -> pl.Series:
        return cells.parse_numbers(column, self.settings.decimal_mark)

    def _whole_numbers(self, column: pl.Series) -> pl.Series:
        numbers = self._numbers(column)
        return numbers.cast(pl.Int32, strict=False).set(numbers != numbers.floor(), None)

    def _truth(self, column: pl.Series) -> pl.Series:
        numbers = self._numbers(column)
        return (numbers == 1).set(~numbers.is_in([0.0, 1.0]), None)

    def _event_kinds(self, column: pl.Series) -> pl.Series:
        text = cells.parse_text(column)
        kinds = text.cast(EVENTS["event"], strict=False)
        if kinds.null_count() == text.null_count() and not self.settings.event_names:
            return kinds
        meanings = {name: self._kinds.get(squeezed(name)) for name in text.drop_nulls().unique()}
        return text.replace_strict(meanings, default=None, return_dtype=pl.String).cast(kinds.dtype)


def _as_events(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each row its kind. A row that says it was clicked is an impression and a click."""

    def kind(name: str) -> pl.Expr:
        return pl.lit(name, EVENTS["event"]).alias("event")

    if "event" not in rows:
        rows = rows.with_columns(kind("impression" if "clicked" in rows else "click"))
    if "clicked" not in rows:
        return rows
    shown = pl.col("event") == "impression"
    clicks = rows.filter(shown & pl.col("clicked")).with_columns(kind("click"))
    if "event_id" in rows:
        clicks = clicks.with_columns(pl.col("event_id") + ":click")
    if "dwell_seconds" in rows:
        rows = rows.with_columns(pl.when(~shown).then("dwell_seconds"))
    return pl.concat([rows, clicks]).drop("clicked")
