"""Where things are in a workspace."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from pydantic_core import to_json

from newsloop.config import Settings, load_settings
from newsloop.errors import NewsloopError


class Workspace:
    """A folder with settings, a pipeline, and everything made from them."""

    def __init__(self, root: Path | str = ".") -> None:
        self.root = Path(root).resolve()
        self.params = self.root / "params.yaml"
        if not self.params.is_file():
            raise NewsloopError(
                f"{self.root} is not a workspace: it has no params.yaml. Change into one, "
                "or make one with `newsloop init DIR --data PATH` or `newsloop demo`."
            )
        self.expectations = self.root / "expectations"
        # Stage outputs, which DVC may delete at any time.
        self.segments = self.root / "data/log"
        self.ingested = self.root / "data/ingested"
        self.validated = self.root / "data/validated"
        self.artifacts = self.root / "artifacts"
        self.reports = self.root / "reports"
        # Never a stage's output.
        self.releases = self.root / "releases"
        self.state = self.root / "state"

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.params)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write an owner-only file that appears whole, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with replacing(path) as file:
        file.write(to_json(content, indent=2, inf_nan_mode="null") + b"\n")


def file_version(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file is replaced."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
