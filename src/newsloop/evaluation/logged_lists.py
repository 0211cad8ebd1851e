"""What a release would have earned on the lists that were logged with propensities."""

from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel

from newsloop.config.live import ListSettings
from newsloop.evaluation import slates
from newsloop.evaluation.intervals import Estimate, clustered_mean, effective_size
from newsloop.evaluation.off_policy import Predictions
from newsloop.evaluation.off_policy_report import (
    Decisions,
    OffPolicyReport,
    Overlap,
    evaluate_policy,
    examine_support,
)
from newsloop.eventlog.traffic import LONGEST_READ
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Context, Request
from newsloop.recommender.rules import NewRule, Rule

Metric = Literal["reading_time", "clicks"]
MAX_SLOTS, MAX_UNSUPPORTED, _FOLDS = 20, 0.2, 3


class Trace(NamedTuple):
    """One page. Each array has an entry for each slot, and a model's have one for each head."""

    reader: int
    served_by: str | None
    clicks: np.ndarray
    seconds: np.ndarray
    logged: np.ndarray  # propensities
    target: np.ndarray
    worth: np.ndarray  # the model's, of the article that was shown
    expected_worth: np.ndarray  # the same, averaged over the target's chances
    later_worth: np.ndarray  # slot by slot: of what the target would put in the slots below
    unsupported: float | None  # the share of the target's own list that the log could not show


class LoggedListsReport(BaseModel):
    metric: Metric
    lists: int
    served_by_live: bool
    logged: Estimate
    cascade_dr: Estimate
    cascade_ips: Estimate
    lift: Estimate  # of cascade-DR over what was logged, as a share of it
    effective_sample_size: float
    overlap: Overlap
    unsupported_share: float | None
    reasons: list[str]  # why the estimates cannot be relied on
    first_slot: OffPolicyReport


def retrace(policy: Recommender, page: dict[str, Any]) -> Trace | None:
    """None unless the page has a propensity for every slot from the top."""
    order = np.argsort(page["position"], kind="stable")[:MAX_SLOTS]
    columns = ("position", "propensity", "clicked", "dwell_seconds")
    positions, logged, clicks, seconds = (np.array(page[c], float)[order] for c in columns)
    if np.isnan(logged).any() or (positions != np.arange(1, len(order) + 1)).any():
        return None
    shown, slots = [page["items"][place] for place in order], len(order)
    request, rules, body = _as_asked(page, slots)
    if "rows" in body:  # a page of rows is not read from top to bottom
        return None
    found = policy.retrace(request, rules, shown, body.get("candidates"))
    if not policy.personalised or not len(found.candidates):
        return None
    given, reached = request.candidates is not None, len(found.places)
    heads = policy.personalised.inputs(policy.moment(request), found.candidates, given=given)[
        "heads"
    ]
    worth = np.column_stack([1 / (1 + np.exp(-heads[:, 0])), np.exp(np.minimum(heads[:, 1], 5))])
    target, (own, expected) = np.zeros(slots), np.zeros((2, slots, 2))
    target[:reached] = found.chances[np.arange(reached), found.places]
    own[:reached], expected[: len(found.chances)] = worth[found.places], found.chances @ worth
    later, best_first = np.zeros((slots, slots, 2)), np.argsort(-found.logits, kind="stable")
    for slot in range(len(found.chances)):
        below = best_first[~np.isin(best_first, found.places[:slot])][1 : slots - slot]
        later[slot, slot + 1 : slot + 1 + len(below)] = worth[below]
    unsupported = _unsupported(policy, page, request, rules, body) if body else None
    outcomes = clicks, np.minimum(np.nan_to_num(seconds), LONGEST_READ)
    return Trace(
        page["code"],
        page["served_by"],
        *outcomes,
        logged,
        target,
        own,
        expected,
        later,
        unsupported,
    )


def _as_asked(page: dict[str, Any], slots: int) -> tuple[Request, list[Rule], dict[str, Any]]:
    body = orjson.loads(page["body"]) if page["body"] else {}
    fields = {"user_id": page["user_id"], "session_id": page["session_id"], "k": slots}
    fields |= {"context": {"device": page["device"], "region": page["region"]}}
    fields |= body.get("request", {}) | {"timestamp": page["time"]}
    fields["context"] = Context.model_construct(**fields["context"])
    fields["candidates"] = body["candidates"] if fields.get("candidates") else None
    rules = [Rule(n, NewRule.model_construct(**r)) for n, r in enumerate(body.get("rules", ()))]
    return Request.model_construct(**fields), rules, body


def _unsupported(
    policy: Recommender,
    page: dict[str, Any],
    request: Request,
    rules: list[Rule],
    body: dict[str, Any],
) -> float:
    """Walk the target's own list with the logged scores, and count the slots with no chance."""
    wanted = policy.recommend(request.model_copy(update={"explore": False}), rules).items
    sampling = body["settings"]
    settings = ListSettings.model_construct(exploration_pool=sampling["pool"], **sampling)
    logger = Recommender(policy.state, None, settings, seed=0)
    ids, logits = [item["item_id"] for item in wanted], np.frombuffer(page["logits"]).copy()
    offered = set(body["candidates"])
    found = logger.retrace(
        request, rules, [i for i in ids if i in offered], body["candidates"], logits
    )
    possible = np.count_nonzero(found.chances[np.arange(len(found.places)), found.places])
    return 1 - possible / len(ids) if ids else 0.0


def evaluate_logged(traces: list[Trace], live: str, metric: str) -> LoggedListsReport | None:
    """On the live release's own lists if there are any, and else on all."""
    own = [trace for trace in traces if trace.served_by == live]
    if not (traces := own or traces):
        return None
    timed = metric == "reading_time" or (metric == "auto" and any(t.seconds.any() for t in traces))
    rewards = _padded([trace.seconds if timed else trace.clicks for trace in traces], 0)
    logged, target = (
        _padded([getattr(t, name) for t in traces], 1) for name in ("logged", "target")
    )
    readers = np.array([trace.reader for trace in traces])
    worth, expected, later = (
        _padded([getattr(trace, name)[..., int(timed)] for trace in traces], 0)
        for name in ("worth", "expected_worth", "later_worth")
    )
    scale = _cross_fitted_scale(rewards, worth, readers)
    onward = np.einsum("lsb,lb->ls", later, scale)
    predictions = Predictions(scale * worth + onward, scale * expected + onward)
    ratios, earned = target / logged, rewards.sum(axis=1)
    scores = slates.cascade_scores(ratios, rewards, predictions)
    weights = slates.reward_weighted(ratios, rewards)
    whole = Decisions(earned, logged.prod(axis=1), target.prod(axis=1), readers=readers)
    overlap, reasons = examine_support(whole, weights)
    shares = [trace.unsupported for trace in traces if trace.unsupported is not None]
    if shares and np.mean(shares) > MAX_UNSUPPORTED:
        reasons.append(f"The log could never have shown {np.mean(shares):.0%} of what it chooses.")
    first = Predictions((scale * worth)[:, 0], (scale * expected)[:, 0])
    return LoggedListsReport(
        metric="reading_time" if timed else "clicks",
        lists=len(traces),
        served_by_live=bool(own),
        logged=clustered_mean(earned, readers),
        cascade_dr=clustered_mean(scores, readers),
        cascade_ips=clustered_mean(slates.cascade_scores(ratios, rewards), readers),
        lift=clustered_mean((scores - earned) / (earned.mean() or 1), readers),
        effective_sample_size=effective_size(weights),
        overlap=overlap,
        unsupported_share=float(np.mean(shares)) if shares else None,
        reasons=reasons,
        first_slot=evaluate_policy(
            Decisions(rewards[:, 0], logged[:, 0], target[:, 0], first, readers)
        ),
    )


def _cross_fitted_scale(rewards: np.ndarray, worth: np.ndarray, readers: np.ndarray) -> np.ndarray:
    """Each slot's reward for a unit of predicted worth, as other readers' lists show it."""
    scale = np.zeros_like(rewards)
    for fold in range(_FOLDS):
        own = readers % _FOLDS == fold
        earned, predicted = rewards[~own], worth[~own]
        known = predicted > 0
        overall = earned[known].sum() / (predicted.sum() or 1)
        scale[own] = ((earned * known).sum(axis=0) + overall) / (predicted.sum(axis=0) + 1)
    return scale


def _padded(arrays: list[np.ndarray], filler: float) -> np.ndarray:
    slots = max(map(len, arrays))
    return np.array([np.pad(a, (0, slots - len(a)), constant_values=filler) for a in arrays], float)
