"""Prefect over REST, when `newsloop up` or PREFECT_API_URL provides it."""

import os
import subprocess
import sys
from datetime import datetime
from typing import Any

import httpx

from newsloop.errors import UnavailableError
from newsloop.workspace import Workspace


class Scheduler:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, url = workspace, os.environ.get("PREFECT_API_URL", "")
        self.ui_url = os.environ.get("PREFECT_UI_URL") or url.removesuffix("/api")
        user, _, password = os.environ.get("PREFECT_API_AUTH_STRING", "").partition(":")
        login = (user, password) if user else None
        self._client = (
            httpx.Client(base_url=url, auth=login, timeout=3, trust_env=False) if url else None
        )

    def next_run(self) -> datetime | None:
        query = {
            "flows": {"name": {"any_": ["retrain"]}},
            "flow_runs": {"state": {"type": {"any_": ["SCHEDULED"]}}},
            "sort": "EXPECTED_START_TIME_ASC",
            "limit": 1,
        }
        try:
            runs = self._call("POST", "/flow_runs/filter", query) if self._client else []
        except UnavailableError:
            return None
        return datetime.fromisoformat(runs[0]["expected_start_time"]) if runs else None

    def run_now(self) -> None:
        if self._client:
            deployment = self._call("GET", "/deployments/name/retrain/manual")["id"]
            self._call("POST", f"/deployments/{deployment}/create_flow_run", {})
            return
        with (self._workspace.state / "run.log").open("w") as log:
            command = [sys.executable, "-m", "newsloop", "run"]
            subprocess.Popen(
                command, cwd=self._workspace.root, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _call(self, method: str, path: str, body: object = None) -> Any:
        assert self._client
        try:
            return self._client.request(method, path, json=body).raise_for_status().json()
        except httpx.HTTPError:
            raise UnavailableError("Prefect does not answer yet. Try again in a moment.") from None
