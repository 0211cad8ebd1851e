"""One module for each stage of dvc.yaml, each with a `run(workspace)`."""

import importlib
import pkgutil
from pathlib import Path

from newsloop.errors import NewsloopError
from newsloop.workspace import Workspace

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def run_stage(name: str, workspace: Workspace) -> None:
    if name not in NAMES:
        raise NewsloopError(f"There is no stage {name!r}. The stages are {', '.join(NAMES)}.")
    importlib.import_module(f"{__name__}.{name}").run(workspace)


def made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
