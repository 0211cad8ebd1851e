"""The snapshots that a server starts from: the pipeline's history, and its own checkpoint."""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from filelock import FileLock

from newsloop.data.schema import Tables
from newsloop.data.sources import digest
from newsloop.eventlog.journal import Entry, Journal, Kind
from newsloop.eventlog.segments import posted_items, sealed_position
from newsloop.features import bookmarks, snapshot
from newsloop.features.forgetting import erase_reader
from newsloop.features.replay import Replay
from newsloop.features.snapshot import DEFINITION_HASH, UNREADABLE, Origin
from newsloop.features.state import FeatureState
from newsloop.workspace import Workspace, file_hash, replacing


class Snapshots:
    def __init__(self, workspace: Workspace, source: Path | None = None) -> None:
        self._workspace = workspace
        self._folder = workspace.state / "snapshots"
        self._folder.mkdir(parents=True, exist_ok=True)
        # DVC deletes a stage's output before it reruns, so the server reads a copy.
        self._built = (source or workspace.artifacts / "warm") / f"history-{DEFINITION_HASH}.npz"
        self.history = self._folder / self._built.name
        self.checkpoint = self._folder / f"checkpoint-{DEFINITION_HASH}.npz"
        self._lock = FileLock(self._folder / ".lock")

    def build(self, replay: Replay) -> FeatureState:
        """Fold the validated tables, which hold the journal as far as it is sealed."""
        workspace = self._workspace
        position, limits = sealed_position(workspace), workspace.settings.memory
        tables = map(file_hash, sorted(workspace.validated.glob("*.parquet")))
        origin = Origin(history=digest(repr(limits), str(position), *tables), position=position)
        state = replay.finish(posted_items(workspace))
        snapshot.save(self._built, state, origin)
        return state

    def adopt(self) -> None:
        """Hand the newest history to the servers, building one if an upgrade left none."""
        with self._lock:
            built, adopted = _origin(self._built), _origin(self.history)
            if not built and not adopted and (self._workspace.validated / "users.parquet").exists():
                self.build(Replay(Tables.of(self._workspace), self._workspace.settings.memory))
                built = _origin(self._built)
            if not built or built == adopted:
                return
            with closing(Journal(self._workspace)) as journal:
                erasures = journal.all_of(Kind.ERASURE)
            if any(entry.position > built.position for entry in erasures):  # during the run
                bookmarks.keep_only(self._workspace)
            _erase_from(self._built, erasures)
            with self._built.open("rb") as source, replacing(self.history) as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
            for path in set(self._folder.glob("*.npz")) - {self.history}:
                path.unlink()

    def load(self) -> tuple[FeatureState, Origin]:
        """The checkpoint if it continues the current history, or else that history."""
        history, checkpoint = _origin(self.history), _origin(self.checkpoint)
        if checkpoint and checkpoint.history == (history or Origin()).history:
            with suppress(*UNREADABLE):
                return snapshot.read(self.checkpoint)
        return snapshot.read(self.history) if history else (FeatureState(), Origin())

    def save_checkpoint(self, frozen: snapshot.Frozen, origin: Origin, journal: Journal) -> None:
        with self._lock:
            # A copy from before an erasure would bring the reader back to the disk.
            if all(entry.position <= origin.position for entry in journal.all_of(Kind.ERASURE)):
                snapshot.write(self.checkpoint, frozen)

    def erase(self, journal: Journal) -> None:
        with self._lock:
            bookmarks.keep_only(self._workspace)
            copies = (self._workspace.artifacts / "warm", self._workspace.releases / "history")
            built = (path for folder in copies for path in folder.glob("*.npz"))
            for path in {*self._folder.glob("*.npz"), *built} - {self.history}:
                path.unlink(missing_ok=True)
            _erase_from(self.history, journal.all_of(Kind.ERASURE))


def _origin(path: Path) -> Origin | None:
    with suppress(*UNREADABLE):
        return snapshot.read_origin(path)
    return None


def _erase_from(path: Path, erasures: Sequence[Entry]) -> None:
    origin = _origin(path)
    if origin and (later := [entry for entry in erasures if entry.position > origin.position]):
        state, _ = snapshot.read(path)
        known = len(state.readers)
        for entry in later:
            erase_reader(state, **entry.body)
        if len(state.readers) < known:
            snapshot.save(path, state, origin)
