"""Times as people and programs write them, in UTC. What cannot be read becomes null."""

import re

import polars as pl

from newsloop.config.data import DateOrder
from newsloop.data.schema import TIME
from newsloop.errors import NewsloopError

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})[-/. ]+(?<b>[0-9]{1,2}|[a-z]{3,9})[-/., ]+(?<c>[0-9]{1,4})"
    r"(?:[T ,:]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?\s?(?<half>[AP]M)?"
    r" ?(?<utc>Z|UTC|GMT)?(?<offset>[+-][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(Z?))?$"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Which of the written parts a, b and c are the year, the month and the day.
_PARTS: dict[DateOrder, str] = {"day-first": "cba", "month-first": "cab", "year-first": "abc"}
# Smaller numbers are spreadsheet day counts, years or offsets, none of which is an epoch time.
_FIRST_EPOCH_SECOND = 365 * 86_400


class AmbiguousDateError(NewsloopError):
    """Dates such as 01/02/2026, with nothing in their column to say which part is the day."""


class TimeReader:
    """Reads columns of times, and remembers what it had to assume."""

    def __init__(self, timezone: str, date_order: DateOrder | None) -> None:
        self.timezone = timezone
        self.date_order = date_order
        self.orders_found: set[DateOrder] = set()
        self.used_timezone = False

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.Datetime, pl.Date):
            return self._in_utc(cells)
        text = cells.cast(pl.String, strict=False)
        times = self._like_the_first(text)
        if times.null_count() > text.null_count():
            rest = text.filter(times.is_null()).drop_nulls().unique(maintain_order=True)
            meanings = self._written(rest).fill_null(_epoch(rest))
            others = text.replace_strict(rest, meanings, default=None, return_dtype=TIME)
            times = times.fill_null(others)
        return times.alias(cells.name)

    def _in_utc(self, times: pl.Series) -> pl.Series:
        if getattr(times.dtype, "time_zone", None) is None:
            self.used_timezone |= times.count() > 0
            times = times.cast(pl.Datetime("us")).dt.replace_time_zone(
                self.timezone, ambiguous="earliest", non_existent="null"
            )
        return times.dt.convert_time_zone("UTC").cast(TIME)

    def _like_the_first(self, text: pl.Series) -> pl.Series:
        """The fast way, for the usual column that is all epoch or all one ISO form."""
        first = text.first(ignore_nulls=True) or ""
        if re.fullmatch(r"\d{9,13}(\.\d+)?|\d{15,19}", str(first)):
            return _epoch(text)
        if not (match := _ISO.fullmatch(str(first))):
            return text.clear(len(text)).cast(pl.Null).cast(TIME)
        between, fraction, zone = match.groups("")
        digits = f".%{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
        layout = f"%Y-%m-%d{between}%H:%M:%S{digits if fraction else ''}"
        if zone not in ("", "Z", "+00:00"):
            layout, zone = f"{layout}%:z", ""
        times = text.str.to_datetime(layout + zone, time_unit="us", strict=False, cache=False)
        return times.dt.replace_time_zone("UTC") if zone else self._in_utc(times)

    def _written(self, text: pl.Series) -> pl.Series:
        spaced = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.strip_suffix(" ::")
        parts = spaced.str.extract_groups(_WRITTEN).struct.unnest()
        a, b = pl.col("a"), pl.col("b")
        date = (
            pl.when(a.str.contains(r"^\d{4}$"))
            .then(_date("year-first"))
            .when(a.str.contains(r"\D"))
            .then(_date("month-first"))
            .when(b.str.contains(r"\D"))
            .then(_date("day-first"))
        )
        is_open = a.str.contains(r"^\d\d?$") & b.str.contains(r"^\d+$")
        if len(undecided := parts.with_columns(text=text).filter(is_open)):
            order = self.date_order or self._settle_order(undecided, text.name)
            date = date.when(True).then(_date(order))
        hour = pl.col("hour").cast(pl.Int32).fill_null(0)
        afternoon = pl.col("half").str.to_uppercase() == "PM"
        clock = pl.format(
            "{} {}:{}:{}.{}",
            date.cast(pl.String),
            pl.coalesce(hour % 12 + 12 * afternoon, hour),
            pl.col("minute").fill_null("00"),
            pl.col("second").fill_null("00"),
            pl.col("fraction").fill_null("0"),
        )
        offset = pl.coalesce("offset", pl.when(pl.col("utc").is_not_null()).then(pl.lit("+00")))
        layout = "%Y-%m-%d %H:%M:%S%.f"
        zoned, local = parts.select(
            zoned=(clock + offset).str.to_datetime(f"{layout}%#z", time_unit="us", strict=False),
            local=pl.when(offset.is_null())
            .then(clock)
            .str.to_datetime(layout, time_unit="us", strict=False),
        )
        return zoned.cast(TIME).fill_null(self._in_utc(local))

    def _settle_order(self, parts: pl.DataFrame, column: str) -> DateOrder:
        dates = {order: parts.select(_date(order)).to_series() for order in _PARTS}
        by_day, by_month, by_year = dates.values()
        day_only = (by_day.is_not_null() & by_month.is_null()).any()
        month_only = (by_month.is_not_null() & by_day.is_null()).any()
        order: DateOrder = "month-first" if month_only else "day-first"
        clear = day_only != month_only or by_day.equals(by_month)
        # 15/8/19, 15/8/20 and 15/8/21 are more likely three days than three years.
        if not clear or (not by_year.has_nulls() and _span(by_year) < _span(dates[order])):
            raise AmbiguousDateError(
                f"column {column!r} has dates such as {parts['text'][0]!r} whose order is "
                "unclear. Say which it is with --date-order day-first, month-first or year-first "
                "(data.date_order in params.yaml)."
            )
        if day_only != month_only:
            self.orders_found.add(order)
        return order


def _date(order: DateOrder) -> pl.Expr:
    year, month, day = map(pl.col, _PARTS[order])
    named = {name: str(number) for number, name in enumerate(_MONTHS, 1)}
    written = pl.format("{}-{}-{}", year, month.str.head(3).str.to_lowercase().replace(named), day)
    return (
        pl.when(year.str.len_bytes() == 2)
        .then(written.str.to_date("%y-%m-%d", strict=False))
        .when(year.str.len_bytes() == 4)
        .then(written.str.to_date("%Y-%m-%d", strict=False))
    )


def _span(dates: pl.Series) -> int:
    days = dates.drop_nulls().to_physical().sort()
    return int(days[-1] - days[0]) if len(days) else 0


def _epoch(text: pl.Series) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    whole = text.cast(pl.Int64, strict=False)
    number, exact = pl.col("number"), pl.col("whole")
    fractional = whole.null_count() > text.null_count()
    written = text.str.replace(",", ".") if fractional else whole

    def scaled(factor: int) -> pl.Expr:
        return pl.coalesce(exact * factor, (number * factor).round().cast(pl.Int64, strict=False))

    micros = (
        pl.when(number < _FIRST_EPOCH_SECOND)
        .then(None)
        .when(number < 1e11)
        .then(scaled(1_000_000))
        .when(number < 1e14)
        .then(scaled(1000))
        .when(number < 1e17)
        .then(scaled(1))
        .otherwise(pl.coalesce(exact, number.cast(pl.Int64, strict=False)) // 1000)
    )
    numbers = pl.DataFrame({"whole": whole, "number": written.cast(pl.Float64, strict=False)})
    return numbers.select(micros.cast(TIME)).to_series()
