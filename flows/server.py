"""The workspace's own Prefect server: on loopback, behind a password."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import httpx

from newsloop.errors import NewsloopError
from newsloop.flows.processes import child
from newsloop.keys import load_keys
from newsloop.workspace import Workspace

USER = "admin"
_START_SECONDS = 180


@contextmanager
def prefect_server(workspace: Workspace, port: int | None = None) -> Iterator[None]:
    """Point this process and its children at a server. Enter it before importing Prefect.

    That is the one in PREFECT_API_URL, or that of a running `newsloop up`, or else a new one.
    """
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    home, login = workspace.state / "prefect", f"{USER}:{load_keys(workspace).prefect}"
    home.mkdir(mode=0o700, exist_ok=True)
    os.environ.update(
        PREFECT_HOME=str(home), PREFECT_API_AUTH_STRING=login, PREFECT_SERVER_API_AUTH_STRING=login
    )
    address = home / "address"
    if port is None and address.exists() and _is_up(address.read_text()):
        os.environ["PREFECT_API_URL"] = address.read_text()
        yield
        return
    lasting, port = port is not None, _free_port(port or 0)
    url = os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
    options = ["--host", "127.0.0.1", "--port", str(port), "--ui" if lasting else "--no-ui"]
    command = [sys.executable, "-m", "prefect", "server", "start", *options]
    with (
        (home / "server.log").open("w") as log,
        child(command, stdout=log, stderr=subprocess.STDOUT) as server,
    ):
        import_module("prefect.flows")  # while the server does the same
        deadline = time.monotonic() + _START_SECONDS
        while not _is_up(url):
            if server.poll() is not None or time.monotonic() > deadline:
                raise NewsloopError(f"The Prefect server did not start. See {log.name}.")
            time.sleep(0.2)
        if lasting:
            address.write_text(url)
        try:
            yield
        finally:
            if lasting:
                address.unlink(missing_ok=True)


def _free_port(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise NewsloopError(f"Prefect cannot use port {port}: {error.strerror}.") from None


def _is_up(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
