"""Open Bandit: one campaign's log and its item_context.csv."""

from pathlib import Path
from typing import ClassVar

import polars as pl

from newsloop.data.formats.table import Table, named
from newsloop.data.rows import ROW
from newsloop.errors import NewsloopError


class OpenBandit(Table):
    file_names: ClassVar = {"events": r"(all|men|women)\.csv", "items": r"item_context\.csv"}

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(named(path, cls.file_names["items"])) and super().recognises(path)

    def files(self, table: str) -> list[Path]:
        campaigns = super().files("events")
        if len({file.name for file in campaigns}) > 1:
            raise NewsloopError(
                f"{self.path} holds several campaigns, whose item ids clash. "
                f"Name one, such as {campaigns[0].parent}."
            )
        return super().files(table)

    def typed(self, table: str, cells: pl.DataFrame) -> pl.DataFrame:
        if table == "items":
            topics = pl.concat_list(pl.col(r"^item_feature_[1-9]$"))
            return self.known(table, cells.select(ROW, "item_id", topics=topics))
        # There are no readers, so the time is all that ties a click to its impression.
        slots = cells.select(
            ROW, "timestamp", "item_id", "position", "click", "propensity_score"
        ).with_columns(request_id="timestamp")
        return self.known(table, slots, clicked="click", propensity="propensity_score")
