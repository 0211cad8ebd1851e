"""Releases and experiments."""

from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from newsloop.console.rendering import go_to, page, report
from newsloop.errors import NewsloopError
from newsloop.releases.registry import Manifest, Registry
from newsloop.rollout import experiments
from newsloop.serving.service import Service

_LISTED, _CONTESTS = 50, 12


def add_release_screens(router: APIRouter, service: Service) -> None:
    workspace, registry = service.workspace, Registry(service.workspace)

    @router.get("/releases")
    def releases(request: Request) -> Response:
        return page(
            request,
            "releases",
            manifests=registry.manifests(_LISTED)[::-1],
            pointer=registry.pointer(),
        )

    @router.get("/releases/compare")
    def compare(request: Request, one: str, other: str) -> Response:
        pair = [registry.manifest(release) for release in (one, other)]
        first, second = (_flattened(manifest.params) for manifest in pair)
        changed = [
            (key, first.get(key), second.get(key))
            for key in first | second
            if first.get(key) != second.get(key)
        ]
        return page(
            request,
            "compare",
            pair=pair,
            reports={m.id: _own_report(m) for m in pair},
            changed=changed,
        )

    @router.get("/releases/confirm")
    def confirm(request: Request, promote: str | None = None) -> Response:
        manifest = registry.manifest(promote) if promote else None
        return page(request, "confirm", manifest=manifest, pointer=registry.pointer())

    @router.post("/releases/confirm")
    def move(request: Request) -> Response:
        form = request.state.form
        # Or a second click, or a second editor, would go back one release too far.
        if form.get("live") != registry.pointer().live:
            raise NewsloopError("The live release has changed since you asked. Look again.")
        signed = {"by": request.state.name, "reason": form.get("reason", "no reason given")[:500]}
        if "promote" in form:
            registry.promote(form["promote"], **signed)
        else:
            registry.rollback(**signed)
        return go_to("releases")

    @router.get("/releases/{release}")
    def detail(request: Request, release: str) -> Response:
        manifest = registry.manifest(release)
        reports = {"this release": _own_report(manifest), **manifest.evaluation["rivals"]}
        figures = {
            "manifest": manifest,
            "reports": reports,
            "settings": _flattened(manifest.params),
        }
        return page(request, "release", 200, live=registry.pointer().live, **figures)

    @router.get("/experiments")
    async def experiment_results(request: Request) -> Response:
        service.catch_up()
        state, pointer = service.state, service.lineup.pointer
        contests = [
            (
                state.catalogue.title(item) or item,
                list(zip(c.variants, c.counts.sum(axis=1).tolist(), strict=True)),
            )
            for item, c in islice(reversed(state.contests.items()), _CONTESTS)
        ]

        def render() -> Response:
            return page(
                request,
                "experiments",
                tests=[
                    (record, _lift_chart(record)) for record in experiments.records(workspace, 6)
                ],
                running={test.id for test in (pointer.trial, pointer.holdback) if test},
                contests=contests,
                variants=report(workspace.reports / "variants.json"),
                messages=report(workspace.reports / "messages/effects.json"),
            )

        return await run_in_threadpool(render)


def _own_report(manifest: Manifest) -> Any:
    return manifest.evaluation["candidates"][manifest.gate["policy"]]


def _flattened(params: dict[str, Any]) -> dict[str, Any]:
    sections = (
        (name, value if isinstance(value, dict) else {"": value}) for name, value in params.items()
    )
    return {
        f"{name}.{key}".rstrip("."): value
        for name, section in sections
        for key, value in section.items()
    }


def _lift_chart(record: experiments.ExperimentRecord) -> dict[str, Any] | None:
    share = record.readings[-1].share if record.readings else None
    lifts = [(r.at, r.primary.lift) for r in record.readings if r.share == share]
    points = [(at, lift) for at, lift in lifts if lift and lift.low is not None]
    if not points:
        return None
    last = points[-1][1]
    return {
        "x": [1000 * at for at, _ in points],
        **{
            key: [getattr(lift, name) for _, lift in points]
            for key, name in (("y", "value"), ("low", "low"), ("high", "high"))
        },
        "format": "+.0%",
        "tone": "muted" if not last.excludes_zero() else "good" if last.value > 0 else "bad",
    }
