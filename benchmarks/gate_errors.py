"""How often the gate and the canary get it wrong, over seeded trials with known truth.

One simulated week of 20,000 readers a day gives each reader's visits and reading times. A trial
resamples those readers, scales the reading times of whoever is on the challenger, and runs the
real gate, assignment, readings and moves, looking every three hours.
"""

import argparse

import numpy as np
import polars as pl

from newsloop.config import Settings
from newsloop.config.simulator import SimulatorSettings
from newsloop.evaluation.intervals import clustered_mean
from newsloop.evaluation.logged_lists import LoggedListsReport
from newsloop.evaluation.report import Evaluation, Lift, PolicyReport
from newsloop.releases.pointer import Experiment, Pointer
from newsloop.rollout.canary import next_move, take_reading
from newsloop.rollout.experiments import apply_move
from newsloop.rollout.gate import judge_all
from newsloop.simulator.front_page import FrontPage
from newsloop.simulator.world import START, TICKS_A_DAY, World

SETTINGS = Settings()
AUDIENCE, DAYS, LOOK_HOURS, HELD_OUT_LISTS = 32_500, 7, 3, 5000


def simulated_week() -> pl.DataFrame:
    """Each visit's reader, time and reading time."""
    world, site = World(SimulatorSettings(readers=AUDIENCE, days=DAYS), 0), FrontPage(0)
    site.report = lambda events: None
    parts = [
        pl.DataFrame(
            {"reader": step.readers, "seconds": step.reaction.dwell.sum(axis=1)}
        ).with_columns(
            at=world.now - START - 1,
            clicks=pl.Series(step.reaction.clicked.sum(axis=1), dtype=float),
        )
        for step in world.run(site, DAYS * TICKS_A_DAY)
    ]
    return pl.concat(parts)


def offline_verdict(visits: pl.DataFrame, lift: float, seed: int) -> str:
    """Evidence as from a log that fully supports the challenger, which tempts the gate most."""
    seconds = visits["seconds"].to_numpy()
    own, live = np.random.default_rng(seed).choice(seconds, (2, HELD_OUT_LISTS)) / seconds.mean()
    estimate = clustered_mean(own * (1 + lift) - live)
    evidence = {"lists": HELD_OUT_LISTS, "served_by_live": True, "reasons": [], "lift": estimate}
    measures = dict.fromkeys(("coverage", "diversity", "overlap", "reader_spread"))
    common = {**measures, "fallback_rate": 0, "median_ms": 1}
    clear_win = Lift(questions=HELD_OUT_LISTS, relative=clustered_mean(np.ones(2)))
    challenger = PolicyReport.model_construct(
        release="challenger",
        off_policy=LoggedListsReport.model_construct(metric="reading_time", **evidence),
        ndcg_against={"trending": {"all": clear_win, "new_readers": clear_win}},
        **common,
    )
    rivals = {
        name: PolicyReport.model_construct(release=name, **common) for name in ("trending", "live")
    }
    evaluation = Evaluation.model_construct(candidates={"supervised": challenger}, rivals=rivals)
    return judge_all(evaluation, 0, SETTINGS.gate).judgements[0].verdict


def canary_trial(week: pl.DataFrame, lift: float, seed: int) -> tuple[bool, bool, float]:
    """Whether the challenger reached full traffic, whether it was called different, and the day."""
    random = np.random.default_rng(seed)
    drawn = pl.DataFrame({"reader": random.integers(AUDIENCE, size=AUDIENCE)}).with_row_index(
        "unit"
    )
    visits = week.join(drawn, on="reader", maintain_order="left")
    rollout, different = SETTINGS.rollout, False
    canary = Experiment(
        id=f"{lift} {seed}",
        mode="canary",
        release="challenger",
        share=rollout.first_share,
        window_hours=rollout.window_hours,
    )
    pointer, share = Pointer(live="live", trial=canary), None
    for now in np.arange(1, DAYS * 24 // LOOK_HOURS + 2) * LOOK_HOURS * 3600.0:
        canary = pointer.trial
        if canary.share != share:
            share, began = canary.share, now - LOOK_HOURS * 3600
            treated = pl.Series([canary.treats(str(unit)) for unit in range(AUDIENCE)])
            step = visits.filter(pl.col("at") > began).with_columns(
                treated=pl.lit(treated).gather("unit")
            )
            exposures = step.group_by("unit").agg(
                pl.col("treated").first(), time=pl.col("at").min()
            )
            # Visits after a reader's window count for nothing, and would slow every look.
            closes = pl.col("at").min().over("unit") + 3600 * canary.window_hours
            rewards = step.filter(pl.col("at") <= closes).select(
                "unit",
                "at",
                "clicks",
                reading_time=pl.col("seconds") * (1 + lift * pl.col("treated")),
            )
        known = exposures.filter(pl.col("time") <= now), rewards.filter(pl.col("at") <= now)
        reading = take_reading(canary, *known, "auto", now)
        move, reason = next_move(canary, reading, SETTINGS)
        different |= bool(reading.primary.lift and reading.primary.lift.excludes_zero())
        different |= move == "stop" and "deadline" not in reason
        apply_move(pointer, move, reason, reading.hours)
        if not pointer.trial:
            break
    assert not pointer.trial
    return pointer.live == "challenger", different, min(now / 86_400, DAYS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    week = simulated_week()
    daily = week.group_by(pl.col("at") // 86_400).agg(pl.col("reader").n_unique())["reader"].mean()
    print(f"Simulated: {daily:,.0f} readers a day, {trials} trials each")
    print("offline evidence  true lift  full traffic  called different  median days")
    for lift in (-0.05, 0, 0.1):
        canaries = [canary_trial(week, lift, seed) for seed in range(trials)]
        verdicts = [offline_verdict(week, lift, trials + seed) for seed in range(trials)]
        gated = [
            canary if verdict == "canary" else (verdict == "promote", verdict == "reject", 0)
            for verdict, canary in zip(verdicts, canaries, strict=True)
        ]
        for evidence, results in (("none", np.array(canaries)), ("supported", np.array(gated))):
            promoted, different, _ = results.mean(axis=0)
            days = np.median(results[:, 2])
            print(
                f"{evidence:16}{lift:11.0%}{promoted:14.1%}{different:18.1%}{days:13.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
