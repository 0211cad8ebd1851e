"""Keep the API, the Prefect server and the runner of deployments up together."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from newsloop.errors import NewsloopError
from newsloop.flows.processes import child, tool
from newsloop.flows.server import prefect_server
from newsloop.workspace import Workspace

_RUNNER_LOG = "state/runner.log"


def operate(workspace: Workspace, prefect_port: int, others: Mapping[str, Sequence[str]]) -> None:
    """Returns only by an exception, after stopping everything. `others` are commands by name."""
    with ExitStack() as stack:
        stack.enter_context(prefect_server(workspace, prefect_port))
        log = stack.enter_context((workspace.root / _RUNNER_LOG).open("w"))
        runner = child(tool("newsloop.flows.deployments"), stdout=log, stderr=subprocess.STDOUT)
        running = {f"flow runner (see {_RUNNER_LOG})": stack.enter_context(runner)}
        running |= {name: stack.enter_context(child(command)) for name, command in others.items()}
        while True:
            time.sleep(0.5)
            for name, process in running.items():
                if process.poll() is not None:
                    raise NewsloopError(f"The {name} stopped, so everything else was stopped.")
