import numpy as np
import onnx
import pytest

from newsloop.config.pipeline import GateSettings
from newsloop.evaluation import metrics
from newsloop.evaluation.intervals import Estimate
from newsloop.evaluation.report import Evaluation, Lift
from newsloop.releases.registry import Registry
from newsloop.rollout.gate import judge_all
from newsloop.rollout.release import act_on_verdict
from tests.support import configure, train


def test_ranking_metrics():
    hits = np.array([True, False, True, False])
    assert metrics.ndcg(hits, 2, 10) == pytest.approx(0.9197, abs=1e-4)
    assert (metrics.auc(hits), metrics.reciprocal_rank(hits[1:])) == (0.75, 0.5)


def test_a_model_trained_on_shuffled_labels_is_refused(trained):
    path, random = trained.artifacts / "examples/lists.npz", np.random.default_rng(0)
    lists = dict(np.load(path))
    lists["features"] = random.permutation(lists["features"])
    np.savez(path, **lists)
    live = Registry(trained).pointer().live
    trained = configure(
        trained.root, ranker={"epochs": 2}, dqn={"epochs": 1}, evaluation={"max_questions": 2000}
    )
    outcome = train(trained, first="ranker")
    assert (outcome.judgement.verdict, outcome.live) == ("reject", live)
    assert "nDCG lift over" in outcome.judgement.reason


def test_a_constant_reader_tower_trips_a_guardrail(trained):
    path = trained.artifacts / "retrieval/reader_tower.onnx"
    model = onnx.load(path)
    for weights in model.graph.initializer:
        if len(weights.dims) == 2:
            zeros = np.zeros_like(onnx.numpy_helper.to_array(weights))
            weights.CopyFrom(onnx.numpy_helper.from_array(zeros, weights.name))
    onnx.save(model, path)
    trained = configure(trained.root, evaluation={"max_questions": 100})
    assert "spread of reader vectors" in train(trained, first="package").judgement.reason


@pytest.mark.parametrize(
    ("trending", "live", "anchor", "verdict"),
    [
        ((0.1, 0.2), (-0.01, 0.01), (-0.01, 0.01), "promote"),
        ((-0.1, 0.2), (-0.01, 0.01), (-0.01, 0.01), "canary"),
        ((0.1, 0.2), (-0.05, 0.05), (-0.01, 0.01), "canary"),
        ((-0.2, -0.1), (0.1, 0.2), (0.1, 0.2), "reject"),
        ((0.1, 0.2), (-0.015, -0.01), (-0.04, -0.03), "reject"),
    ],
)
def test_verdicts(trained_once, trending, live, anchor, verdict):
    evaluation = Evaluation.model_validate_json(
        (trained_once.reports / "evaluation.json").read_text()
    )
    del evaluation.candidates["dqn"]
    for candidate in evaluation.candidates.values():
        for rival, bounds in (("trending", trending), ("live", live), ("anchor", anchor)):
            lift = Lift(questions=1000, relative=Estimate(np.mean(bounds), *bounds))
            candidate.ndcg_against[rival] = {
                "all": lift,
                "new_readers": Lift(questions=0, relative=None),
            }
    assert judge_all(evaluation, 0, GateSettings()).judgements[0].verdict == verdict
    assert judge_all(evaluation, 0.1, GateSettings()).judgements[0].verdict == "reject"


def test_a_release_that_was_rolled_back_does_not_return_by_itself(trained):
    Registry(trained).rollback(by="test", reason="")
    assert act_on_verdict(trained).live == "trending"
