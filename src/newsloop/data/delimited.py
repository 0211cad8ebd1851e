"""Delimited text as cells: the separator, the header row and the rows below it."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import polars as pl

from newsloop.data.rows import NOTES, REASON, ROW, numbered
from newsloop.errors import NewsloopError

if TYPE_CHECKING:
    from _csv import Reader

IsKnown = Callable[[str], bool]
SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH_ROWS = 50
BATCH_ROWS = 100_000
_SAMPLE_CHARACTERS = 100_000
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-+\d.,:/ TZeE]*")


def find_header(rows: Sequence[Sequence[str | None]], is_known: IsKnown) -> int:
    """The row with the most known names; failing that, the first widest row of words."""

    def likeness(index: int) -> tuple[int, bool, int]:
        cells = [cell.strip() for cell in rows[index] if cell and cell.strip()]
        known = sum(map(is_known, cells))
        words = len(cells) > 1 and not any(map(_NUMBER_OR_DATE.fullmatch, cells))
        return known if known > 1 else 0, words, len(cells) if words else bool(cells)

    return max(range(min(len(rows), HEADER_SEARCH_ROWS)), key=likeness)


def clean_names(header: Sequence[str | None]) -> list[str]:
    names = [(cell or "").strip() or f"column {n}" for n, cell in enumerate(header, 1)]
    names = [f"{name}_" if name in NOTES else name for name in names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise NewsloopError(
            f"the header has {repeated[0]!r} twice. The first row must name each column once."
        )
    return names


def parse_delimited(text: str, is_known: IsKnown) -> pl.DataFrame:
    """Text cells under the header, with row numbers and a reason on rows that are too long."""
    sample = text[:_SAMPLE_CHARACTERS].split("\n")[: 2 * HEADER_SEARCH_ROWS]
    tables = {separator: [_cells(line, separator) for line in sample] for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: _regularity(tables[each], is_known))
    header = find_header(tables[separator], is_known)
    names = clean_names(tables[separator][header])
    # Polars is many times faster, but takes only regular files.
    if '"' not in text or f'{separator} "' not in text:
        try:
            cells = pl.read_csv(
                text.encode(), separator=separator, skip_lines=header, infer_schema=False
            )
            if cells.width == len(names):
                cells.columns = names
                return numbered(cells, header + 2)
        except pl.exceptions.PolarsError:
            pass
    # Most programs that write tabs do not quote, so a quotation mark there is text.
    quoted = separator != "\t" or '"' in sample[header]
    rows = _irregular_rows(text.split("\n"), header + 1, separator, len(names), quoted=quoted)
    schema = pl.Schema({ROW: pl.UInt32, REASON: pl.String, **dict.fromkeys(names, pl.String)})
    batches = iter(lambda: list(itertools.islice(rows, BATCH_ROWS)), [])
    frames = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    return pl.concat([schema.to_frame(), *frames])


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True), [])


def _regularity(rows: list[list[str]], is_known: IsKnown) -> tuple[bool, int, int]:
    """Whether a row has known names, how many rows share one width, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    named = sum(map(is_known, rows[find_header(rows, is_known)])) > 1
    return named, count, width


def _irregular_rows(
    lines: list[str], start: int, separator: str, width: int, *, quoted: bool
) -> Iterator[list[object]]:
    def reader(first: int, last: int | None, *, strict: bool) -> "Reader":
        return csv.reader(
            (f"{line}\n" for line in lines[first:last]),
            delimiter=separator,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            strict=strict,
        )

    records, done = reader(start, None, strict=False), start
    try:
        for cells in records:
            end = start + records.line_num
            if end > done + 1:  # an unclosed quotation mark would swallow the rows below it
                list(reader(done, end, strict=True))
            too_long = any(cell.strip() for cell in cells[width:])
            reason = "more cells than the header; quote text that holds the separator"
            padding = [None] * (width - len(cells))
            yield [done + 1, reason if too_long else None, *cells[:width], *padding]
            done = end
    except csv.Error as error:
        raise NewsloopError(
            f"row {done + 1} has an unclosed quotation mark or an oversized cell ({error}). "
            "Close the quotation, and double any quotation mark inside it."
        ) from None
