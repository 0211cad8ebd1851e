"""What the logged messages did, with the random reversals as instruments."""

import json

import polars as pl

from newsloop.data.schema import in_seconds
from newsloop.evaluation.channel_advice import ADVICE_FILE, EVERYONE, ChannelAdvice
from newsloop.eventlog.traffic import LONGEST_READ
from newsloop.workspace import Workspace, write_json

EFFECTS_FILE = "messages/effects.json"
SENT, DRAW = "sent_", "draw_"


def study_table(
    messages: pl.DataFrame, log: pl.LazyFrame, metric: str, hours: float
) -> pl.DataFrame:
    """One row for each decision whose window has closed.

    A draw is what was sent less its chance, so it is unrelated to why the reader was chosen.
    """
    reads = log.filter(pl.col("event").is_in(["click", "read"]))
    events = in_seconds(reads.select("timestamp", "user_id", "item_id", "dwell_seconds").collect())
    newest = in_seconds(log.select(pl.col("timestamp").max()).collect()).item()
    timed = metric == "reading_time" or (metric == "auto" and events["dwell_seconds"].count())
    seconds = pl.col("dwell_seconds").max().fill_null(0).clip(upper_bound=LONGEST_READ)
    totals = (
        events.group_by("user_id", "item_id")
        .agg(time=pl.col("timestamp").min(), worth=seconds if timed else pl.lit(1.0))
        .sort("time")
        .select("user_id", "time", total=pl.col("worth").cum_sum().over("user_id"))
    )
    keys = ["request_id", "user_id", "segment", "time"]
    table = (
        messages.filter(pl.col("time") + hours * 3600 <= newest)
        .select(
            *keys,
            "channel",
            sent=pl.col("sent").cast(pl.Float64),
            draw=pl.col("sent") - pl.col("chance"),
        )
        .pivot("channel", index=keys, values=["sent", "draw"])
        .fill_null(0)
        .sort("time", "request_id")
    )

    def total_after(later: float) -> pl.Series:
        moments = table.select("user_id", pl.col("time") + later)
        return moments.join_asof(totals, on="time", by="user_id", check_sortedness=False)[
            "total"
        ].fill_null(0)

    return table.with_columns(outcome=total_after(hours * 3600) - total_after(0))


def publish_effects(workspace: Workspace) -> None:
    """Hand the servers the estimates that came with a recommendation."""
    if not (path := workspace.reports / EFFECTS_FILE).exists():
        return
    report = json.loads(path.read_bytes())
    effects = {
        segment: {
            name.removeprefix(SENT): effect["estimate"]
            for name, effect in found["effects"].items()
            if effect["recommendation"]
        }
        for segment, found in {EVERYONE: report, **report["segments"]}.items()
    }
    write_json(workspace.root / ADVICE_FILE, ChannelAdvice(effects=effects))
