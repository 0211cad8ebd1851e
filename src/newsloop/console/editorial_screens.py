"""The reader's view, and editors' rules."""

from itertools import islice
from typing import Any

import polars as pl
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from newsloop.config import checked
from newsloop.console.rendering import HEADERS, go_to, page
from newsloop.data.spreadsheets import safe_csv
from newsloop.features import text
from newsloop.features.catalogue import Description
from newsloop.recommender import messages
from newsloop.recommender.candidates import source_names
from newsloop.recommender.rules import NewRule, Rulebook
from newsloop.serving.service import Service

_LISTED, _AUDITED = 15, 100


def add_editorial_screens(router: APIRouter, service: Service) -> None:
    """These read live state, so they run on the event loop."""

    def article(item_id: str) -> dict[str, Any]:
        state = service.state
        description = state.catalogue.descriptions.get(item_id, {})
        clicks = state.store.articles["total_clicks"][state.articles.get(item_id, 0)]
        return {
            "id": item_id,
            "title": description.get("title"),
            "topics": description.get("topics", []),
            "clicks": clicks,
        }

    @router.get("/reader")
    async def reader(
        request: Request, user_id: str = "", diversity: float | None = None
    ) -> Response:
        dial = service.workspace.settings.lists.diversity if diversity is None else diversity
        asked = checked(messages.Request, {"user_id": user_id, "diversity": dial, "explain": True})
        decision, state = service.preview(asked), service.state
        rules, row = (
            Rulebook(state, service.rules.values(), decision.time),
            state.readers.get(asked.user_id, 0),
        )
        sources = dict(zip(decision.candidates, decision.sources.tolist(), strict=True))
        slots = [
            {
                **article(i["item_id"]),
                **i,
                "sources": source_names(sources[i["item_id"]]),
                "rules": rules.covering(i["item_id"]),
            }
            for i in decision.items
        ]
        history = [
            article(state.articles.ids[read])
            for read in state.store.readers["history"][row][:_LISTED]
            if read
        ]
        examples = [
            name for name in state.readers.ids[:-30:-1] if name and not name.startswith("\0")
        ][:3]
        figures = {"slots": slots, "history": history, "examples": examples, "is_known": bool(row)}
        return page(
            request, "reader", 200, user_id=user_id, dial=dial, release=decision.release, **figures
        )

    @router.get("/editorial")
    async def editorial(request: Request, q: str = "") -> Response:
        service.catch_up()
        state, query = service.state, q.strip()[:200]
        if query:
            found = [query] * (query in state.articles)
            found += await run_in_threadpool(_search, state.catalogue.descriptions.copy(), query)
        else:
            boards = (state.store.trending, state.store.newest)
            found = [
                state.articles.ids[row]
                for board in boards
                for row in board["article"][:_LISTED]
                if row
            ]
        rules = Rulebook(
            state, service.rules.values(), service.lineup.live.moment(messages.Request()).time
        )
        articles = [
            article(item) | {"rules": rules.covering(item)}
            for item in list(dict.fromkeys(found))[:_LISTED]
        ]
        trail = await run_in_threadpool(service.intake.audit_trail, _AUDITED)
        figures = {
            "articles": articles,
            "rules": list(service.rules.values())[::-1][:_AUDITED],
            "trail": trail[::-1],
        }
        return page(request, "editorial", 200, query=query, title=state.catalogue.title, **figures)

    @router.post("/editorial")
    def change_rules(request: Request) -> Response:
        form, author = request.state.form, request.state.name
        if "lift" not in form:
            if kind := form.pop("kind", None):
                form[kind] = form.pop("target", "")
            service.intake.add_rule(
                checked(NewRule, form | {"author": author}, service.intake.zone)
            )
        elif rule_ids := [number for number in list(service.rules) if str(number) == form["lift"]]:
            service.intake.lift_rule(rule_ids[0], author)
        return go_to("editorial")

    @router.get("/editorial/audit.csv")
    def audit() -> Response:
        trail = pl.DataFrame(service.intake.audit_trail(), infer_schema_length=None)
        seconds = pl.selectors.by_name("at", "since", "until", require_all=False)
        dated = trail.with_columns((seconds * 1000).cast(pl.Int64).cast(pl.Datetime("ms", "UTC")))
        return Response(safe_csv(dated), headers=HEADERS, media_type="text/csv")


def _search(descriptions: dict[str, Description], query: str) -> list[str]:
    """The latest articles whose title or topics hold every word."""
    words = text.plain(query).split()

    def matches(item_id: str) -> bool:
        description = descriptions[item_id]
        labels = text.plain(
            " ".join([description.get("title", ""), *filter(None, description.get("topics", ()))])
        )
        return all(word in labels for word in words)

    return list(islice(filter(matches, reversed(descriptions)), _LISTED))
