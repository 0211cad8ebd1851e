"""The variant samplers: regret on the stroke trial, and speed and regret beside Vowpal Wabbit.

The second part needs `pip install vowpalwabbit`.
"""

import time
from collections.abc import Callable

import numpy as np
import polars as pl

from benchmarks.workspaces import DATA, require_data
from newsloop.features.contests import expose, new_models
from newsloop.recommender import thompson
from newsloop.recommender.variants import pick

ARMS, FEATURES, ROUNDS = 9, 20, 20_000


def regrets(
    sampler: str, compliance: np.ndarray, means: np.ndarray, steps: int, runs: int
) -> np.ndarray:
    """Against the best proposal, for each run. `means` is by arm, or by proposal and arm."""
    random, arms = np.random.default_rng(0), len(compliance)
    means, counts = np.broadcast_to(means, compliance.shape), np.zeros((runs, arms, arms + 1, 2))
    worth, every, total = (compliance * means).sum(axis=1), np.arange(runs), np.zeros(runs)
    for _ in range(steps):
        proposed = thompson.sampled_worth(sampler, counts, random).argmax(axis=1)
        done = (random.random((runs, 1)) > compliance[proposed].cumsum(axis=1)[:, :-1]).sum(axis=1)
        reward = random.random(runs) < means[proposed, done]
        counts[every, proposed, -1 if sampler == "ts_lat" else done, reward.astype(int)] += 1
        total += worth.max() - worth[proposed]
    return total


def stroke_trial() -> None:
    """Six arms: aspirin or none, with no, low or medium heparin. The reward is 14-day survival."""
    table = pl.read_csv(
        next((DATA / "ist").glob("*.csv*")), infer_schema=False, encoding="utf8-lossy"
    )

    def yes(name: str) -> pl.Expr:
        return (pl.col(name).str.to_uppercase() == "Y").fill_null(False)

    heparin = pl.col("RXHEP").replace_strict({"N": 0, "L": 1, "M": 2, "H": 2})
    received = pl.when(yes("DMH14") | yes("DHH14")).then(2).otherwise(yes("DLH14").cast(int))
    rows = table.select(
        z=3 * yes("RXASP") + heparin, a=3 * yes("DASP14") + received, r=pl.col("ID14") == "0"
    )
    counts = np.zeros((6, 6, 2))
    np.add.at(counts, tuple(rows.cast(int).to_numpy().T), 1)
    compliance = counts.sum(axis=2) / counts.sum(axis=(1, 2))[:, None]
    means = counts[..., 1] / np.maximum(counts.sum(axis=2), 1)
    worth = (compliance * means).sum(axis=1)
    print(
        f"Stroke trial, resampled: {len(rows):,} patients, {compliance.trace() / 6:.0%} compliance"
    )
    print(f"{'uniform':10}regret {len(rows) * (worth.max() - worth.mean()):6.1f}")
    for sampler in ("ts", "ts_check", "ts_obs", "ts_lat"):
        found = regrets(sampler, compliance, means, len(rows), 100)
        print(f"{sampler:10}regret {found.mean():6.1f} ± {1.96 * found.std() / 10:.1f}", flush=True)


Outcome = Callable[[int], bool]
Policy = Callable[[np.ndarray, float, Outcome], int]


def ours() -> Policy:
    covariances, takes = new_models(ARMS, FEATURES + 1)

    def step(context: np.ndarray, draw: float, outcome: Outcome) -> int:
        arm, _ = pick(
            thompson.chances_of_best(*thompson.predictions(covariances, takes, context)), draw
        )
        expose(covariances[arm], context)
        if outcome(arm):
            takes[arm] += context
        return arm

    return step


def vowpal_wabbit(options: str) -> Policy:
    from vowpalwabbit import Workspace

    model = Workspace(f"--cb_explore {ARMS} {options} --quiet")

    def step(context: np.ndarray, draw: float, outcome: Outcome) -> int:
        line = "| " + " ".join(f"f{place}" for place in np.flatnonzero(context[1:]).tolist())
        chances = model.predict(line)
        arm = min(int(np.searchsorted(np.cumsum(chances), draw)), ARMS - 1)
        model.learn(f"{arm + 1}:{-int(outcome(arm))}:{chances[arm]} {line}")
        return arm

    return step


def race() -> None:
    """Take rates are logistic in 20 binary features, so neither side's model is the true one."""
    makers = {"newsloop": ours} | {
        f"VW {options}": lambda options=options: vowpal_wabbit(options)
        for options in ("--epsilon 0.05", "--bag 5", "--cover 3")
    }
    ours()(np.ones(FEATURES + 1), 0.5, bool)
    for name, make in makers.items():
        seconds = regret = 0.0
        for seed in range(5):
            random, policy = np.random.default_rng(seed), make()
            contexts = np.hstack([np.ones((ROUNDS, 1)), random.random((ROUNDS, FEATURES)) < 0.3])
            rates = 1 / (1 + np.exp(2 - contexts @ random.normal(0, 0.3, (FEATURES + 1, ARMS))))
            outcomes, draws = (
                (random.random(rates.shape) < rates).tolist(),
                random.random(ROUNDS).tolist(),
            )
            began = time.perf_counter()
            arms = [
                policy(x, d, o.__getitem__)
                for x, d, o in zip(contexts, draws, outcomes, strict=True)
            ]
            seconds += time.perf_counter() - began
            regret += (rates.max(axis=1) - rates[np.arange(ROUNDS), arms]).sum() / 5
        print(f"{name:20}{5 * ROUNDS / seconds:9,.0f} a second, regret {regret:.0f}")


if __name__ == "__main__":
    race()
    require_data()
    stroke_trial()
