"""The API with the console mounted on it: what `newsloop serve` runs."""

import gc
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from newsloop.console.editorial_screens import add_editorial_screens
from newsloop.console.pipeline_screens import add_pipeline_screens
from newsloop.console.release_screens import add_release_screens
from newsloop.console.rendering import go_to, page
from newsloop.console.session import Sessions, SignInNeededError, read_form
from newsloop.keys import load_keys
from newsloop.recommender.warmup import warm_up
from newsloop.serving.app import EXPECTED_ERRORS, create_app, explain
from newsloop.serving.service import Service
from newsloop.workspace import Workspace


def worker_app() -> FastAPI:
    warm_up()
    app = with_console(Service(Workspace()))
    gc.freeze()  # or every full collection would walk the ids of all readers
    return app


def with_console(service: Service) -> FastAPI:
    app, console = create_app(service), FastAPI(openapi_url=None)
    sessions = Sessions(load_keys(service.workspace).admin)
    screens = APIRouter(dependencies=[Depends(sessions.require)])
    add_pipeline_screens(screens, service, app.state.meters)
    add_release_screens(screens, service)
    add_editorial_screens(screens, service)

    @console.post("/sign-in")
    async def sign_in(request: Request) -> Response:
        form, response = await read_form(request), go_to("")
        if not sessions.is_key(form.get("key", "")):
            return page(request, "sign_in", 401, refused=True)
        sessions.open(request, response, form.get("name", "").strip() or "admin")
        return response

    @console.get("/sign-in")
    async def sign_in_form(request: Request) -> Response:
        return page(request, "sign_in", refused=False)

    @screens.post("/sign-out")
    async def sign_out() -> Response:
        response = go_to("sign-in")
        sessions.close(response)
        return response

    @console.get("/plotly.js")
    async def plotly() -> Response:
        spec = find_spec("plotly")
        assert spec and spec.origin
        bundle = Path(spec.origin).parent / "package_data/plotly.min.js"
        return FileResponse(bundle, headers={"Cache-Control": "max-age=86400"})

    async def refuse(request: Request, error: Exception) -> Response:
        if not isinstance(error, SignInNeededError):
            status, message = explain(error)
            return page(request, "problem", status, message=message)
        is_browser = "text/html" in request.headers.get("accept", "")
        return go_to("sign-in") if is_browser else page(request, "sign_in", 401, refused=False)

    for kind in (*EXPECTED_ERRORS, SignInNeededError):
        console.add_exception_handler(kind, refuse)
    console.include_router(screens)
    console.mount("/static", StaticFiles(packages=[("newsloop.console", "static")]))
    app.mount("/console", console)
    return app
