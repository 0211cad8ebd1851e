"""MovieLens 100K, 1M and the CSV editions. Every rating counts as a click."""

from pathlib import Path
from typing import ClassVar

import polars as pl

from newsloop.data.formats.headless import read_headless
from newsloop.data.formats.table import Table, named
from newsloop.data.rows import ROW

_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_RATING = "user_id item_id rating timestamp"
_LAYOUTS = {
    "u.data": ("\t", _RATING),
    "u.item": ("|", f"item_id title released video url {_GENRES}"),
    "u.user": ("|", "user_id age gender occupation"),
    "ratings.dat": ("::", _RATING),
    "movies.dat": ("::", "item_id title topics"),
    "users.dat": ("::", "user_id gender age occupation"),
}


class MovieLens(Table):
    file_names: ClassVar = {
        "events": r"u\.data|ratings\.(dat|csv)",
        "items": r"u\.item|movies\.(dat|csv)",
        "users": r"u\.user|users\.dat",
    }

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return bool(named(path, r"u\.data|ratings\.dat|movies\.csv")) and super().recognises(path)

    def read(self, table: str, file: Path) -> pl.DataFrame:
        self.reading.note("Every rating counts as a click, whatever its stars.")
        if not (layout := _LAYOUTS.get(file.name.lower().removesuffix(".gz"))):
            return super().read(table, file)
        cells = read_headless(file, layout[0], layout[1].split(), "latin-1")
        if "Western" in cells:
            genres = [pl.when(pl.col(name) == "1").then(pl.lit(name)) for name in _GENRES.split()]
            topics = pl.concat_str(genres, separator="|", ignore_nulls=True)
            cells = cells.select(ROW, "item_id", "title", topics=topics)
        return self.known(table, cells.drop("rating", strict=False))
