"""IPS, SNIPS and DR with intervals on a simulated log, against Open Bandit Pipeline 0.5.7.

Run `python -m benchmarks.off_policy` (Linux; needs uv and about 6 GB of memory). Each side
runs in a process of its own and starts from the same logged rows. The peer runs this file
under Python 3.10, so imports of either side are late.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

ITEMS, SLOTS = 80, 3  # the shape of the Open Bandit Dataset
TARGET = np.arange(1, ITEMS + 1) / (ITEMS * (ITEMS + 1) / 2)
PREDICTED = 0.002 + 0.00005 * np.arange(ITEMS)
ESTIMATORS = ("ips", "snips", "dr")
PEER_HOME = Path(__file__).parents[1] / ".tools" / "obp"


def simulate(rows: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    action = random.integers(ITEMS, size=rows)
    return {
        "action": action,
        "position": random.integers(SLOTS, size=rows),
        "reward": (random.random(rows) < 1.2 * PREDICTED[action]).astype(float),
        "pscore": np.full(rows, 1 / ITEMS),
    }


def flat_columns(log: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        "reward": log["reward"],
        "propensity": log["pscore"],
        "target_propensity": TARGET[log["action"]],
        "predicted_reward": PREDICTED[log["action"]],
        "target_predicted_reward": np.full(log["action"].size, TARGET @ PREDICTED),
    }


def run_newsloop(rows: int) -> dict[str, Any]:
    from dataclasses import asdict

    from newsloop.evaluation.off_policy import Predictions
    from newsloop.evaluation.off_policy_report import Decisions, evaluate_policy

    log = simulate(rows)
    start = time.perf_counter()
    reward, propensity, target, *model = flat_columns(log).values()
    report = evaluate_policy(Decisions(reward, propensity, target, Predictions(*model)))
    return {"seconds": time.perf_counter() - start, **asdict(report)}


def run_peer(rows: int) -> dict[str, Any]:
    from unittest.mock import MagicMock

    # These estimators never call PyTorch. Leaving it out only lowers the peer's figures.
    for module in ("torch", "obp.policy.offline", "obp.policy.offline_continuous"):
        sys.modules[module] = MagicMock()
    from obp import ope

    log = simulate(rows)
    start = time.perf_counter()
    evaluation = ope.OffPolicyEvaluation(
        {**log, "context": np.zeros((rows, 1))},
        [
            ope.InverseProbabilityWeighting(estimator_name="ips"),
            ope.SelfNormalizedInverseProbabilityWeighting(estimator_name="snips"),
            ope.DoublyRobust(estimator_name="dr"),
        ],
    )
    inputs = {
        "action_dist": np.tile(TARGET[:, None], (rows, 1, SLOTS)),
        "estimated_rewards_by_reg_model": np.tile(PREDICTED[:, None], (rows, 1, SLOTS)),
    }
    values = evaluation.estimate_policy_values(**inputs)
    evaluation.estimate_intervals(**inputs, random_state=0)  # its default, 100 resamples
    seconds = time.perf_counter() - start
    return {"seconds": seconds, **{name: {"value": value} for name, value in values.items()}}


def write_table(rows: int) -> dict[str, Any]:
    import polars as pl

    pl.DataFrame(flat_columns(simulate(rows))).write_csv("log.csv")
    return {}


def install_peer(python: str) -> Path:
    if not (PEER_HOME / "pyvenv.cfg").exists():
        subprocess.run(["uv", "venv", "-q", "--python", python, PEER_HOME], check=True)
    excluded = PEER_HOME / "excluded.txt"
    excluded.write_text("torch\n")
    install = ["uv", "pip", "install", "-q", "--no-config", "--python", str(PEER_HOME)]
    packages = ["obp==0.5.7", "matplotlib==3.7.5"]
    subprocess.run([*install, "--excludes", excluded, *packages], check=True)
    return PEER_HOME / "bin" / "python"


def main() -> None:
    steps = {"newsloop": run_newsloop, "peer": run_peer, "table": write_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer-python", default="3.10", help="a version, or an interpreter's path")
    parser.add_argument("--step", choices=steps, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        print(json.dumps(steps[options.step](options.rows)))
        return

    from benchmarks.processes import measure

    step = [__file__, "--rows", str(options.rows), "--step"]
    command = Path(sys.executable).with_name("newsloop")
    peer_python = install_peer(options.peer_python)
    with tempfile.TemporaryDirectory() as folder:
        measure([sys.executable, *step, "table"], folder)
        peer = measure([peer_python, *step, "peer"], folder)
        results = {
            "Open Bandit Pipeline 0.5.7": peer,
            "newsloop, from arrays": measure([sys.executable, *step, "newsloop"], folder),
            "newsloop ope log.csv": measure([command, "ope", "log.csv", "--json"], folder),
        }
    print(f"{options.rows:,} simulated rows, {ITEMS} items, {SLOTS} slots")
    print(f"{'':28}{'estimate s':>11}{'process s':>11}{'CPU s':>8}{'peak MB':>9}{'value gap':>11}")
    for name, result in results.items():
        gap = max(abs(result[key]["value"] - peer[key]["value"]) for key in ESTIMATORS)
        seconds = f"{result['seconds']:.2f}" if "seconds" in result else ""
        print(
            f"{name:28}{seconds:>11}{result['wall']:11.2f}{result['cpu']:8.2f}"
            f"{result['megabytes']:9.0f}{gap:11.0e}"
        )


if __name__ == "__main__":
    main()
