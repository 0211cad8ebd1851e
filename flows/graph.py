"""The stages of dvc.yaml and their order, and running one of them."""

import re
import subprocess
from collections.abc import Callable
from graphlib import TopologicalSorter
from pathlib import PurePosixPath
from typing import Any

from ruamel.yaml import YAML

from newsloop.errors import TRY_AGAIN, NewsloopError, UnavailableError
from newsloop.flows.processes import child, tool
from newsloop.workspace import Workspace

_DVC_CHATTER = re.compile(
    r"$|> |Running stage|Stage '|(Updating|Generating) lock|To (track|enable)|\t|Use `dvc push`"
    r"|Data and pipelines|WARNING: '.*' is empty|ERROR: failed to reproduce .* exited with"
)


def upstream_stages(workspace: Workspace) -> dict[str, set[str]]:
    """For each stage, in an order that can be run, the stages whose outputs it reads."""
    stages = YAML(typ="safe").load(workspace.root / "dvc.yaml")["stages"]
    makers = {
        path: name for name, stage in stages.items() for path in _paths(stage, "outs", "metrics")
    }
    upstream = {
        name: {
            maker
            for read in _paths(stage, "deps", "params")
            for path, maker in makers.items()
            if read.is_relative_to(path) or path.is_relative_to(read)
        }
        for name, stage in stages.items()
    }
    return {name: upstream[name] for name in TopologicalSorter(upstream).static_order()}


def _paths(stage: dict[str, Any], *keys: str) -> list[PurePosixPath]:
    # Under `params`, plain text is a key of params.yaml and not a path.
    entries = (
        e for key in keys for e in stage.get(key, ()) if key != "params" or isinstance(e, dict)
    )
    return [PurePosixPath(p) for e in entries for p in ([e] if isinstance(e, str) else e)]


def reproduce(workspace: Workspace, stage: str, show: Callable[[str], None]) -> bool:
    """Run one stage through DVC. False if its outputs were up to date."""
    command = tool("dvc", "--wait-for-lock", "repro", "--single-item", stage)
    lines: list[str] = []
    error: list[str] = []
    with child(
        command, cwd=workspace.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as dvc:
        for line in map(str.rstrip, dvc.stdout or ()):
            lines.append(line)
            if _DVC_CHATTER.match(line):
                continue
            if error or line.startswith(("Error: ", "ERROR: ", "Traceback")):
                error.append(line)
            else:
                show(line)
        if dvc.wait() == 0:
            return any(line.startswith("Running stage") for line in lines)
    message = "\n".join(error or lines[-3:]).removeprefix("Error: ")
    # Bad data fails the same way twice. A stage that was killed or kept waiting may not.
    is_final = error and not any(line.endswith(f"exited with {TRY_AGAIN}") for line in lines)
    raise (NewsloopError if is_final else UnavailableError)(f"The {stage} stage failed. {message}")
