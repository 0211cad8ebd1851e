"""Register the schedules and triggers of the workspace in this folder, and run what they start."""

from datetime import timedelta
from typing import Any

from prefect import serve
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.events import DeploymentEventTrigger
from prefect.types.entrypoint import EntrypointType

from newsloop.flows.training import retrain
from newsloop.flows.watching import (
    DRIFT,
    NEW_EVENTS,
    minor_update,
    resource,
    watch_data,
    watch_rollouts,
)
from newsloop.workspace import Workspace


def deployments(workspace: Workspace) -> list[Any]:
    root, settings = str(workspace.root), workspace.settings.triggers
    # Runs that pile up while one is going would all do the same work.
    one = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    common: dict[str, Any] = {
        "entrypoint_type": EntrypointType.MODULE_PATH,
        "concurrency_limit": one,
    }

    def retraining(name: str, **when: Any) -> Any:
        parameters = {"root": root, "trigger": name}
        return retrain.to_deployment(name, parameters=parameters, **when, **common)

    def on(event: str) -> list[DeploymentEventTrigger]:
        return [DeploymentEventTrigger(expect={event}, match=resource(root))]

    every = timedelta(hours=settings.every_hours) if settings.every_hours else None
    watching = {"interval": settings.watch_every_seconds, "parameters": {"root": root}, **common}
    minor: dict[str, Any] = watching | {"interval": timedelta(minutes=30)}
    return [
        retraining("manual"),
        retraining("schedule", interval=every),
        retraining("new-events", triggers=on(NEW_EVENTS)),
        retraining("drift", triggers=on(DRIFT)),
        *(flow.to_deployment("schedule", **watching) for flow in (watch_rollouts, watch_data)),
        *(
            [minor_update.to_deployment("schedule", **minor)]
            if workspace.settings.dqn.explore
            else []
        ),
    ]


if __name__ == "__main__":
    serve(*deployments(Workspace()), print_starting_message=False, query_seconds=3)
