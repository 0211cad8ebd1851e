import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest
from typer.testing import CliRunner

from newsloop import scaffold
from newsloop.cli import app
from newsloop.data.ingestion import ingest
from newsloop.data.validation import validate
from newsloop.workspace import Workspace


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a frame under the test's folder, and return the path."""

    def to_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file


@pytest.fixture
def workspace_for(tmp_path):
    """A workspace with these settings and no git or DVC. Calling again keeps its state."""

    def make(events, *, sections=None, **data):
        root = tmp_path / "workspace"
        if not root.exists():
            shutil.copytree(scaffold.TEMPLATE, root)
        settings = {"data": {"events": events, **data}, **(sections or {})}
        (root / "params.yaml").write_text(json.dumps(settings, default=str))
        return Workspace(root)

    return make


@pytest.fixture
def load(workspace_for):
    """Ingest and validate. Returns the counts and the workspace."""

    def run(events, **settings):
        workspace = workspace_for(events, **settings)
        ingest(workspace)
        return validate(workspace), workspace

    return run


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Run `newsloop init` into tmp_path/workspace. NewsloopError propagates."""

    def skip_command(command, cwd, **options):
        (cwd / ".dvc").mkdir(exist_ok=True)

    # Starting git and DVC takes seconds. tests/pipeline/test_guide.py does it for real.
    monkeypatch.setattr(scaffold, "subprocess", SimpleNamespace(run=skip_command))

    def run(data, *options, as_json=True):
        arguments = ["init", tmp_path / "workspace", "--data", data, *options]
        arguments += ["--json"] if as_json else []
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if as_json else result.stdout

    return run
