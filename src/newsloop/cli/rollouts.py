"""`newsloop rollout` and `up`."""

import getpass
import signal
import sys
from enum import StrEnum
from typing import Annotated

import typer

from newsloop.cli.lists import Host, Port, Workers
from newsloop.cli.output import JsonFlag, console, notes, print_json
from newsloop.cli.releases import Reason
from newsloop.errors import NewsloopError

rollout = typer.Typer(help="Try a release on some readers.", no_args_is_help=True)
_DEMO_SECONDS_A_DAY = 120


class Mode(StrEnum):
    SHADOW = "shadow"
    CANARY = "canary"
    AB = "ab"
    HOLDBACK = "holdback"


@rollout.command()
def start(
    release: Annotated[str, typer.Argument(metavar="ID", help="A release, or trending.")],
    mode: Mode = Mode.CANARY,
    share: Annotated[float | None, typer.Option(min=0.001, max=0.5, help="Of readers.")] = None,
    reason: Reason = "no reason given",
    as_json: JsonFlag = False,
) -> None:
    """Start a test. Only a canary widens, goes live or rolls back by itself."""
    from newsloop.rollout import experiments
    from newsloop.workspace import Workspace

    test = experiments.start(
        Workspace(), mode.value, release, share, by=getpass.getuser(), reason=reason
    )
    if as_json:
        print_json(test.model_dump())
    else:
        console.print(f"Started the {mode} test of {release} on {test.share:.1%} of readers.")


@rollout.command()
def stop(
    holdback: Annotated[bool, typer.Option("--holdback", help="Stop that instead.")] = False,
    reason: Reason = "no reason given",
    as_json: JsonFlag = False,
) -> None:
    """Stop the shadow, canary or A/B test."""
    from newsloop.rollout import experiments
    from newsloop.workspace import Workspace

    test = experiments.stop(Workspace(), holdback=holdback, by=getpass.getuser(), reason=reason)
    if as_json:
        print_json(test.model_dump())
    else:
        console.print(f"Stopped the {test.mode} test of {test.release}.")


@rollout.command()
def check(as_json: JsonFlag = False) -> None:
    """Measure the running tests, and move a canary on. `up` and `run` do this too."""
    from newsloop.rollout.experiments import check_experiments
    from newsloop.workspace import Workspace

    records = check_experiments(Workspace())
    if as_json:
        print_json({"experiments": [record.model_dump() for record in records]})
    else:
        console.print("\n".join(record.summary for record in records) or "No test is running.")


def up(
    port: Port = 8000,
    host: Host = "127.0.0.1",
    workers: Workers = 1,
    prefect_port: Port = 4200,
    simulate: Annotated[bool, typer.Option("--simulate", help="Send demo readers.")] = False,
) -> None:
    """Serve, and retrain on a schedule and on triggers. Ctrl-C stops everything."""
    from newsloop.flows.operation import operate
    from newsloop.flows.processes import tool
    from newsloop.keys import KEY_FILE
    from newsloop.serving.server import require_free
    from newsloop.workspace import Workspace

    workspace = Workspace()
    _ = workspace.settings
    require_free(host, port)
    if port == prefect_port:
        raise NewsloopError("--port and --prefect-port must differ.")
    address = ("--host", host, "--port", str(port))
    commands = {"API": tool("newsloop", "serve", *address, "--workers", str(workers))}
    if simulate:
        from newsloop.simulator.visitors import require_demo

        require_demo(workspace)
        visits = (f"--url=http://{host}:{port}", "--days=300", f"--pace={_DEMO_SECONDS_A_DAY}")
        commands["simulator"] = tool("newsloop", "simulate", *visits)
    notes.print(
        f"Prefect will be on http://127.0.0.1:{prefect_port}, as admin:PASSWORD; see {KEY_FILE}."
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    operate(workspace, prefect_port, commands)
