from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from newsloop.errors import NewsloopError
from newsloop.evaluation.off_policy import Predictions
from newsloop.evaluation.off_policy_report import Decisions, evaluate_policy

ESTIMATORS = ("ips", "snips", "dm", "dr", "switch_dr", "shrinkage_dr")
HEADER = "reward,propensity,target_propensity"
TINY = f"""{HEADER},predicted_reward,target_predicted_reward
1,0.8,0.2,0.4,0.56
0,0.8,0.2,0.4,0.56
0,0.8,0.2,0.4,0.56
1,0.2,0.8,0.6,0.56
"""


def simulate(seed, logger=(0.8, 0.2), target=(0.2, 0.8), rates=(0.3, 0.6), readers=200, visits=10):
    """Readers click more or less than average, and the reward model is wrong."""
    random = np.random.default_rng(seed)
    logger, target, rates = map(np.array, (logger, target, rates))
    reader = np.repeat(np.arange(readers), visits)
    action = random.choice(logger.size, reader.size, p=logger)
    keenness = random.uniform(0.4, 1.6, readers)[reader]
    rewards = (random.random(reader.size) < rates[action] * keenness).astype(float)
    model = Predictions(np.full(reader.size, 0.4), np.full(reader.size, 0.4))
    return Decisions(rewards, logger[action], target[action], model, reader)


def table(log):
    return {
        "reward": log.rewards,
        "propensity": log.propensities,
        "target_propensity": log.target_propensities,
    }


def test_worked_example(analyse):
    report = analyse("ope", TINY, "--switch-threshold", "2", "--shrinkage", "4")
    expected = [1.0625, 0.8947, 0.56, 0.9475, 0.5475, 0.6277]
    assert [report[name]["value"] for name in ESTIMATORS] == pytest.approx(expected, abs=5e-5)
    assert report["effective_sample_size"] == pytest.approx(1.394, abs=5e-4)
    assert report["verdict"] is None


@pytest.mark.parametrize(
    ("logger", "weighted", "modelled", "effective"),
    [
        (
            "random",
            [0.003612345679, 0.003631444387],
            [0.004633333333, 0.003639815556, 0.005319792593, 0.004374959411],
            7516,
        ),
        (
            "bts",
            [0.002669965373, 0.002695592384],
            [0.004633333333, 0.002732345243, 0.005017602066, 0.004707986125],
            213,
        ),
    ],
)
def test_matches_open_bandit_pipeline(analyse, public_data, logger, weighted, modelled, effective):
    log = pl.read_csv(public_data(f"obd/{logger}/all/all.csv"), infer_schema_length=None)
    target, predicted = np.arange(1, 81) / 3240, 0.002 + 0.00005 * np.arange(80)
    columns = {
        "reward": log["click"],
        "propensity": log["propensity_score"],
        "target_propensity": target[log["item_id"]],
        "predicted_reward": predicted[log["item_id"]],
        "target_predicted_reward": np.full(log.height, target @ predicted),
    }
    report = analyse("ope", columns, "--switch-threshold", "1.5", "--shrinkage", "2")
    values = [report[name]["value"] for name in ESTIMATORS]
    assert values == pytest.approx(weighted + modelled, abs=1e-9, rel=0)
    assert round(report["effective_sample_size"]) == effective


def test_intervals_cover_the_simulated_truth():
    truths = dict.fromkeys(("ips", "snips", "dr", "switch_dr", "shrinkage_dr"), 0.54)
    truths |= {"logged": 0.36, "difference": 0.18}
    trials, covered = 1000, Counter()
    for seed in range(trials):
        report = vars(evaluate_policy(simulate(seed)))
        covered.update(n for n, truth in truths.items() if report[n].low <= truth <= report[n].high)
    assert all(0.93 <= covered[name] / trials <= 0.98 for name in truths), covered


def test_chosen_thresholds_beat_plain_dr_when_weights_are_heavy():
    logger = np.geomspace(1, 0.0005, 20)
    policies = {"logger": logger / logger.sum(), "target": np.full(20, 0.05)}
    reports = [
        evaluate_policy(simulate(seed, **policies, rates=[0.41] * 20)) for seed in range(100)
    ]
    error = {
        name: np.mean([(getattr(report, name).value - 0.41) ** 2 for report in reports])
        for name in ("dr", "switch_dr", "shrinkage_dr")
    }
    assert max(error["switch_dr"], error["shrinkage_dr"]) < 0.8 * error["dr"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1e6, 1e6), st.lists(st.floats(1e-6, 1), min_size=2, max_size=30))
def test_a_constant_reward_gives_snips_zero_width(reward, propensities):
    rows = len(propensities)
    log = Decisions(np.full(rows, reward), np.array(propensities), np.full(rows, 0.3))
    snips = evaluate_policy(log).snips
    assert snips.low == snips.value == snips.high == reward


@pytest.mark.parametrize(
    ("target", "verdict"),
    [((0.2, 0.8), "better"), ((1, 0), "worse"), ((0.8, 0.2), "inconclusive")],
)
def test_verdicts(analyse, target, verdict):
    columns = table(simulate(0, target=target))
    report = analyse("ope", columns)
    assert (report["verdict"], report["reasons"], report["dr"]) == (verdict, [], None)
    assert verdict in analyse("ope", columns, as_json=False).splitlines()[-1]


def test_a_target_that_earns_nothing_is_worse():
    assert evaluate_policy(simulate(0, target=(0, 1), rates=(0.3, 0))).verdict == "worse"


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        ({"logger": (0.5, 0.5, 0), "target": (0.1, 0.7, 0.2), "rates": (0.3, 0.6, 0)}, "never"),
        ({"logger": (1, 0), "target": (0, 1)}, "none of the logged actions"),
        ({"logger": (1, 0), "target": (1, 0)}, "never explored"),
        ({"readers": 100, "visits": 1}, "effective sample size"),
        ({"readers": 5, "visits": 400}, "number of readers"),
        ({"readers": 1, "visits": 2000}, "number of readers"),
        ({"rates": (0.002, 0.002)}, "number of clicks"),
    ],
)
def test_no_verdict_where_the_log_cannot_support_one(analyse, world, reason):
    log = simulate(1, **world)
    columns = table(log) | {"user_id": log.readers}
    assert analyse("ope", columns)["verdict"] is None
    text = analyse("ope", columns, as_json=False)
    assert "Effective sample size" in text
    assert "Overlap" in text
    assert reason in text.partition("No verdict.")[2]


def test_headers_match_whatever_their_spacing(analyse):
    report = analyse(
        "ope", "Reward,Propensity,Target Propensity,userId\n1,0.5,0.5,a\n0,0.5,0.5,a\n"
    )
    assert (report["readers"], report["ips"]["value"]) == (1, 0.5)


def test_reader_ids_are_text_and_anonymous_rows_stand_alone(analyse):
    rows = "".join(f"TRUE,0.5,0.5,{reader}\n" for reader in ("007", "7", "7", "", ""))
    report = analyse("ope", f"{HEADER.upper()},User_Id\n{rows}")
    assert (report["readers"], report["ips"]["value"]) == (4, 1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("reward,target_propensity\n1,0.5\n", [], "cannot be recovered"),
        (f"{HEADER}\n1,0.5,0.5\n1,,0.5\n", [], "row 2.*cannot be recovered"),
        (f"{HEADER}\n1,0.5,0.5\n1,0,0.5\n", [], "row 2: 'propensity' is '0'"),
        (f"{HEADER}\n1,0.5,50\n", [], "'target_propensity' is '50'"),
        (f"{HEADER}\nlots,0.5,0.5\n", [], "'reward' is 'lots'"),
        (f"{HEADER}\ninf,0.5,0.5\n", [], "'reward' is 'inf'"),
        (f"{HEADER}\n,0.5,0.5\n", [], "'reward' is empty"),
        (f"{HEADER}\n", [], "no rows"),
        (f"{HEADER},predicted_reward\n1,0.5,0.5,1\n", [], "no column 'target_predicted_reward'"),
        (f"{HEADER}\n1,0.5,0.5\n", ["--shrinkage", "2"], "needs the columns"),
        (TINY, ["--switch-threshold", "0"], "above 0"),
    ],
)
def test_bad_input_is_explained(analyse, text, options, message):
    with pytest.raises(NewsloopError, match=message):
        analyse("ope", text, *options)
