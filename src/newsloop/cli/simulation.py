"""`newsloop simulate`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsloop.cli.output import JsonFlag, console, print_json, print_table

if TYPE_CHECKING:
    from newsloop.workspace import Workspace


def simulate(
    policies: Annotated[
        list[str] | None,
        typer.Argument(help="trending, release ids or policy names; the first is the baseline."),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=365)] = 3,
    seeds: Annotated[int, typer.Option(min=1, max=1000)] = 4,
    fit: Annotated[bool, typer.Option("--fit", help="Fit the simulator to this log.")] = False,
    url: Annotated[str | None, typer.Option(help="Send readers to this running server.")] = None,
    pace: Annotated[float, typer.Option(min=0, help="With --url: least seconds a day.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Compare policies on simulated readers. By default: trending and the last run's candidates."""
    from newsloop.workspace import Workspace

    workspace = Workspace()
    if fit:
        _fit(workspace, as_json=as_json)
    elif url:
        _drive(workspace, url, days, pace, as_json=as_json)
    else:
        _compare(workspace, policies, days, seeds, as_json=as_json)


def _compare(
    workspace: "Workspace", names: list[str] | None, days: int, seeds: int, *, as_json: bool
) -> None:
    from newsloop.evaluation.simulated import Simulated, compare_policies
    from newsloop.releases.models import Release
    from newsloop.releases.pointer import TRENDING
    from newsloop.releases.registry import Registry
    from newsloop.simulator.outcomes import MEASURES

    known: dict[str, Path | None] = {TRENDING: None}
    known |= {folder.name: folder for folder in sorted(workspace.artifacts.glob("candidates/*"))}
    policies = {
        n: known[n] if n in known else Registry(workspace).verified(n) for n in names or known
    }
    releases = {name: Release(folder) if folder else None for name, folder in policies.items()}
    results = compare_policies(workspace.settings, releases, days, seeds, os.cpu_count() or 1)
    if as_json:
        dumped = {p: {m: s.model_dump() for m, s in row.items()} for p, row in results.items()}
        print_json({"simulated": True, "days": days, "seeds": seeds, "policies": dumped})
        return

    def cell(result: Simulated) -> str:
        lift = result.lift
        margin = "" if lift.high is None else f" ±{lift.high - lift.value:.1%}"
        return f"{result.mean:.4g}" + (f" ({lift.value:+.1%}{margin})" if lift.value else "")

    console.print(f"Simulated: {days} days, {seeds} paired seeds, lifts with 95% intervals.")
    print_table(
        ("", *results), [(m, *(cell(row[m]) for row in results.values())) for m in MEASURES]
    )


def _drive(workspace: "Workspace", url: str, days: int, pace: float, *, as_json: bool) -> None:
    from newsloop.progress import tracked
    from newsloop.simulator.outcomes import measure
    from newsloop.simulator.visitors import next_days, paced, server_site
    from newsloop.simulator.world import TICKS_A_DAY

    with redirect_stdout(sys.stderr), server_site(workspace, url) as site:
        world, ticks = next_days(workspace, days), days * TICKS_A_DAY
        site.wait_until_up()
        steps = paced(world.run(site, ticks), pace)
        outcomes = measure(world, steps if pace else tracked("simulated ten minutes", steps, ticks))
    if as_json:
        print_json({"simulated": True, "days": days, **outcomes})
    else:
        print_table(("simulated", f"in {days} days"), outcomes.items())


def _fit(workspace: "Workspace", *, as_json: bool) -> None:
    from newsloop.config import update_settings
    from newsloop.data.schema import Tables
    from newsloop.simulator.fitting import fit_simulator
    from newsloop.workspace import write_json

    with redirect_stdout(sys.stderr):
        fit = fit_simulator(Tables.of(workspace), workspace.settings.simulator)
    update_settings(workspace.params, simulator=fit.settings.model_dump())
    write_json(workspace.reports / "simulator_fit.json", fit)
    if as_json:
        print_json(fit.model_dump())
        return
    sides = (fit.fitted_days, fit.held_out_days, fit.simulated)
    rows = [(name, *(side[name] for side in sides)) for name in fit.simulated]
    print_table(("trait", "fitted days", "held-out days", "simulated"), rows)
    console.print("The fitted settings are under `simulator` in params.yaml.")
