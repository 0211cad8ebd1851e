"""`newsloop init`: make a workspace for a publisher's own logs."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from newsloop.cli.output import JsonFlag, console, print_json, print_table
from newsloop.errors import NewsloopError

if TYPE_CHECKING:
    from newsloop.data.survey import Survey


def _option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    data: Annotated[str, _option("PATH", "The events: a file, a folder or a SELECT query.")],
    items: Annotated[str | None, _option("PATH", "The articles, likewise.")] = None,
    users: Annotated[str | None, _option("PATH", "Readers' profiles, likewise.")] = None,
    format: Annotated[
        str | None, _option("NAME", "table, wide, ebnerd, mind, globo, movielens or obd.")
    ] = None,
    column: Annotated[
        list[str] | None, _option("NAME=YOURS", "Map a column, as in item_id=slug. Repeats.")
    ] = None,
    event: Annotated[
        list[str] | None, _option("YOURS=KIND", "Map an event: view=click, ping=ignore. Repeats.")
    ] = None,
    database: Annotated[str | None, _option("URL", "PostgreSQL or SQLite, for queries.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times that carry no offset.")] = "UTC",
    date_order: Annotated[
        str | None, _option("ORDER", "day-first, month-first or year-first.")
    ] = None,
    decimal_mark: Annotated[str | None, _option("MARK", "point or comma.")] = None,
    encoding: Annotated[str, typer.Option(help="Of text files.")] = "utf-8",
    as_json: JsonFlag = False,
) -> None:
    """Make a workspace for your own logs, and show what they hold."""
    from pydantic import ValidationError

    from newsloop.config import describe
    from newsloop.config.data import PASSWORD_VARIABLE, DataSettings
    from newsloop.data.formats import recognise_format
    from newsloop.data.sources import is_query
    from newsloop.data.survey import survey
    from newsloop.scaffold import create_workspace

    password = None
    if database:
        from newsloop.data.database import split_password

        database, password = split_password(database)
        if password:
            os.environ[PASSWORD_VARIABLE] = password
    events = _source(data, "--data")
    options = {
        "events": events,
        "items": items and _source(items, "--items"),
        "users": users and _source(users, "--users"),
        "database": database,
        "format": format or ("table" if is_query(events) else recognise_format(Path(events))),
        "columns": _pairs(column, "--column"),
        "event_names": _pairs(event, "--event"),
        "timezone": timezone,
        "date_order": date_order,
        "decimal_mark": decimal_mark,
        "encoding": encoding,
    }
    try:
        settings = DataSettings.model_validate(options)
    except ValidationError as error:
        raise NewsloopError(f"Fix the option {describe(error)}") from None
    if folder.resolve() == Path(events):
        raise NewsloopError("The workspace cannot be the folder of logs. Name a new folder.")
    findings, settings = survey(settings, Path.cwd())
    if password:
        findings.notes.append(f"The password was not saved. Set {PASSWORD_VARIABLE} for each run.")
    try:
        workspace = create_workspace(folder, settings)
    except OSError as error:
        raise NewsloopError(f"{folder} cannot be made: {error.strerror}. Name another.") from None
    next_command = f"cd {shlex.quote(str(folder))} && newsloop run"
    if as_json:
        print_json({"workspace": workspace.root, **asdict(findings), "next": next_command})
    else:
        _print_survey(findings)
        console.print(f"\nMade the workspace. Next:\n  {next_command}")


def _source(source: str, option: str) -> str:
    """A query as it is, or a path that holds from inside the workspace too."""
    from newsloop.data.sources import is_query

    if is_query(source):
        return source
    if "://" in source:  # not echoed: it may hold a password
        raise NewsloopError(
            f"{option} takes a file, a folder or a SELECT query. Give an address with --database."
        )
    path = Path(source).expanduser()
    if not source or not path.exists():
        raise NewsloopError(f"{option} {source} does not exist. Check the path.")
    return os.path.abspath(path)  # noqa: PTH100  (a link such as latest.csv must stay a link)


def _pairs(options: list[str] | None, name: str) -> dict[str, str]:
    pairs = [option.partition("=") for option in options or []]
    if malformed := [left for left, sign, _ in pairs if not sign]:
        raise NewsloopError(
            f"{name} {malformed[0]} needs an equals sign. See `newsloop init --help`."
        )
    return {left.strip(): right.strip() for left, _, right in pairs}


def _print_survey(found: "Survey") -> None:
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in found.events_by_kind.items())
    console.print(f"Format: {found.format}")
    console.print(f"Events: {found.events:,} ({kinds})")
    console.print(f"Readers: {found.users:,}\nArticles: {found.items:,}")
    console.print(f"Time: {found.first:%Y-%m-%d %H:%M} to {found.last:%Y-%m-%d %H:%M} UTC\n")
    print_table(
        ("table", "your column", "read as"),
        [(t, yours, name) for t, names in found.columns.items() for name, yours in names.items()],
    )
    for table, names in found.unused_columns.items():
        console.print(f"Not used from the {table}: {', '.join(map(repr, names))}")
    console.print("\nThis log supports:")
    for name in found.supported:
        console.print(f"  {name}")
    if found.unsupported:
        console.print("To get the rest, add:")
    for name, fix in found.unsupported.items():
        console.print(f"  {fix}, for {name}")
    if found.notes:
        console.print("\n" + "\n".join(found.notes))
