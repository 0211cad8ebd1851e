"""The `newsloop` command. Commands import what they need late, so that help is instant."""

import sys

import typer

from newsloop.cli import analysis, init, lists, pipeline, releases, rollouts, simulation
from newsloop.cli.output import notes
from newsloop.errors import NewsloopError

app = typer.Typer(
    help="From reader logs to a gated, live news recommender.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    *(pipeline.demo, init.init, pipeline.run, lists.serve, rollouts.up, lists.recommend),
    *(releases.status, releases.releases, releases.promote, releases.rollback),
    *(pipeline.tune, simulation.simulate, analysis.ope, analysis.effects),
):
    app.command()(command)
app.add_typer(rollouts.rollout, name="rollout")
app.command(hidden=True)(pipeline.stage)


def main() -> None:
    try:
        app()
    except NewsloopError as error:
        notes.print(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        notes.print(
            f"Error: {error.strerror or error}" + f": {error.filename}" * bool(error.filename)
        )
        sys.exit(1)
