import json
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from newsloop.cli import app


@pytest.fixture
def public_data():
    def find(name):
        path = Path(__file__).parents[3] / "shared" / "data" / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is absent; it may not be redistributed")
        return path

    return find


@pytest.fixture
def analyse(tmp_path):
    """Run a command on a file, CSV text or a dict of columns. NewsloopError propagates."""

    def run(command, table, *options, as_json=True):
        path = table if isinstance(table, Path) else tmp_path / "table.csv"
        if isinstance(table, str):
            path.write_text(table)
        elif isinstance(table, dict):
            pl.DataFrame(table).write_csv(path)
        arguments = [command, str(path), *options, *(["--json"] if as_json else [])]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if as_json else result.stdout

    return run
