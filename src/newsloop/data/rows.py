"""Columns that travel with a row until validation: where it came from, and what is wrong."""

import polars as pl

FILE = "source_file"
ROW = "source_row"
REASON = "reason"
BAD_COLUMN = "bad_column"
BAD_VALUE = "bad_value"
NOTES = pl.Schema(
    {
        FILE: pl.String(),
        ROW: pl.UInt32(),
        REASON: pl.String(),
        BAD_COLUMN: pl.String(),
        BAD_VALUE: pl.String(),
    }
)


def numbered(frame: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return frame.with_row_index(ROW, offset=first)


def flag(
    frame: pl.DataFrame, bad: pl.Series, column: str, reason: str, values: pl.Series | None = None
) -> pl.DataFrame:
    """Mark the `bad` rows. A row keeps the first reason it is given."""
    if not bad.any():
        return frame
    marks = (REASON, BAD_COLUMN, BAD_VALUE)
    frame = frame.with_columns(pl.lit(None, pl.String).alias(m) for m in marks if m not in frame)
    # Erasure finds a reader's id only in user_id, so it is never copied elsewhere.
    shown = pl.lit(None) if values is None or column == "user_id" else pl.lit(values)
    texts = (pl.lit(reason), pl.lit(column), shown.cast(pl.String).str.head(80))
    fresh = pl.lit(bad) & pl.col(REASON).is_null()
    return frame.with_columns(
        pl.when(fresh).then(text).otherwise(mark).alias(mark)
        for mark, text in zip(marks, texts, strict=True)
    )


def with_all(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Add, as nulls, the schema's columns that `frame` lacks."""
    return frame.with_columns(
        pl.repeat(None, pl.len(), dtype=kind).alias(name)
        for name, kind in schema.items()
        if name not in frame
    )


def describe_bad_rows(bad: pl.DataFrame) -> str:
    """The commonest reasons, each with its column, its count and example rows."""
    groups = with_all(bad, NOTES).partition_by(BAD_COLUMN, REASON)
    lines = []
    for group in sorted(groups, key=len, reverse=True)[:5]:
        column = group[BAD_COLUMN][0] or "whole row"
        lines.append(f"  {column}, {len(group):,} rows: {group[REASON][0]}")
        examples = group.unique([FILE, ROW], maintain_order=True).head(3)
        for file, row, value in examples.select(FILE, ROW, BAD_VALUE).rows():
            lines.append(f"    {file}, row {row}" + ("" if value is None else f": {value!r}"))
    return "\n".join(lines)
