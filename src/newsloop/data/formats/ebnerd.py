"""EB-NeRD: behaviors.parquet and history.parquet for each split, and articles.parquet."""

from pathlib import Path
from typing import ClassVar

import polars as pl

from newsloop.data.formats.table import Table, named, without_test_split
from newsloop.data.rows import ROW

_PAGES = r"behaviors\.parquet"
_PROFILE = ("gender", "age", "postcode", "is_subscriber")
_ARTICLE = {
    "item_id": "article_id",
    "published_at": "published_time",
    "title": "title",
    "topics": "topics",
    "section": "category_str",
}


class Ebnerd(Table):
    file_names: ClassVar = {
        "events": r"(behaviors|history)\.parquet",
        "items": r"articles\.parquet",
        "users": _PAGES,
    }
    files_interact = True

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(named(path, _PAGES))

    def files(self, table: str) -> list[Path]:
        return without_test_split(super().files(table))

    def read(self, table: str, file: Path) -> pl.DataFrame:
        cells = self.reading.read(table, file)
        if table == "items":
            present = {name: column for name, column in _ARTICLE.items() if column in cells}
            return self.reading.typed(table, cells, present)
        if table == "users":
            profiles = cells.select(ROW, "user_id", *(name for name in _PROFILE if name in cells))
            return self.known(table, profiles.unique("user_id", keep="last", maintain_order=True))
        return self._history(cells) if "article_id_fixed" in cells else self._pages(cells)

    def _pages(self, pages: pl.DataFrame) -> pl.DataFrame:
        # The lists are shuffled, so they give no positions.
        page = (ROW, "impression_id", "impression_time", "user_id", "session_id", "device_type")
        events = [pages.select(*page, event=pl.lit("impression"), item_id="article_ids_inview")]
        if "article_ids_clicked" in pages:
            clicked = pl.col("article_ids_clicked").alias("item_id")
            events.append(pages.select(*page, clicked, "next_read_time", event=pl.lit("click")))
        cells = pl.concat(events, how="diagonal").explode("item_id").drop_nulls("item_id")
        return self.known(
            "events",
            cells.rename({"next_read_time": "dwell_seconds"}, strict=False),
            timestamp="impression_time",
            request_id="impression_id",
            device="device_type",
        )

    def _history(self, history: pl.DataFrame) -> pl.DataFrame:
        clicks = history.select(
            ROW,
            "user_id",
            item_id="article_id_fixed",
            timestamp="impression_time_fixed",
            dwell_seconds="read_time_fixed",
        ).explode("item_id", "timestamp", "dwell_seconds")
        # A later split's history repeats the clicks on an earlier split's pages, moments later.
        for file in self.files("users"):
            pages = pl.scan_parquet(file, glob=False)
            if "article_ids_clicked" in pages.collect_schema():
                opened = pages.select("user_id", "impression_time", item_id="article_ids_clicked")
                delay = pl.col("timestamp") - pl.col("impression_time")
                repeats = (
                    clicks.lazy()
                    .join(opened.explode("item_id"), on=["user_id", "item_id"])
                    .filter(delay.dt.total_seconds().is_between(0, 3600))
                )
                keys = ["user_id", "item_id", "timestamp"]
                clicks = clicks.join(repeats.collect(), keys, "anti", maintain_order="left")
        return self.known("events", clicks.drop_nulls("item_id"))
