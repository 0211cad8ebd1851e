"""Make a new workspace from the packaged params.yaml, dvc.yaml and expectations."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from newsloop.config import update_settings
from newsloop.config.data import DataSettings
from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace

TEMPLATE = Path(__file__).parent / "template"
# Readers' data and keys stay out of git. DVC adds its own ignore files under releases/.
GITIGNORE = "/artifacts/\n/data/\n/dvc_plots/\n/reports/\n/state/\n"
DVC_SETTINGS = "[core]\n    analytics = false\n    check_update = false\n"


def create_workspace(
    folder: Path, data: DataSettings, **sections: Mapping[str, object]
) -> Workspace:
    """Copy the template into an empty `folder`, pointed at `data`, under git and DVC."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NewsloopError(f"{folder} already exists and is not empty. Name a new folder.")
    if not shutil.which("git"):
        raise NewsloopError("git is not installed, and DVC needs it. Install git and try again.")
    shutil.copytree(TEMPLATE, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    update_settings(folder / "params.yaml", data=data.model_dump(), **sections)
    (folder / ".gitignore").write_text(GITIGNORE)
    (folder / ".dvcignore").write_text("/state/\n")

    def run(*command: str) -> None:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    run("git", "init")
    run(sys.executable, "-m", "dvc", "init")
    (folder / ".dvc/config").write_text(DVC_SETTINGS)
    # `dvc exp run` needs a first commit, and the machine may have no git identity.
    identity = ("-c", "user.name=newsloop", "-c", "user.email=newsloop@localhost")
    run("git", "add", "--all")
    run("git", *identity, "commit", "--no-gpg-sign", "--no-verify", "-m", "Start the workspace")
    return Workspace(folder)
