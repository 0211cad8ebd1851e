"""Read and write JSON bodies directly: FastAPI's own handling would double a request's time."""

from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import orjson
from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, Field, SkipValidation, ValidationError
from typing_extensions import TypedDict

from newsloop.config import describe
from newsloop.data.records import Event, Item, Message

MAX_BODY_BYTES, MAX_BATCH = 16 << 20, 10_000
Body = TypeVar("Body", bound=BaseModel)
_REFERENCE = "#/components/schemas/{model}"
SCHEMAS: dict[str, Any] = {}


class Problem(TypedDict):
    error: str


class Events(Message):
    # Rows are checked one by one, so that a bad one does not take its batch with it.
    events: list[SkipValidation[Event]] = Field(max_length=MAX_BATCH)


class Items(Message):
    items: list[SkipValidation[Item]] = Field(max_length=MAX_BATCH)


async def read(request: Request, kind: type[Body], zone: ZoneInfo) -> Body:
    try:
        return kind.model_validate_json(await read_bytes(request), context=zone)
    except ValidationError as error:
        raise HTTPException(422, describe(error)) from None


async def read_bytes(request: Request) -> bytes:
    chunks, size = [], 0
    if int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_BODY_BYTES:
                break
        else:
            return b"".join(chunks)
    raise HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send smaller batches.")


def reply(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def documented(body: type[BaseModel] | None, answer: object) -> dict[str, Any]:
    """A route's options, for the OpenAPI description."""
    options: dict[str, Any] = {
        "response_model": answer,
        "responses": {"4XX": {"model": Problem}, "503": {"model": Problem}},
    }
    if body:
        schema = body.model_json_schema(ref_template=_REFERENCE)
        SCHEMAS.update(schema.pop("$defs", {}))
        content = {"application/json": {"schema": schema}}
        options["openapi_extra"] = {"requestBody": {"required": True, "content": content}}
    return options
