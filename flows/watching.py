"""Short flows that watch rollouts and live data, and raise the events that start retraining."""

from prefect import flow, get_run_logger
from prefect.events import emit_event

from newsloop.releases.remote import publish
from newsloop.rollout import minor_updates, monitors
from newsloop.rollout.experiments import check_experiments
from newsloop.rollout.runs import is_running
from newsloop.workspace import Workspace

NEW_EVENTS, DRIFT = "newsloop.new-events", "newsloop.drift"


def resource(root: str) -> dict[str, str]:
    return {"prefect.resource.id": f"newsloop.workspace.{root}"}


@flow
def watch_rollouts(root: str) -> None:
    """Measure experiments, and widen, promote or roll back a canary."""
    for record in check_experiments(Workspace(root)):
        get_run_logger().info("%s", record.summary)


@flow
def watch_data(root: str) -> None:
    """Watch data age, click rate and topic mix, and count new events."""
    workspace = Workspace(root)
    watch, enough = monitors.watch_data(workspace), workspace.settings.triggers.new_events
    for gauge in watch.gauges:
        get_run_logger().info("%s", gauge)
    if watch.new_drift:
        emit_event(DRIFT, resource(root))
    elif enough and watch.new_events >= enough and not is_running(workspace):
        emit_event(NEW_EVENTS, resource(root))


@flow
def minor_update(root: str) -> None:
    """Move an exploring DQN towards its perturbed copy, if readers preferred that."""
    workspace = Workspace(root)
    if not is_running(workspace):
        get_run_logger().info("%s", minor_updates.minor_update(workspace))
        publish(workspace)
