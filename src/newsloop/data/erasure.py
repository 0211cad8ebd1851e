"""Keep erased readers out of every table. Only a hash of each erased id is kept."""

import hashlib
import shutil
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from newsloop.workspace import Workspace, replacing

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def reader_digest(user_id: str) -> str:
    return hashlib.blake2b(user_id.encode(), digest_size=16, person=b"newsloop-erase-1").hexdigest()


def erased_digests(workspace: Workspace) -> set[str]:
    return {path.name for path in (workspace.state / "erased").glob("*")}


def remember_erased(workspace: Workspace, digests: Iterable[str]) -> None:
    """An empty file for each reader, so that writers need no lock."""
    folder = workspace.state / "erased"
    folder.mkdir(parents=True, exist_ok=True)
    for digest in digests:
        (folder / digest).touch()


def without_erased(frame: Frame, workspace: Workspace) -> Frame:
    erased = _erased_in(frame.lazy(), erased_digests(workspace))
    return frame.filter(_is_kept(erased)) if erased else frame


def erase_from_files(workspace: Workspace, digests: set[str]) -> None:
    """Rewrite each table that mentions these readers, and drop reports that may quote them."""
    for folder in (workspace.root / "data", workspace.reports, workspace.state / "ingest-cache"):
        for path in folder.rglob("*.parquet"):
            table = pl.scan_parquet(path, glob=False)
            has_readers = table.collect_schema().get("user_id") == pl.String
            if has_readers and (erased := _erased_in(table, digests)):
                with replacing(path) as file:
                    table.filter(_is_kept(erased)).sink_parquet(file)
    shutil.rmtree(workspace.reports / "data_docs", ignore_errors=True)


def _erased_in(frame: pl.LazyFrame, digests: set[str]) -> list[str]:
    if not digests:
        return []
    readers = frame.select(pl.col("user_id").drop_nulls().unique()).collect().to_series()
    return [reader for reader in readers if reader_digest(reader) in digests]


def _is_kept(erased: list[str]) -> pl.Expr:
    return ~pl.col("user_id").is_in(erased).fill_null(False)
