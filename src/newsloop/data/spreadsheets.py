"""CSV for people to open."""

import polars as pl


def safe_csv(table: pl.DataFrame) -> bytes:
    """A spreadsheet would run a cell that starts like a formula, so such text gets a quote."""
    return (
        table.with_columns(pl.col(pl.String).str.replace(r"^\s*[=+\-@\t\r]", "'$0"))
        .write_csv()
        .encode()
    )
