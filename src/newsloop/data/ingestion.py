"""Bring every source into typed Parquet, one piece at a time.

The folder has events/NNNNNN.parquet with only the columns that each piece had, events.json with
the pieces' names, and items.parquet and users.parquet. No row is judged or merged yet.
"""

import json
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from newsloop.data.erasure import without_erased
from newsloop.data.inputs import Piece, find_pieces
from newsloop.data.reading import SCHEMAS, Reading
from newsloop.data.rows import FILE, NOTES, numbered, with_all
from newsloop.data.schema import row_count
from newsloop.data.sources import digest
from newsloop.workspace import Workspace, file_hash, replacing


@dataclass(frozen=True)
class IngestReport:
    events: int
    pieces: int
    reused: int
    notes: list[str]


def ingest(workspace: Workspace) -> IngestReport:
    reading = Reading(workspace.settings.data)
    pieces = {table: _pieces(table, reading, workspace) for table in SCHEMAS}
    shutil.rmtree(workspace.ingested, ignore_errors=True)
    (workspace.ingested / "events").mkdir(parents=True)

    cache = _Cache(workspace)
    names = [piece.name for piece in pieces["events"]]
    parts = [_part_path(workspace.ingested, number) for number in range(len(names))]
    for piece, part in zip(pieces["events"], parts, strict=True):
        cache.write(piece, part)
    cache.drop_unused()
    (workspace.ingested / "events.json").write_text(json.dumps(names, indent=2))

    for table in ("items", "users"):
        frames = [
            piece.read().with_columns(pl.lit(piece.name).alias(FILE)) for piece in pieces[table]
        ]
        rows = with_all(pl.concat([SCHEMAS[table].to_frame(), *frames], how="diagonal"), NOTES)
        _erased(rows, workspace).write_parquet(workspace.ingested / f"{table}.parquet")
    events = sum(row_count(pl.scan_parquet(part, glob=False)) for part in parts)
    return IngestReport(events, len(names), cache.reused, reading.notes)


def event_parts(ingested: Path) -> list[tuple[str, Path]]:
    """Each piece's name and file, in the order they were read."""
    names = json.loads((ingested / "events.json").read_text())
    return [(name, _part_path(ingested, number)) for number, name in enumerate(names)]


def _part_path(ingested: Path, number: int) -> Path:
    return ingested / f"events/{number:06}.parquet"


def _pieces(table: str, reading: Reading, workspace: Workspace) -> list[Piece]:
    """The publisher's own table, or else the simulated one, and then the server's log."""
    imported = find_pieces(table, reading, workspace.root)
    in_schema = sorted(workspace.segments.glob(f"{table}-*.parquet"))
    simulated = []
    if reading.settings.events is None and not imported:
        simulated = [workspace.root / f"data/simulated/{table}.parquet"]

    def piece(file: Path) -> Piece:
        return Piece(str(file.relative_to(workspace.root)), partial(_read_in_schema, file))

    return [*map(piece, simulated), *imported, *map(piece, in_schema)]


def _read_in_schema(file: Path) -> pl.DataFrame:
    rows = pl.read_parquet(file, glob=False)
    if "user_id" in rows:
        rows = rows.with_columns(pl.col("user_id").replace("", None))
    return numbered(rows)


def _erased(rows: pl.DataFrame, workspace: Workspace) -> pl.DataFrame:
    return without_erased(rows, workspace) if "user_id" in rows else rows


class _Cache:
    """Typed copies of the files read before, so that a new day costs one file."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.state / "ingest-cache"
        code = map(file_hash, sorted(Path(__file__).parent.rglob("*.py")))
        self._recipe = digest(workspace.settings.data.model_dump_json(), pl.__version__, *code)
        self._used: set[Path] = set()
        self.reused = 0

    def write(self, piece: Piece, target: Path) -> None:
        entry = self._folder / f"{digest(self._recipe, piece.version or '')}.parquet"
        self._used.add(entry)
        if piece.version and self._is_usable(entry):
            shutil.copyfile(entry, target)
            self.reused += 1
            return
        _erased(piece.read(), self._workspace).write_parquet(target, compression="lz4")
        if piece.version:
            with target.open("rb") as part, replacing(entry) as copy:
                shutil.copyfileobj(part, copy)

    def _is_usable(self, entry: Path) -> bool:
        try:
            rows = pl.scan_parquet(entry, glob=False)
            if "user_id" not in rows.collect_schema():
                return True
            return row_count(without_erased(rows, self._workspace)) == row_count(rows)
        except (OSError, pl.exceptions.PolarsError):
            return False

    def drop_unused(self) -> None:
        for entry in set(self._folder.glob("*")) - self._used:
            entry.unlink()
