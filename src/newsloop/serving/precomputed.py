"""Write a list for every known reader, for sites that serve from a file."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from newsloop.data.spreadsheets import safe_csv
from newsloop.errors import NewsloopError
from newsloop.progress import tracked
from newsloop.recommender.messages import Request
from newsloop.serving.service import Service
from newsloop.workspace import replacing

_SCHEMA = {
    "user_id": pl.String,
    "position": pl.Int32,
    "item_id": pl.String,
    "score": pl.Float64,
    "release": pl.String,
}
SUFFIXES = (".parquet", ".jsonl", ".csv")


def write_lists(service: Service, path: Path, k: int) -> int:
    """Returns the number of readers. The lists obey the rules, and do not explore."""
    if path.suffix.lower() not in SUFFIXES:
        raise NewsloopError(f"--out must end in one of {', '.join(SUFFIXES)}.")
    readers = [name for name in service.state.readers if name and not name.startswith("\0")]
    with replacing(path) as file:
        lists = pl.DataFrame(_rows(service, readers, k), _SCHEMA, orient="row")
        if path.suffix.lower() == ".parquet":
            lists.write_parquet(file)
        elif path.suffix.lower() == ".jsonl":
            lists.write_ndjson(file)
        else:
            file.write(safe_csv(lists))
    return len(readers)


def _rows(service: Service, readers: list[str], k: int) -> Iterator[tuple[object, ...]]:
    for reader in tracked("readers", readers, len(readers)):
        decision = service.preview(Request(user_id=reader, k=k, explore=False))
        for position, item in enumerate(decision.items, 1):
            yield reader, position, item["item_id"], item["score"], decision.release
