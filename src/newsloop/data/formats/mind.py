"""MIND: behaviors.tsv and news.tsv for each split."""

from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import polars as pl

from newsloop.data.formats.headless import read_headless
from newsloop.data.formats.table import Table, without_test_split
from newsloop.data.rows import ROW
from newsloop.data.times import TimeReader


class Mind(Table):
    file_names: ClassVar = {"events": r"behaviors\.tsv", "items": r"news\.tsv"}
    files_interact = True

    def files(self, table: str) -> list[Path]:
        files = super().files(table)
        return without_test_split(files) if table == "events" else files

    def read(self, table: str, file: Path) -> pl.DataFrame:
        if table == "items":
            names = ("item_id", "section", "topics", "title")
            return self.known(table, read_headless(file, "\t", names, "utf-8"))
        pages = self._pages(file)
        # Each split numbers its pages from 1, and a test split has no -0 or -1 after an id.
        slot = pl.col("shown")
        shown = (
            pages.with_columns(slot.str.split(" "))
            .explode("shown")
            .select(
                ROW,
                "user_id",
                "timestamp",
                request_id=f"{file.parent.name}-" + pl.col("request_id"),
                item_id=slot.str.replace(r"-[01]$", ""),
                clicked=slot.str.ends_with("-1"),
            )
        )
        events = [self.known(table, self._histories(pages)), self.known(table, shown)]
        return pl.concat(events, how="diagonal")

    def _pages(self, file: Path) -> pl.DataFrame:
        names = ("request_id", "user_id", "timestamp", "history", "shown")
        pages = read_headless(file, "\t", names, "utf-8")
        times = TimeReader(self.reading.settings.timezone, "month-first")
        return pages.with_columns(times(pages["timestamp"]))

    @cached_property
    def _start(self) -> datetime | None:
        times = pl.concat(self._pages(file)["timestamp"] for file in self.files("events"))
        start = times.min()
        return start if isinstance(start, datetime) else None

    def _histories(self, pages: pl.DataFrame) -> pl.DataFrame:
        self.reading.note(
            "MIND's histories have no times. They are placed in order, a day before the first page."
        )
        readers = pages.drop_nulls("history").unique("user_id", keep="first", maintain_order=True)
        clicks = readers.select(ROW, "user_id", item_id=pl.col("history").str.split(" "))
        steps_back = pl.int_range(pl.len(), 0, -1).over(ROW)
        end = pl.lit(self._start, pages.schema["timestamp"]) - timedelta(days=1)
        return clicks.explode("item_id").with_columns(
            timestamp=end - pl.duration(seconds=steps_back)
        )
