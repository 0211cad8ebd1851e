"""A record of each flow run, which can be read while no Prefect server is up."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Literal, Self

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from newsloop.rollout.notices import notify
from newsloop.rollout.release import Outcome
from newsloop.workspace import Workspace, write_json


class StageRecord(BaseModel):
    name: str
    ran: bool  # or else it was up to date
    seconds: float


class RunRecord(BaseModel):
    format_version: Literal[1] = 1
    id: str  # Prefect's
    trigger: str
    started_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    ended_at: datetime | None = None
    stages: list[StageRecord] = []
    outcome: Outcome | None = None
    error: str | None = None

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.state / f"runs/{self.started_at:%Y%m%dT%H%M%S%f}.json", self)

    @contextmanager
    def kept(self, workspace: Workspace) -> Iterator[Self]:
        self.save(workspace)
        try:
            yield self
        except BaseException as error:
            self.error = str(error) or "The run was stopped."
            notify("failure", f"The run failed. {self.error.splitlines()[0]}")
            raise
        finally:
            self.ended_at = datetime.now(UTC)
            self.save(workspace)


def recent_runs(workspace: Workspace, count: int) -> list[RunRecord]:
    """Newest first."""
    paths = sorted((workspace.state / "runs").glob("*.json"), reverse=True)[:count]
    return [RunRecord.model_validate_json(path.read_bytes()) for path in paths]


def run_lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.state / "run.lock")


def is_running(workspace: Workspace) -> bool:
    try:
        with run_lock(workspace).acquire(blocking=False):
            return False
    except Timeout:
        return True
