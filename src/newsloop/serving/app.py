"""The web application around a service."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from newsloop.errors import NewsloopError, UnavailableError
from newsloop.keys import load_keys
from newsloop.serving.bodies import SCHEMAS, reply
from newsloop.serving.guard import Guard
from newsloop.serving.meters import Meters
from newsloop.serving.routes import add_admin_routes, add_site_routes
from newsloop.serving.service import Service

logger = logging.getLogger(__name__)
EXPECTED_ERRORS = (HTTPException, RequestValidationError, NewsloopError, ClientDisconnect, OSError)


def create_app(service: Service) -> FastAPI:
    """The application closes the service when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        upkeep = asyncio.create_task(_maintain(service))
        yield
        upkeep.cancel()
        service.catch_up()
        service.checkpoint()
        service.close()

    app: FastAPI = FastAPIOffline(
        title="newsloop", version=version("newsloop"), lifespan=lifespan, redoc_url=None
    )
    app.state.meters = meters = Meters()
    add_site_routes(app, service, meters)
    add_admin_routes(app, service)
    app.add_middleware(Guard, keys=load_keys(service.workspace))

    async def refuse(_: Request, error: Exception) -> Response:
        status, message = explain(error)
        meters.refusals.labels(status).inc()
        response = reply({"error": message}, status)
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    for kind in EXPECTED_ERRORS:
        app.add_exception_handler(kind, refuse)
    description = app.openapi()
    description["components"]["schemas"].update(SCHEMAS)
    description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"key": []}]
    return app


def explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())
    if isinstance(error, OSError):
        return 503, f"The workspace cannot be written: {error.strerror}. Try again."
    return (503 if isinstance(error, UnavailableError) else 422), str(error)


async def _maintain(service: Service) -> None:
    while True:
        await asyncio.sleep(1)
        try:
            service.maintain()
        except NewsloopError as error:
            logger.error("%s", error)
        except Exception:
            logger.exception("upkeep failed")
