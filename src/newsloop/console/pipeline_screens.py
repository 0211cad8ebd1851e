"""Overview, runs and data."""

from typing import Any, Literal

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from newsloop.console.rendering import HEADERS, go_to, page, report
from newsloop.console.scheduler import Scheduler
from newsloop.data.rows import BAD_COLUMN, BAD_VALUE, FILE, NOTES, REASON, ROW
from newsloop.data.sources import TABLES
from newsloop.data.spreadsheets import safe_csv
from newsloop.eventlog.traffic import Hour, recent_hours
from newsloop.rollout.monitors import last_watch
from newsloop.rollout.runs import is_running, recent_runs
from newsloop.serving.meters import Meters
from newsloop.serving.service import Service
from newsloop.workspace import Workspace

_FALLBACK_ALERT, _EXPORTED_ROWS = 0.01, 100_000


def add_pipeline_screens(router: APIRouter, service: Service, meters: Meters) -> None:
    workspace, scheduler = service.workspace, Scheduler(service.workspace)

    @router.get("/")
    def overview(request: Request) -> Response:
        hours, runs = recent_hours(service.journal.engine, 72), recent_runs(workspace, 1)
        day = [hour for hour in hours if hour.start > hours[-1].start - 86_400]
        serving, lineup = meters.summary(), service.lineup
        alerts = [str(gauge) for gauge in last_watch(workspace).gauges if gauge.is_alert]
        alerts += [f"The last run failed. {run.error}" for run in runs if run.error]
        alerts += filter(None, [lineup.problem])
        if (serving.fallback_rate or 0) > _FALLBACK_ALERT:
            alerts.append("The live release fails on some requests. See the server's log.")
        if serving.unlogged:
            alerts.append(f"{serving.unlogged:,.0f} lists could not be logged. Check the disk.")
        return page(
            request,
            "overview",
            live=lineup.live.release,
            trial=lineup.pointer.trial,
            newest=service.state.clock,
            day=Hour(*map(sum, zip(*day, strict=True))) if day else None,
            charts=_traffic_charts(hours),
            serving=serving,
            runs=runs,
            running=is_running(workspace),
            next_run=scheduler.next_run(),
            alerts=alerts,
            simulated=workspace.settings.data.events is None,
        )

    @router.get("/runs")
    def runs(request: Request, started: bool = False) -> Response:
        figures = {"runs": recent_runs(workspace, 20), "running": is_running(workspace)}
        return page(request, "runs", 200, prefect=scheduler.ui_url, started=started, **figures)

    @router.post("/runs")
    def run_now() -> Response:
        if not is_running(workspace):
            scheduler.run_now()
        return go_to("runs?started=true")

    @router.get("/data")
    def data(request: Request) -> Response:
        return page(
            request,
            "data",
            counts=report(workspace.reports / "validation.json"),
            tables={table: _expectations(workspace, table) for table in TABLES},
            gauges=last_watch(workspace).gauges,
            features=report(workspace.reports / "features.json"),
            has_docs=(workspace.reports / "data_docs/index.html").exists(),
        )

    @router.get("/data/docs/{name}.html")
    def data_docs(name: Literal["index", "events", "items", "users"]) -> Response:
        if not (path := workspace.reports / f"data_docs/{name}.html").exists():
            raise HTTPException(404, "There are no Data Docs until the next run validates.")
        return HTMLResponse(path.read_bytes(), headers=HEADERS)

    @router.get("/data/set-aside-{table}.csv")
    def set_aside(table: Literal["events", "items", "users"]) -> Response:
        rows = _set_aside(workspace, table).head(_EXPORTED_ROWS).collect()
        return Response(safe_csv(rows), headers=HEADERS, media_type="text/csv")


def _traffic_charts(hours: list[Hour]) -> dict[str, Any]:
    times = [1000 * hour.start for hour in hours]
    rates = [hour.clicks / hour.impressions if hour.impressions else None for hour in hours]
    return {
        "clicks": {"x": times, "y": [hour.clicks for hour in hours], "format": ",", "bars": True},
        "rate": {"x": times, "y": rates, "format": ".1%"},
    }


def _set_aside(workspace: Workspace, table: str) -> pl.LazyFrame:
    path = workspace.reports / f"set_aside/{table}.parquet"
    return (
        pl.scan_parquet(path, glob=False).select(NOTES.names())
        if path.exists()
        else NOTES.to_frame().lazy()
    )


def _expectations(workspace: Workspace, table: str) -> list[dict[str, Any]]:
    """Each reason for setting rows aside, with examples, and then the expectations that held."""
    failures = (
        _set_aside(workspace, table)
        .group_by(column=BAD_COLUMN, rule=REASON)
        .agg(rows=pl.len(), examples=pl.struct(FILE, ROW, BAD_VALUE).head(3))
        .sort("rows", descending=True)
        .head(50)
        .collect()
        .to_dicts()
    )
    failed = {(failure["column"], failure["rule"]) for failure in failures}
    suite = report(workspace.expectations / f"{table}.json") or {"expectations": []}
    rules = [
        (e["kwargs"].get("column"), e.get("description", e["type"])) for e in suite["expectations"]
    ]
    held = [
        {"column": c, "rule": r, "rows": 0, "examples": []}
        for c, r in rules
        if (c, r) not in failed
    ]
    return failures + held
