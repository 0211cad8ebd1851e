"""The releases of a workspace, and the pointer that says which one is live."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from newsloop.errors import NewsloopError
from newsloop.releases import files
from newsloop.releases.pointer import TRENDING, Pointer
from newsloop.releases.pointer_store import DatabaseStore, FileStore
from newsloop.workspace import Workspace, file_hash


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    id: str
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    newsloop_version: str
    hashes: dict[str, str]
    params: dict[str, Any]
    data: dict[str, Any]
    evaluation: dict[str, Any]
    gate: dict[str, Any]


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.store = (DatabaseStore if workspace.settings.log.database else FileStore)(workspace)

    def pointer(self) -> Pointer:
        try:
            return Pointer.model_validate_json(self.store.read() or "{}")
        except ValidationError:
            raise NewsloopError(
                "The release pointer, live.json, is damaged or from a newer newsloop. Upgrade, or "
                "delete it and run `newsloop promote ID`."
            ) from None

    def ids(self) -> list[str]:
        found = self._workspace.releases.glob(f"[!.]*/{files.MANIFEST}")
        return sorted(path.parent.name for path in found)

    def manifest(self, release: str) -> Manifest:
        path = self._workspace.releases / release / files.MANIFEST
        if not re.fullmatch(r"[\w-]{1,64}", release) or not path.is_file():
            raise NewsloopError(f"There is no release {release[:64]!r}. See `newsloop releases`.")
        try:
            return Manifest.model_validate_json(path.read_bytes())
        except ValidationError:
            raise NewsloopError(
                f"Release {release} is refused: its manifest is damaged, or its format version "
                "is not 1. Restore it with `dvc checkout`, or upgrade newsloop."
            ) from None

    def manifests(self, latest: int = 0) -> list[Manifest]:
        """All, or the `latest`: oldest first, without any that cannot be read."""
        found, folder = [], self._workspace.releases
        for release in sorted(self.ids(), key=lambda name: (folder / name).stat().st_mtime)[
            -latest:
        ]:
            with suppress(NewsloopError):
                found.append(self.manifest(release))
        return sorted(found, key=lambda manifest: manifest.created_at)

    def verified(self, release: str) -> Path:
        """The release's folder, if every file in it is what was judged."""
        manifest, folder = self.manifest(release), self._workspace.releases / release
        for name in sorted({*manifest.hashes, *(path.name for path in files.served(folder))}):
            if not (folder / name).is_file() or file_hash(folder / name) != manifest.hashes.get(
                name
            ):
                raise NewsloopError(
                    f"Release {release} is refused: {name} does not match its hash. Restore it "
                    f"with `dvc checkout --force releases/{release}.dvc`, or promote another."
                )
        return folder

    def usable(self, release: str) -> str:
        """The release, or trending if a server would refuse it."""
        try:
            return self.verified(release).name
        except NewsloopError:
            return TRENDING

    def add(self, release: str, sources: list[Path], **evidence: Any) -> None:
        """Copy files into a new release, which appears whole. An existing one is left as it is."""
        if release in self.ids():
            return
        self._workspace.releases.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._workspace.releases, prefix=".") as scratch:
            draft = Path(scratch, release)
            draft.mkdir()
            hashes = {p.name: file_hash(Path(shutil.copyfile(p, draft / p.name))) for p in sources}
            manifest = Manifest(id=release, hashes=hashes, **evidence)
            (draft / files.MANIFEST).write_text(manifest.model_dump_json(indent=2))
            draft.rename(self._workspace.releases / release)

    def promote(self, release: str, *, by: str, reason: str) -> None:
        with self.editing() as pointer:
            pointer.promote(self.checked(release), by, reason)

    def rollback(self, *, by: str, reason: str) -> str:
        """Go back to what was live before, and return it."""
        with self.editing() as pointer:
            if not pointer.earlier:
                raise NewsloopError("There is nothing to roll back to. See `newsloop releases`.")
            self.checked(pointer.earlier[-1])
            pointer.roll_back(by, reason)
        return pointer.live

    def checked(self, release: str) -> str:
        return release if release == TRENDING else self.verified(release).name

    @contextmanager
    def editing(self) -> Iterator[Pointer]:
        with self.store.locked():
            pointer = self.pointer()
            yield pointer
            self.store.write(pointer.model_dump_json(indent=2).encode())
