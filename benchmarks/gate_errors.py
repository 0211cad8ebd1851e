"""How often the gate and the canary get it wrong, over seeded trials with known truth.

One simulated week of 20,000 readers a day gives each reader's visits and reading times. A trial
resamples those readers, scales the reading times of whoever is on the challenger, and runs the
real gate, assignment, readings and moves, looking every three hours.
"""

import argparse
from itertools import product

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


def offline_verdict(visits: pl.DataFrame, lift: float, random: np.random.Generator) -> str:
    """Evidence as from a log that fully supports the challenger, which tempts the gate most."""
    seconds = visits["seconds"].to_numpy()
    own, live = random.choice(seconds, (2, HELD_OUT_LISTS)) / seconds.mean()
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


def trial(week: pl.DataFrame, lift: float, seed: int, *, offline: bool) -> tuple[bool, bool, float]:
    """Whether the challenger reached full traffic, whether it was called different, and the day."""
    random = np.random.default_rng(seed)
    verdict = offline_verdict(week, lift, random) if offline else "canary"
    if verdict != "canary":
        return verdict == "promote", verdict == "reject", 0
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
            rewards = step.with_columns(
                reading_time=pl.col("seconds") * (1 + lift * pl.col("treated"))
            )
            exposures = step.group_by("unit").agg(
                pl.col("treated").first(), time=pl.col("at").min()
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
    for offline, lift in product((True, False), (-0.05, 0, 0.1)):
        results = np.array([trial(week, lift, seed, offline=offline) for seed in range(trials)])
        promoted, different, _ = results.mean(axis=0)
        figures = f"{lift:11.0%}{promoted:14.1%}{different:18.1%}{np.median(results[:, 2]):13.1f}"
        print(f"{'supported' if offline else 'none':16}{figures}", flush=True)


if __name__ == "__main__":
    main()
