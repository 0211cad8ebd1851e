"""Workspaces for the benchmarks, trained in this process."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from newsloop.workspace import Workspace
from tests.support import blank_workspace, run_stages

DATA = Path(__file__).parents[2] / "shared/data"
GLOBO = {"events": str(DATA / "globo"), "format": "globo"}


def require_data() -> None:
    if not DATA.exists():
        raise SystemExit("This benchmark needs the public logs in ../shared/data.")


@contextmanager
def workspace_through(last: str | None, **sections: dict[str, Any]) -> Iterator[Workspace]:
    """A temporary workspace whose stages have run up to `last`; None runs them all."""
    with TemporaryDirectory() as folder:
        workspace = blank_workspace(Path(folder, "workspace"), **sections)
        with redirect_stdout(sys.stderr):
            run_stages(workspace, last=last)
        yield workspace
