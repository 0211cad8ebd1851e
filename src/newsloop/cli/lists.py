"""`newsloop recommend` and `serve`."""

import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsloop.cli.output import JsonFlag, console, notes, print_json, print_table
from newsloop.errors import NewsloopError

if TYPE_CHECKING:
    from newsloop.workspace import Workspace

Port = Annotated[int, typer.Option(min=1, max=65535)]
Host = Annotated[str, typer.Option(help="Put TLS in front of any address but loopback.")]
Workers = Annotated[int, typer.Option(min=1, max=256, help="Processes that share one log.")]


def recommend(
    user: Annotated[str | None, typer.Argument(help="Leave out for an anonymous reader.")] = None,
    k: Annotated[int, typer.Option("--k", "-k", min=1, max=1000)] = 10,
    query: Annotated[str | None, typer.Option(help="Search titles and topics.")] = None,
    everyone: Annotated[bool, typer.Option("--all", help="A list for every reader.")] = False,
    out: Annotated[Path | None, typer.Option(help="For --all: .parquet, .jsonl or .csv.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show one reader's list, or write lists for all. Nothing is logged."""
    from newsloop.workspace import Workspace

    workspace = Workspace()
    if everyone != (out is not None) or (everyone and (user or query)):
        raise NewsloopError(
            "Use `newsloop recommend USER` or `newsloop recommend --all --out FILE`."
        )
    if out is None:
        answer = one_list(workspace, {"user_id": user, "k": k, "query": query})
        (print_json if as_json else print_list)(answer)
        return
    from newsloop.serving.precomputed import write_lists
    from newsloop.serving.service import Service

    with closing(Service(workspace)) as service, redirect_stdout(sys.stderr):
        readers = write_lists(service, out, k)
    if as_json:
        print_json({"readers": readers, "out": out})
    else:
        console.print(f"Wrote lists for {readers:,} readers to {out}.")


def serve(port: Port = 8000, host: Host = "127.0.0.1", workers: Workers = 1) -> None:
    """Serve the HTTP API and the console."""
    from newsloop.keys import KEY_FILE, load_keys
    from newsloop.serving import server
    from newsloop.workspace import Workspace

    workspace = Workspace()
    _ = workspace.settings, load_keys(workspace)  # so that a mistake is reported once, plainly
    server.require_free(host, port)
    notes.print(f"Console: http://{host}:{port}/console/ (generated keys are in {KEY_FILE})")
    server.serve("newsloop.console.app:worker_app", host, port, workers)


def one_list(workspace: "Workspace", fields: dict[str, Any]) -> dict[str, Any]:
    from newsloop.config import checked
    from newsloop.recommender.messages import Request
    from newsloop.serving.service import Service

    request = checked(Request, {**fields, "explore": False, "explain": True})
    with closing(Service(workspace)) as service:
        decision = service.preview(request)
        title = service.state.catalogue.title
        items = [{**item, "title": title(item["item_id"])} for item in decision.items]
    return {"release": decision.release, "items": items}


def print_list(answer: dict[str, Any]) -> None:
    columns = ("item_id", "title", "score", "reason")
    print_table(columns, [[item[column] for column in columns] for item in answer["items"]])
    console.print(f"From {answer['release']}.")
