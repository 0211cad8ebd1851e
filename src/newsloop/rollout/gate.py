"""Judge candidates on offline evidence: promote, try on a canary, or reject."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from newsloop.config.pipeline import GateSettings
from newsloop.evaluation.holdout import CATALOGUE
from newsloop.evaluation.report import Evaluation, Lift, PolicyReport
from newsloop.releases.pointer import TRENDING

Outcome = Literal["pass", "undecided", "fail"]
Verdict = Literal["promote", "canary", "reject", "unchanged"]
_STANDING = ("promote", "unchanged", "canary", "reject")
MAX_EXPORT_ERROR = 1e-3
MIN_READER_SPREAD = 1e-4
_NEW_READER_MARGIN = 0.1


class Check(BaseModel):
    name: str
    outcome: Outcome
    value: float | None
    low: float | None = None
    high: float | None = None
    must_be: Literal["above", "below"]
    threshold: float

    def __str__(self) -> str:
        value = "unmeasured" if self.value is None else f"{self.value:.3g}"
        interval = "" if self.low is None else f" ({self.low:.3g} to {self.high:.3g})"
        return f"{self.name} is {value}{interval} and must be {self.must_be} {self.threshold:.3g}"


class Judgement(BaseModel):
    policy: str
    release: str
    verdict: Verdict
    reason: str
    checks: list[Check]


class GateReport(BaseModel):
    live: str  # what the candidates were judged against
    judgements: list[Judgement]  # the favoured one first


def judge_all(evaluation: Evaluation, export_error: float, settings: GateSettings) -> GateReport:
    def standing(judgement: Judgement) -> tuple[int, bool, float]:
        own = evaluation.candidates[judgement.policy]
        lift = own.ndcg_against[TRENDING]["all"].relative
        return _STANDING.index(judgement.verdict), own.long_term, -(lift.value if lift else 0)

    judgements = [
        _judge(name, evaluation, export_error, settings) for name in evaluation.candidates
    ]
    if any(j.policy == "supervised" and j.verdict == "reject" for j in judgements):
        for judgement in judgements:
            if judgement.verdict == "canary":
                judgement.verdict = "reject"
                judgement.reason = "It is built on the supervised ranker, which was rejected."
    return GateReport(live=_live(evaluation).release, judgements=sorted(judgements, key=standing))


def _live(evaluation: Evaluation) -> PolicyReport:
    return evaluation.rivals.get("live", evaluation.rivals[TRENDING])


def _judge(
    policy: str, evaluation: Evaluation, export_error: float, settings: GateSettings
) -> Judgement:
    own, live = evaluation.candidates[policy], _live(evaluation)
    checks = [*_comparisons(own, settings), *_guardrails(own, live, export_error, settings)]
    failed = [str(check) for check in checks if check.outcome == "fail"]
    undecided = [str(check) for check in checks if check.outcome == "undecided"]
    verdict: Verdict
    if own.release == live.release:
        verdict, reason = "unchanged", "It is the live release."
    elif failed:
        verdict, reason = "reject", f"It failed a check: {'; '.join(failed)}."
    elif own.long_term:
        verdict, reason = "canary", "A long-term policy is judged on live readers."
    elif undecided:
        verdict, reason = "canary", f"Offline evidence is too thin: {'; '.join(undecided)}."
    else:
        than_live = " and is no worse than the live release" * (live.release != TRENDING)
        verdict, reason = "promote", f"It beats trending{than_live}."
    return Judgement(
        policy=policy, release=own.release, verdict=verdict, reason=reason, checks=checks
    )


def _comparisons(own: PolicyReport, settings: GateSettings) -> Iterator[Check]:
    logged = own.off_policy
    is_live_log = logged and logged.served_by_live and logged.lists >= settings.min_questions
    if logged and is_live_log:
        lift = Lift(questions=0 if logged.reasons else logged.lists, relative=logged.lift)
        yield _bounded(f"off-policy lift in {logged.metric}", lift, -settings.margin, settings)
    for rival, lifts in own.ndcg_against.items():
        if rival == TRENDING:
            yield _bounded("nDCG lift over trending", lifts["all"], 0, settings)
        elif not own.long_term and (
            lifts["all"].questions >= settings.min_questions or not is_live_log
        ):
            yield _bounded(f"nDCG lift over {rival}", lifts["all"], -settings.margin, settings)


def _bounded(name: str, lift: Lift, least: float, settings: GateSettings) -> Check:
    """Passes or fails only if the whole interval lies on one side."""
    check = Check(name=name, outcome="undecided", value=None, must_be="above", threshold=least)
    if estimate := lift.relative:
        check.value, check.low, check.high = estimate.value, estimate.low, estimate.high
    if (
        check.low is not None
        and check.high is not None
        and lift.questions >= settings.min_questions
    ):
        check.outcome = (
            "pass" if check.low > least else "fail" if check.high < least else "undecided"
        )
    return check


def _guardrails(
    own: PolicyReport, live: PolicyReport, export_error: float, settings: GateSettings
) -> Iterator[Check]:
    """These catch what is broken. Where they cannot be measured, they hold nothing up."""
    kept = 1 - settings.guardrail_tolerance
    if own.coverage is not None and live.coverage is not None:
        yield _limit("coverage", own.coverage, "above", kept * live.coverage)
    if own.diversity and live.diversity:
        yield _limit("diversity", own.diversity.value, "above", kept * live.diversity.value)
    if own.overlap is not None:
        most = max(settings.max_overlap, live.overlap or 0)
        yield _limit("overlap between readers", own.overlap, "below", most)
    if own.reader_spread is not None:
        yield _limit("spread of reader vectors", own.reader_spread, "above", MIN_READER_SPREAD)
    newcomers = own.ndcg_against.get("live", own.ndcg_against[TRENDING])["new_readers"]
    if newcomers.questions >= settings.min_questions:
        check = _bounded("nDCG lift for new readers", newcomers, -_NEW_READER_MARGIN, settings)
        yield check if check.outcome == "fail" else check.model_copy(update={"outcome": "pass"})
    if whole := own.ndcg_against[TRENDING].get(CATALOGUE):
        check = _bounded(
            "catalogue nDCG lift over trending", whole, -settings.guardrail_tolerance, settings
        )
        # The site's own choices flatter trending here, so only live readers can convict.
        yield check.model_copy(
            update={"outcome": "undecided" if check.outcome == "fail" else "pass"}
        )
    yield _limit("fallback rate", own.fallback_rate, "below", 0)
    yield _limit("median latency in ms", own.median_ms, "below", settings.max_latency_ms)
    yield _limit("export error", export_error, "below", MAX_EXPORT_ERROR)


def _limit(name: str, value: float, must_be: Literal["above", "below"], threshold: float) -> Check:
    holds = value >= threshold if must_be == "above" else value <= threshold
    outcome: Outcome = "pass" if holds else "fail"
    return Check(name=name, outcome=outcome, value=value, must_be=must_be, threshold=threshold)
