"""`newsloop status`, `releases`, `promote` and `rollback`."""

import getpass
import json
from typing import Annotated

import typer

from newsloop.cli.output import JsonFlag, console, print_json, print_table

Reason = Annotated[str, typer.Option(help="Recorded beside the change.")]


def status(as_json: JsonFlag = False) -> None:
    """Show the live release, what was ingested and how the last run went."""
    from newsloop.releases.registry import Registry
    from newsloop.workspace import Workspace

    workspace = Workspace()
    counts_file = workspace.reports / "validation.json"
    counts = json.loads(counts_file.read_bytes()) if counts_file.exists() else {}
    runs = sorted((workspace.state / "runs").glob("*.json"))
    run = json.loads(runs[-1].read_bytes()) if runs else None
    pointer = Registry(workspace).pointer()
    report = {
        "release": pointer.live,
        **pointer.model_dump(include={"trial", "holdback"}),
        **{name: counts.get(name, 0) for name in ("events", "users", "items", "set_aside")},
        "last_run": run,
    }
    if as_json:
        print_json(report)
        return
    console.print(f"Live: {pointer.live}")
    for test in filter(None, (pointer.trial, pointer.holdback)):
        console.print(f"On {test.share:.0%} of readers ({test.mode}): {test.release}")
    console.print(
        "Ingested: {events:,} events, {users:,} readers, {items:,} articles; "
        "{set_aside:,} rows set aside".format(**report)
    )
    if not run:
        console.print("No run yet. Start one with `newsloop run`.")
        return
    outcome = (
        run["outcome"] and f"{run['outcome']['judgement']['reason']} {run['outcome']['action']}"
    )
    console.print(
        f"Last run, {run['started_at'][:16]} UTC: {outcome or run['error'] or 'unfinished'}"
    )


def releases(as_json: JsonFlag = False) -> None:
    """List the releases with their verdicts, oldest first."""
    from newsloop.releases.registry import Registry
    from newsloop.workspace import Workspace

    registry = Registry(Workspace())
    pointer = registry.pointer()
    rows = [
        {
            "id": manifest.id,
            "live": manifest.id == pointer.live,
            "created_at": manifest.created_at,
            **{key: manifest.gate[key] for key in ("policy", "verdict", "reason")},
        }
        for manifest in registry.manifests()
    ]
    if as_json:
        print_json({"live": pointer.live, "releases": rows, "moves": pointer.model_dump()["moves"]})
    elif rows:
        print_table(
            ("release", "", "made (UTC)", "policy", "verdict"),
            [
                (r["id"], "live" * r["live"], f"{r['created_at']:%F %R}", r["policy"], r["verdict"])
                for r in rows
            ],
        )
    else:
        console.print("There is no release yet, so trending answers. Make one with `newsloop run`.")


def promote(
    release: Annotated[str, typer.Argument(metavar="ID")],
    reason: Reason = "no reason given",
    as_json: JsonFlag = False,
) -> None:
    """Make a release live, whatever its verdict. Running servers follow at once."""
    from newsloop.releases.registry import Registry
    from newsloop.workspace import Workspace

    Registry(Workspace()).promote(release, by=getpass.getuser(), reason=reason)
    _print_live(release, as_json=as_json)


def rollback(reason: Reason = "no reason given", as_json: JsonFlag = False) -> None:
    """Go back to the release that was live before."""
    from newsloop.releases.registry import Registry
    from newsloop.workspace import Workspace

    _print_live(
        Registry(Workspace()).rollback(by=getpass.getuser(), reason=reason), as_json=as_json
    )


def _print_live(release: str, *, as_json: bool) -> None:
    if as_json:
        print_json({"release": release})
    else:
        console.print(f"Live: {release}")
