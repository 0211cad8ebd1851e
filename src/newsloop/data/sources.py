"""Where a workspace's tables come from, and whether they have changed."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from newsloop.config.data import DataSettings
from newsloop.errors import NewsloopError

TABLES = ("events", "items", "users")
PARQUET_TYPES = (".parquet", ".pq")
JSON_TYPES = (".jsonl", ".ndjson", ".json")
TABLE_TYPES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", *JSON_TYPES, *PARQUET_TYPES)


def file_type(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_query(source: str) -> bool:
    return bool(re.match(r"\s*(select|with)\s", source, re.IGNORECASE)) and not (
        file_type(Path(source)) in TABLE_TYPES and " from " not in source.lower()
    )


def locate(source: str, root: Path) -> Path:
    path = root / Path(source).expanduser()
    if not path.exists():
        raise NewsloopError(f"{path} does not exist. Check the path (`data` in params.yaml).")
    return path


def files_under(path: Path) -> list[Path]:
    """The file itself, or a folder's files in name order, without hidden ones or workspaces."""

    def fail(error: OSError) -> None:
        raise NewsloopError(f"{error.filename} cannot be listed: {error.strerror}.")

    if not path.is_dir():
        return [path]
    files = []
    for folder, folders, names in os.walk(path, onerror=fail, followlinks=True):
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "_")) and not Path(folder, name, "dvc.yaml").exists()
        ]
        files += [Path(folder, name) for name in names if not name.startswith((".", "_", "~$"))]
    return sorted(file for file in files if file.exists())


def stamp(files: Iterable[Path]) -> str:
    """Changes when any of the files is written, without reading them."""
    states = [(file, file.stat()) for file in files]
    return repr([(str(f), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in states])


def digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def source_fingerprint(settings: DataSettings, root: Path) -> str:
    """Changes whenever the input files or the queries' results may have changed."""
    parts = []
    for source in filter(None, (settings.events, settings.items, settings.users)):
        if is_query(source):
            from newsloop.data.database import query_fingerprint

            parts.append(query_fingerprint(settings.database, source, root))
        else:
            parts.append(stamp(files_under(locate(source, root))))
    return digest(*parts)
