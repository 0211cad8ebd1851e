"""The HTTP routes. Lists are made on the event loop, and writes wait for the disk in threads."""

import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, HTTPException, Path, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from newsloop.data.records import Id, given_fields
from newsloop.recommender import messages
from newsloop.recommender.rules import NewRule
from newsloop.serving.bodies import Events, Items, documented, read, reply
from newsloop.serving.intake import Receipt
from newsloop.serving.messenger import MessageAnswer, MessageRequest, Messenger
from newsloop.serving.meters import Meters
from newsloop.serving.service import Service

MAX_WAITING_WRITES = 1000
Result = TypeVar("Result")


class Health(TypedDict):
    status: str
    release: str


class RuleNumber(TypedDict):
    rule_id: int


def add_site_routes(app: FastAPI, service: Service, meters: Meters) -> None:
    zone, messenger, waiting = service.intake.zone, Messenger(service), 0

    async def write(function: Callable[[Any], Result], rows: list[Any]) -> Result:
        nonlocal waiting
        if waiting >= MAX_WAITING_WRITES:
            raise HTTPException(429, "Too many writes are waiting. Send fewer, larger batches.")
        waiting += 1
        try:
            return await run_in_threadpool(function, rows)
        finally:
            waiting -= 1

    def decide(asked: messages.Request) -> messages.Decision:
        began = time.perf_counter()
        decision = service.recommend(asked)
        meters.count_list(decision, time.perf_counter() - began)
        return decision

    @app.post("/v1/recommend", **documented(messages.Request, messages.Answer))
    async def recommend(request: Request) -> Response:
        """A list for one reader. The decision and its propensities are logged."""
        return reply(decide(await read(request, messages.Request, zone)).answer())

    @app.post("/v1/page", **documented(messages.PageRequest, messages.Page))
    async def page(request: Request) -> Response:
        """Rows that are chosen and ordered for the reader, with no article twice."""
        return reply(decide(await read(request, messages.PageRequest, zone)).page())

    @app.post("/v1/messages", **documented(MessageRequest, MessageAnswer))
    async def decide_messages(request: Request) -> Response:
        """Whether to send on each channel, and which article. The publisher does the sending."""
        return reply(messenger.decide(await read(request, MessageRequest, zone)))

    @app.post("/v1/events", **documented(Events, Receipt))
    async def report_events(request: Request) -> Response:
        """Accepted events are durable, and the next request sees them."""
        receipt = await write(service.intake.add_events, (await read(request, Events, zone)).events)
        meters.count_events(receipt)
        return reply(receipt)

    @app.post("/v1/items", **documented(Items, Receipt))
    async def publish_items(request: Request) -> Response:
        """Add articles, or replace the given fields of known ones."""
        return reply(
            await write(service.intake.add_items, (await read(request, Items, zone)).items)
        )

    @app.get("/healthz", openapi_extra={"security": []})
    async def health() -> Health:
        """`degraded` means that the release which should be live was refused."""
        service.catch_up()
        lineup = service.lineup
        return Health(status="degraded" if lineup.problem else "ok", release=lineup.live.release)

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        return Response(meters.exposition(), media_type=CONTENT_TYPE_LATEST)


def add_admin_routes(app: FastAPI, service: Service) -> None:
    intake = service.intake

    @app.post("/v1/rules", **documented(NewRule, RuleNumber))
    async def add_rule(request: Request) -> RuleNumber:
        """The rule holds from the next request."""
        rule = await read(request, NewRule, intake.zone)
        return RuleNumber(rule_id=await run_in_threadpool(intake.add_rule, rule))

    @app.get("/v1/rules", **documented(None, dict[str, list[dict[str, Any]]]))
    async def list_rules() -> Response:
        """The rules that have not been lifted, and the audit trail of every change."""
        service.catch_up()
        rules = [{"rule_id": r.id, **given_fields(r.terms)} for r in service.rules.values()]
        return reply({"rules": rules, "audit": await run_in_threadpool(intake.audit_trail)})

    @app.delete("/v1/rules/{rule_id}", **documented(None, RuleNumber))
    async def lift_rule(rule_id: int, author: Annotated[Id | None, Query()] = None) -> RuleNumber:
        service.catch_up()
        if rule_id not in service.rules:
            raise HTTPException(404, "No rule in force has this id. See GET /v1/rules.")
        await run_in_threadpool(intake.lift_rule, rule_id, author)
        return RuleNumber(rule_id=rule_id)

    @app.delete("/v1/users/{user_id:path}", **documented(None, dict[str, bool]))
    async def erase_reader(user_id: Annotated[Id, Path()]) -> dict[str, bool]:
        """Remove a reader from the log, the state and the files, and from every later run."""
        await run_in_threadpool(intake.erase, user_id)
        service.catch_up()
        return {"erased": True}
