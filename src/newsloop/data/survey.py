"""Read a publisher's tables once, and say what they hold and what they can support."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from newsloop.config.data import DataSettings
from newsloop.data.columns import REQUIRED
from newsloop.data.inputs import find_pieces
from newsloop.data.reading import SCHEMAS, Reading
from newsloop.data.rows import FILE, NOTES, REASON, describe_bad_rows, flag, with_all
from newsloop.data.tally import Tally
from newsloop.data.times import AmbiguousDateError
from newsloop.errors import NewsloopError

FEW_CLICKS = 1000
_WORDS_FOR_NOBODY = ("null", "none", "nan", "na", "n/a", "undefined", "anonymous", "\\n")
# What a log supports: the evidence that it needs, and what to log to get it.
_CAPABILITIES = {
    "trending and what readers open next": ("click", "clicks"),
    "personal lists": ("user_id", "a user_id with each event"),
    "learning from what was shown and skipped": ("impression", "impression events"),
    "position effects": ("position", "the position of each impression"),
    "off-policy estimates": ("propensity", "the propensity that /v1/recommend returns"),
    "ranking by reading time": ("dwell_seconds", "dwell_seconds, on clicks or as read events"),
    "searches as a sign of interest": ("search", "search events with a query"),
    "new articles by their content": ("content", "an items table with titles or topics"),
    "new readers by their profile": ("profile", "a users table"),
}


@dataclass(frozen=True)
class Survey:
    format: str
    columns: dict[str, dict[str, str]]
    unused_columns: dict[str, list[str]]
    events: int
    users: int
    items: int
    events_by_kind: dict[str, int]
    first: datetime
    last: datetime
    supported: list[str]
    unsupported: dict[str, str]
    notes: list[str]


def survey(settings: DataSettings, root: Path) -> tuple[Survey, DataSettings]:
    """The findings, and the settings with the order of dates that the log proved to have."""
    scan = _Scan(settings)
    for table in SCHEMAS:
        scan.read(table, root)
    if not scan.tally.events:
        notes = "".join(f" {note}" for note in scan.reading.notes)
        raise NewsloopError(f"{settings.events} has no events.{notes} Export it again.")
    if not scan.span:
        raise NewsloopError(f"{settings.events} has no times. Name them with --column timestamp=.")
    reading, evidence = scan.reading, scan.filled + Counter(scan.tally.kinds)
    if order := scan.proven_order():
        reading.note(f"Dates are read {order}; --date-order changes that.")
        settings = settings.model_copy(update={"date_order": order})
    if reading.times.used_timezone:
        reading.note(f"Times with no offset are read as {settings.timezone}; see --timezone.")
    findings = Survey(
        format=settings.format,
        columns={table: found for table, found in reading.columns.items() if found},
        unused_columns={table: list(names) for table, names in reading.unused.items() if names},
        events=scan.tally.events,
        users=scan.tally.distinct("user_id"),
        items=scan.tally.distinct("item_id"),
        events_by_kind={kind: count for kind, count in scan.tally.kinds.items() if count},
        first=min(scan.span),
        last=max(scan.span),
        supported=[name for name, (needs, _) in _CAPABILITIES.items() if evidence[needs]],
        unsupported={n: fix for n, (needs, fix) in _CAPABILITIES.items() if not evidence[needs]},
        notes=[*reading.notes, *scan.cautions()],
    )
    return findings, settings


class _Scan:
    def __init__(self, settings: DataSettings) -> None:
        self.reading = Reading(settings)
        self.tally = Tally()
        self.filled: Counter[str] = Counter()
        self.span: list[datetime] = []
        self._busiest: Counter[str] = Counter()
        self._side_ids = Tally()

    def proven_order(self) -> str | None:
        orders = self.reading.times.orders_found
        return next(iter(orders)) if len(orders) == 1 else None

    def read(self, table: str, root: Path) -> None:
        bad, total = [NOTES.to_frame()], 0
        pieces = find_pieces(table, self.reading, root)
        first_tries = len(pieces)
        for number, piece in enumerate(pieces):
            if number == first_tries and self.proven_order():
                self.reading.times.date_order = next(iter(self.reading.times.orders_found))
            try:
                rows = piece.read()
            except AmbiguousDateError:
                if number >= first_tries:
                    raise
                pieces.append(piece)  # another day's file may settle the order
                continue
            rows = with_all(rows, pl.Schema({**SCHEMAS[table], **NOTES}))
            if table == "events":
                rows = flag(rows, rows["timestamp"].is_null(), "timestamp", "is empty")
            self._count(table, rows)
            total += len(rows)
            unreadable = rows.drop_nulls(REASON).select(NOTES.names())
            bad.append(unreadable.with_columns(pl.lit(piece.name).alias(FILE)))
        if table != "events":
            self._add_side_ids(table)
        if len(rows := pl.concat(bad)):
            report = f"{len(rows):,} of {total:,} {table} cannot be read"
            if len(rows) > total / 2:
                raise NewsloopError(f"{report}:\n{describe_bad_rows(rows)}")
            self.reading.note(
                f"{report}. A run sets them aside, or stops if they are more than "
                f"validation.max_bad_share:\n{describe_bad_rows(rows)}"
            )

    def _count(self, table: str, rows: pl.DataFrame) -> None:
        if table == "events":
            self.tally.add_events(rows)
            self.filled.update({column.name: column.count() for column in rows})
            times = rows["timestamp"]
            self.span += [t for t in (times.min(), times.max()) if isinstance(t, datetime)]
            readers = rows["user_id"].drop_nulls().value_counts(sort=True)
            self._busiest.update(dict(readers.head(10).rows()))
            self._note_oddities(rows)
        elif table == "items":
            self._side_ids.add_ids(rows.select("item_id"))
            content = ("title", "topics", "section", "embedding")
            self.filled["content"] += sum(rows[name].count() for name in content)
        else:
            self._side_ids.add_ids(rows.select("user_id"))
            self.filled["profile"] += rows.drop("user_id", *NOTES).width

    def _note_oddities(self, events: pl.DataFrame) -> None:
        if (events["position"] == 0).any():
            self.reading.note(
                "Some positions are 0, but the top slot is 1. A run sets those rows aside: "
                "add 1 in the export, or leave the column out with --column position=."
            )
        for name in ("user_id", "item_id"):
            if events[name].str.contains(r"^\d[.,]\d+[Ee]\+\d+$").any():
                self.reading.note(
                    f"Some {name}s are like 1.23E+17: a spreadsheet has rounded them, so different "
                    "ids now count as one. Export them as text."
                )

    def _add_side_ids(self, table: str) -> None:
        (name,) = REQUIRED[table]
        logged, listed = self.tally.ids(name), self._side_ids.ids(name)
        if len(logged) and len(listed) and not logged.is_in(listed.implode()).any():
            self.reading.note(
                f"No {name} in the events (such as {logged.min()!r}) is in the {table} table "
                f"(such as {listed.min()!r}). Choose the column that matches with "
                f"--column {table}.{name}=YOUR_COLUMN."
            )
        self.tally.add_ids(listed.to_frame())

    def cautions(self) -> list[str]:
        clicks, readers, cautions = self.tally.kinds["click"], self.tally.distinct("user_id"), []
        if not clicks:
            cautions.append("There are no clicks, so there is nothing to learn from yet.")
        elif clicks < FEW_CLICKS:
            cautions.append(
                f"{clicks:,} clicks are few: expect trending articles until a model can beat them."
            )
        if readers == 1:
            cautions.append("There is one reader, so lists cannot draw on what others read.")
        for reader, count in self._busiest.most_common(10):
            if reader.lower() in _WORDS_FOR_NOBODY:
                cautions.append(
                    f"The user_id {reader!r} counts as one reader. Leave it empty for anonymous."
                )
            elif readers > 10 and count > max(self.tally.events / 5, FEW_CLICKS):
                cautions.append(
                    f"One reader made {count / self.tally.events:.0%} of the events. "
                    "If it is a bot, take it out of the export."
                )
        return cautions
