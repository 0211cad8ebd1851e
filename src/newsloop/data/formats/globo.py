"""Globo.com: clicks/clicks_hour_*.csv and articles_metadata.csv."""

from typing import ClassVar

import polars as pl

from newsloop.data.formats.table import Table

# session_size is left out on purpose: it tells the future.
_COLUMNS = {
    "events": {
        "timestamp": "click_timestamp",
        "user_id": "user_id",
        "item_id": "click_article_id",
        "session_id": "session_id",
        "device": "click_deviceGroup",
        "region": "click_region",
    },
    "items": {"item_id": "article_id", "published_at": "created_at_ts", "topics": "category_id"},
}


class Globo(Table):
    file_names: ClassVar = {"events": r"clicks_hour_\d+\.csv", "items": r"articles_metadata\.csv"}

    def typed(self, table: str, cells: pl.DataFrame) -> pl.DataFrame:
        return self.reading.typed(table, cells, _COLUMNS[table])
