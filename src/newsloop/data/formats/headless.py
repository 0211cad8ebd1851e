"""The data sets' files that have no header and no quoting."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from newsloop.data.files import read_text, tidy
from newsloop.data.rows import numbered


def read_headless(file: Path, separator: str, names: Sequence[str], encoding: str) -> pl.DataFrame:
    """The first fields of each line, under `names`."""
    lines = pl.Series([read_text(file, encoding)]).str.split("\n").explode()
    fields = lines.str.split_exact(separator, len(names) - 1).struct.rename_fields(names)
    return tidy(numbered(fields.struct.unnest()))
