import os
import shutil

import pytest
from fastapi.testclient import TestClient
from filelock import FileLock
from hypothesis import settings

from newsloop.releases.registry import Registry
from newsloop.serving.app import create_app
from newsloop.serving.service import Service
from newsloop.workspace import Workspace
from tests import support

# The models are tiny, and threads that spin would starve the other test process.
for pool in ("TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OMP_NUM", "OPENBLAS_NUM"):
    os.environ[f"{pool}_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    """Shared between the processes of one run."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained-once"
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            support.train(support.blank_workspace(root, **support.LIGHT))
    assert Registry(Workspace(root)).pointer().live != "trending"
    return Workspace(root)


@pytest.fixture
def trained(trained_once, tmp_path):
    """The simulated publisher with a live release. The test may change it."""
    return Workspace(shutil.copytree(trained_once.root, tmp_path / "trained"))


@pytest.fixture
def blank(tmp_path):
    return support.blank_workspace(tmp_path / "blank")


@pytest.fixture
def connect(monkeypatch):
    """Start the application in this process, and return a client with the admin key."""
    for name, key in support.KEYS.items():
        monkeypatch.setenv(name, key)
    clients = []

    def start(workspace, factory=create_app):
        service = Service(workspace)
        headers = {"Authorization": f"Bearer {support.ADMIN_KEY}"}
        clients.append(TestClient(factory(service), headers=headers).__enter__())
        clients[-1].service = service
        return clients[-1]

    yield start
    for client in clients:
        client.__exit__(None, None, None)


@pytest.fixture
def client(connect, trained):
    return connect(trained)
