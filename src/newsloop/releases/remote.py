"""Track releases with DVC, and carry them and the warm state to other hosts through its remote."""

import shutil
import subprocess
import sys

from filelock import FileLock

from newsloop.errors import NewsloopError
from newsloop.eventlog.shared_files import SharedFiles
from newsloop.features.history import Snapshots
from newsloop.releases.pointer import TRENDING
from newsloop.releases.registry import Registry
from newsloop.workspace import Workspace

HISTORY = "history"


def publish(workspace: Workspace) -> None:
    """Call before a pointer moves, so that every host can fetch what it names."""
    new = [r for r in Registry(workspace).ids() if not (workspace.releases / f"{r}.dvc").exists()]
    if new:
        _dvc(workspace, "add", *(f"releases/{release}" for release in new))
    configs = (workspace.root / ".dvc").glob("config*")
    if not any(
        line.split()[:1] == ["remote"] for path in configs for line in path.read_text().splitlines()
    ):
        return
    snapshots, folder = Snapshots(workspace), workspace.releases / HISTORY
    snapshots.adopt()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copyfile(snapshots.history, folder / snapshots.history.name)
    _dvc(workspace, "add", f"releases/{HISTORY}")
    _dvc(workspace, "push")
    if workspace.settings.log.database:
        shared = SharedFiles(workspace)
        for path in workspace.releases.glob("*.dvc"):
            if shared.read(path.name) != path.read_bytes():
                shared.write(path.name, path.read_bytes())


def pull(workspace: Workspace, shared: SharedFiles, registry: Registry) -> list[str]:
    """Fetch what the pointer names and this host lacks, and return the names."""
    pointer = registry.pointer()
    tests = (test.release for test in (pointer.trial, pointer.holdback) if test)
    names = sorted({HISTORY, pointer.live, *pointer.earlier[-1:], *tests} - {TRENDING})
    with FileLock(workspace.state / "pull.lock"):
        listed = {workspace.releases / f"{name}.dvc": shared.read(f"{name}.dvc") for name in names}
        stale = {
            p: new
            for p, new in listed.items()
            if new and not (p.exists() and p.read_bytes() == new)
        }
        if not stale:
            return []
        workspace.releases.mkdir(exist_ok=True)
        try:
            for path, content in stale.items():
                path.write_bytes(content)
            _dvc(workspace, "pull", "--force", *(f"releases/{path.name}" for path in stale))
        except BaseException:
            for path in stale:
                path.unlink(missing_ok=True)
            raise
        Snapshots(workspace, workspace.releases / HISTORY).adopt()
        shutil.rmtree(workspace.releases / HISTORY, ignore_errors=True)
    return [path.stem for path in stale]


def _dvc(workspace: Workspace, *arguments: str) -> None:
    command = [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, check=False)
    if done.returncode:
        raise NewsloopError(f"`dvc {arguments[0]}` failed. {done.stderr.strip()}")
