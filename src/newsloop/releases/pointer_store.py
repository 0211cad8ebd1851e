"""Where the pointer is kept: in a file, or in the database that several hosts share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from newsloop.errors import UnavailableError
from newsloop.workspace import Workspace, file_version, replacing

_POLL_SECONDS = 0.5


class FileStore:
    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.state / "live.json"

    def version(self) -> object:
        """Changes when the pointer does, and is cheap enough to ask for at every request."""
        return file_version(self._path)

    def read(self) -> bytes | None:
        return self._path.read_bytes() if self._path.exists() else None

    def write(self, content: bytes) -> None:
        with replacing(self._path) as file:
            file.write(content)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(self._path.with_suffix(".lock")):
            yield


class DatabaseStore(FileStore):
    """Until the database has a pointer, the workspace's own file stands in."""

    def __init__(self, workspace: Workspace) -> None:
        from newsloop.eventlog.shared_files import SharedFiles

        super().__init__(workspace)
        self._files, self._polled, self._last = SharedFiles(workspace), 0.0, object()

    def version(self) -> object:
        if time.monotonic() - self._polled > _POLL_SECONDS:
            with suppress(UnavailableError):
                self._last = self.read()
            self._polled = time.monotonic()
        return self._last

    def read(self) -> bytes | None:
        return self._files.read(self._path.name) or super().read()

    def write(self, content: bytes) -> None:
        self._files.write(self._path.name, content)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._files.locked():
            yield
