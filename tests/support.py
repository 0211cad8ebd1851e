"""Small logs, trained workspaces and real servers for the tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from newsloop.config import update_settings
from newsloop.data.schema import EVENTS, ITEMS, USERS, Tables, from_rows
from newsloop.flows.graph import upstream_stages
from newsloop.rollout.release import act_on_verdict, register_candidates
from newsloop.scaffold import TEMPLATE
from newsloop.stages import run_stage
from newsloop.workspace import Workspace

SITE_KEY, ADMIN_KEY = "site-key-for-tests", "admin-key-for-tests"
KEYS = {"NEWSLOOP_API_KEY": SITE_KEY, "NEWSLOOP_ADMIN_KEY": ADMIN_KEY}
T0 = 1_700_000_000.0
LIGHT = {"ranker": {"epochs": 3}, "examples": {"max_clicks": 2000}, "dqn": {"epochs": 1}}
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def shared(name):
    path = Path(__file__).parents[2] / "shared/data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent; it may not be redistributed")
    return path


def event(seconds, user, item, kind="click", **fields):
    return {"timestamp": T0 + seconds, "event": kind, "user_id": user, "item_id": item, **fields}


def tables(events, items=()):
    ordered = from_rows(events, EVENTS).sort("timestamp", "event", maintain_order=True)
    return Tables(ordered, from_rows(list(items), ITEMS), USERS.to_frame())


def configure(root, **sections):
    """Change settings in the workspace's params.yaml, and open it afresh."""
    update_settings(root / "params.yaml", **sections)
    return Workspace(root)


def blank_workspace(root, **sections):
    """With no git or DVC."""
    shutil.copytree(TEMPLATE, root)
    (root / "dvc.lock").touch()
    return configure(root, **sections)


def run_stages(workspace, first=None, last=None):
    names = list(upstream_stages(workspace))
    for name in names[names.index(first or names[0]) : names.index(last or names[-1]) + 1]:
        run_stage(name, workspace)


def train(workspace, first=None):
    """The flow's work, in this process."""
    run_stages(workspace, first)
    register_candidates(workspace)
    return act_on_verdict(workspace)


def command(root, *arguments, check=True):
    done = subprocess.run(
        list(map(str, arguments)),
        cwd=root,
        env={**os.environ, **KEYS, "PATH": PATH},
        capture_output=True,
        text=True,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@contextmanager
def serving(root, *options, subcommand="serve", **popen):
    """A real server on loopback. Yields its process and a client with the admin key."""
    port = free_port()
    with (
        (root / "server.log").open("w") as log,
        subprocess.Popen(
            ["newsloop", subcommand, "--port", str(port), *map(str, options)],
            cwd=root,
            env={**os.environ, **KEYS, "PATH": PATH},
            **{"stdout": log, "stderr": log, **popen},
        ) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {ADMIN_KEY}"},
            timeout=60,
            trust_env=False,
        ) as client,
    ):

        def is_up():
            assert process.poll() is None, (root / "server.log").read_text()
            try:
                return client.get("/healthz").is_success
            except httpx.TransportError:
                return False

        try:
            wait_until(is_up, 240)
            yield process, client
        finally:
            process.terminate()
