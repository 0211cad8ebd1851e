"""One file of any supported type as one frame of cleaned cells."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from newsloop.data.delimited import (
    BATCH_ROWS,
    HEADER_SEARCH_ROWS,
    IsKnown,
    clean_names,
    find_header,
    parse_delimited,
)
from newsloop.data.rows import NOTES, REASON, ROW, numbered
from newsloop.data.sources import JSON_TYPES, PARQUET_TYPES, file_type
from newsloop.errors import NewsloopError

MAX_FILE_BYTES = 2 * 2**30


def read_text_table(path: Path, *, encoding: str = "utf-8") -> pl.DataFrame:
    """A whole table: headers cleaned, text stripped, blanks null, typed columns kept."""
    with naming(path):
        table = read_table(path, encoding)
        if REASON in table and len(broken := table.drop_nulls(REASON)):
            raise NewsloopError(f"row {broken[ROW][0]}: {broken[REASON][0]}.")
        if table.width <= 1:
            raise NewsloopError("the file is empty. Export it again.")
        refuse_footer(table)
        return table.drop(NOTES.names(), strict=False)


@contextmanager
def naming(source: Path | str) -> Iterator[None]:
    """Put the source's name on whatever goes wrong while it is read."""
    try:
        yield
    except NewsloopError as error:
        error.args = (f"{source}: {error}",)
        raise
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).split("\n")[0]
        raise NewsloopError(
            f"{source} cannot be read: {cause}. Check its path, its format and that it is whole."
        ) from None


def read_table(path: Path, encoding: str, is_known: IsKnown = lambda name: False) -> pl.DataFrame:
    """The rows that are not empty, each with its number, and a reason if it is malformed."""
    kind = file_type(path)
    if kind in PARQUET_TYPES:
        table = pl.read_parquet(read_bytes(path))
        table.columns = clean_names(table.columns)
        return tidy(numbered(table))
    if kind in (".xlsx", ".xls"):
        return tidy(_read_workbook(read_bytes(path), is_known))
    text = read_text(path, encoding)
    if not text or text.isspace():
        return numbered(pl.DataFrame())
    return tidy(_parse_json(text) if kind in JSON_TYPES else parse_delimited(text, is_known))


def read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    if size <= MAX_FILE_BYTES:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content: bytes = file.read(MAX_FILE_BYTES + 1)
        if len(content) <= MAX_FILE_BYTES:
            return content
    raise NewsloopError(
        f"it holds more than {MAX_FILE_BYTES / 2**30:g} GiB. Split it into a folder of files."
    )


def read_text(path: Path, encoding: str) -> str:
    try:
        text = read_bytes(path).decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NewsloopError(
            f"line {line} is not {encoding} text. Save the file as UTF-8, or name its encoding "
            "with --encoding (data.encoding in params.yaml), such as cp1252 or utf-16."
        ) from None
    if text.count("\0", 0, 100) > min(len(text), 100) / 4:
        raise NewsloopError(f"it is not {encoding} text. If it is UTF-16, use --encoding utf-16.")
    text = text.replace("\0", "")  # the padding of fixed-width exports
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def tidy(table: pl.DataFrame) -> pl.DataFrame:
    """Strip text, make blanks null and drop rows with nothing in them."""
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    cell = pl.col(pl.String)
    is_untidy = (cell.str.strip_chars().str.len_bytes() < cell.str.len_bytes()) | (cell == "")
    # Most columns need nothing, and looking takes a third of the time of rewriting.
    verdicts = table.lazy().select(is_untidy.any()).collect(engine="streaming")
    texts = [pl.nth(table.get_column_index(v.name)).str.strip_chars() for v in verdicts if v[0]]
    table = table.with_columns(pl.when(text != "").then(text) for text in texts)
    if table.width == 1:
        return table.clear()
    return table.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))


def refuse_footer(table: pl.DataFrame) -> None:
    """A totals row would pass for data in a table that has no times."""
    for row in table.tail(1).rows(named=True):
        label = next((v for name, v in row.items() if name not in NOTES and v is not None), None)
        if str(label).lower().rstrip(":") in ("total", "totals", "grand total", "sum", "```"):
            raise NewsloopError(f"row {row[ROW]} ({label!r}) is a footer, not data. Remove it.")


def text_frame(records: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    """Records with every value as text, so that no type is guessed. Lists become JSON."""

    def text(value: object) -> str | None:
        if isinstance(value, list | dict):
            return json.dumps(value, default=str)
        return None if value is None else str(value)

    rows = list(records)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return pl.DataFrame(
        pl.Series(name, [text(row.get(key)) for row in rows], pl.String)
        for name, key in zip(clean_names(keys), keys, strict=True)
    )


def _parse_json(text: str) -> pl.DataFrame:
    # Numbers stay as they were written, so that long ids keep every digit.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode

    def parse(line: str) -> object:
        try:
            return decode(line) if line.strip() else {}
        except (ValueError, RecursionError):
            return None

    whole = parse(text) if text.lstrip().startswith("[") else None
    lines = whole if isinstance(whole, list) else text.split("\n")
    frames = []
    for start in range(0, len(lines), BATCH_ROWS):
        batch = lines[start : start + BATCH_ROWS]
        records = batch if lines is whole else [parse(line) for line in batch]
        reasons = [None if isinstance(r, dict) else "not one JSON object" for r in records]
        cells = text_frame(r if isinstance(r, dict) else {} for r in records)
        frames.append(pl.DataFrame([*cells, pl.Series(REASON, reasons, pl.String)]))
    table = numbered(pl.concat(frames, how="diagonal") if frames else pl.DataFrame())
    if table.width == 2 and table[REASON].count():
        raise NewsloopError("no line is a JSON object. Write one object on each line.")
    return table


def _read_workbook(content: bytes, is_known: IsKnown) -> pl.DataFrame:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        ]
    except fastexcel.FastExcelError as error:
        raise NewsloopError(f"it is not a workbook ({str(error).splitlines()[0]}).") from None
    headed = []
    for sheet in filter(len, sheets):
        header = find_header(sheet.head(HEADER_SEARCH_ROWS).rows(), is_known)
        headed.append((sheet.row(header), header, sheet))
    if not headed:
        return numbered(pl.DataFrame())
    names, header, sheet = max(
        headed, key=lambda each: (sum(is_known(name or "") for name in each[0]), len(each[2]))
    )
    if sum(each[0] == names for each in headed) > 1:
        raise NewsloopError("several sheets have the same columns. Save each as its own file.")
    sheet.columns = clean_names(names)
    return numbered(sheet.slice(header + 1), header + 2)
