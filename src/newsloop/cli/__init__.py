"""The `newsloop` command. Commands import what they need late, so that help is instant."""

import sys

import typer

from newsloop.cli import analysis, init
from newsloop.cli.output import notes
from newsloop.errors import NewsloopError

app = typer.Typer(
    help="From reader logs to a gated, live news recommender.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (init.init, analysis.ope, analysis.effects):
    app.command()(command)


def main() -> None:
    try:
        app()
    except NewsloopError as error:
        notes.print(f"Error: {error}")
        sys.exit(1)
