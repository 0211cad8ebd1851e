"""What the held-out answers say about each policy, alone and beside its rivals."""

from collections.abc import Mapping

import polars as pl
from pydantic import BaseModel

from newsloop.evaluation.holdout import CATALOGUE, PAGES, RANKING_METRICS, Answers
from newsloop.evaluation.intervals import Estimate, clustered_mean
from newsloop.evaluation.logged_lists import LoggedListsReport
from newsloop.releases.pointer import TRENDING

SEGMENTS = {
    "all": pl.lit(True),
    "new_readers": pl.col("new_reader"),
    "new_articles": pl.col("new_article"),
}
_CALIBRATION_BINS = 10


class Scores(BaseModel):
    questions: int
    metrics: dict[str, Estimate]


class Lift(BaseModel):
    """A paired difference, as a share of the rival's mean."""

    questions: int
    relative: Estimate | None


class PolicyReport(BaseModel):
    release: str
    tasks: dict[str, dict[str, Scores]]  # by task, then segment
    calibration_error: float | None
    coverage: float | None
    diversity: Estimate | None
    overlap: float | None  # between the lists of two readers at about one time
    reader_spread: float | None
    fallback_rate: float
    median_ms: float
    ndcg_against: dict[str, dict[str, Lift]] = {}  # by rival, then segment
    long_term: bool = False
    off_policy: LoggedListsReport | None = None


class Evaluation(BaseModel):
    simulated: bool
    holdout_start: float
    k: int
    candidates: dict[str, PolicyReport]
    rivals: dict[str, PolicyReport]  # trending, and the live release and the anchor if trained

    def headline(self) -> dict[str, dict[str, dict[str, float]]]:
        """The figures for `dvc metrics`."""
        return {
            name: {
                task: {metric: round(e.value, 5) for metric, e in segments["all"].metrics.items()}
                for task, segments in report.tasks.items()
            }
            for name, report in (self.candidates | self.rivals).items()
        }


def describe_policy(answers: Answers, policy: str) -> PolicyReport:
    rows = answers.rows.filter(policy=policy)
    lists = rows.filter(task=CATALOGUE)
    bins = calibration(rows)
    gap = (bins["predicted"] - bins["observed"]).abs() * bins["rows"]
    return PolicyReport(
        release=policy,
        tasks={
            task: {name: _scores(part.filter(segment)) for name, segment in SEGMENTS.items()}
            for task in (PAGES, CATALOGUE)
            if len(part := rows.filter(task=task).drop_nulls("ndcg"))
        },
        calibration_error=float(gap.sum()) / float(bins["rows"].sum()) if len(bins) else None,
        coverage=_coverage(lists, answers.articles) if len(lists) else None,
        diversity=_mean(lists, "diversity"),
        overlap=_overlap(lists),
        reader_spread=answers.reader_spread.get(policy),
        fallback_rate=rows.select(pl.col("fell_back").mean().fill_null(0)).item(),
        median_ms=rows.select(pl.col("milliseconds").median().fill_null(0)).item(),
    )


def compare(answers: Answers, policy: str, rivals: Mapping[str, str]) -> dict[str, dict[str, Lift]]:
    """`rivals` maps each role to the policy that answered for it."""
    own = answers.rows.filter(policy=policy)
    lifts = {}
    for role, rival in rivals.items():
        pairs = own.with_columns(rival=answers.rows.filter(policy=rival)["ndcg"])
        scored = pairs.drop_nulls(["ndcg", "rival"])
        pairs = scored.filter(_is_fair(role))
        lifts[role] = {name: _lift(pairs.filter(segment)) for name, segment in SEGMENTS.items()}
        lifts[role][CATALOGUE] = _lift(scored.filter(pl.col("served_by").is_null(), task=CATALOGUE))
    return lifts


def _is_fair(rival: str) -> pl.Expr:
    """Readers click what is shown, and mostly at the top, so a log flatters whoever made it.

    That rules out the catalogue task for clicks that had a page, and newsloop's own lists
    for comparing releases with each other.
    """
    served_by = pl.col("served_by")
    is_neutral = served_by.ne_missing(TRENDING) if rival == TRENDING else served_by.is_null()
    return is_neutral & ((pl.col("task") == PAGES) | ~pl.col("was_shown"))


def calibration(rows: pl.DataFrame) -> pl.DataFrame:
    """Scores against clicks in bins of equal size: on pages that were shown, if there are any."""
    listed = rows.filter(task=PAGES) if PAGES in rows["task"] else rows
    pairs = listed.select("scores", "hits").explode("scores", "hits").drop_nulls()
    return (
        pairs.sort("scores", maintain_order=True)
        .group_by(bin=pl.int_range(pl.len()) * _CALIBRATION_BINS // pl.len(), maintain_order=True)
        .agg(predicted=pl.col("scores").mean(), observed=pl.col("hits").mean(), rows=pl.len())
    )


def dial_costs(answers: Answers) -> pl.DataFrame:
    lists = answers.dial
    if CATALOGUE in lists["task"]:
        lists = lists.filter(task=CATALOGUE)
    coverage = pl.col("items").explode().drop_nulls().n_unique() / max(answers.articles, 1)
    means = pl.col("ndcg", "diversity").mean()
    return lists.group_by("dial", maintain_order=True).agg(means, coverage=coverage)


def _mean(rows: pl.DataFrame, column: str) -> Estimate | None:
    rows = rows.drop_nulls(column)
    return clustered_mean(rows[column].to_numpy(), rows["reader"].to_numpy()) if len(rows) else None


def _scores(rows: pl.DataFrame) -> Scores:
    means = {metric: mean for metric in RANKING_METRICS if (mean := _mean(rows, metric))}
    return Scores(questions=len(rows), metrics=means)


def _lift(pairs: pl.DataFrame) -> Lift:
    # A rival that finds nothing would make any gain infinite.
    base = pl.col("rival").mean().clip(lower_bound=1e-3)
    gains = pairs.with_columns(gain=(pl.col("ndcg") - pl.col("rival")) / base)
    return Lift(questions=len(pairs), relative=_mean(gains, "gain"))


def _coverage(lists: pl.DataFrame, articles: int) -> float:
    """Distinct articles recommended, for each article that readers met in the same period."""
    return lists["items"].explode().drop_nulls().n_unique() / max(articles, 1)


def _overlap(lists: pl.DataFrame) -> float | None:
    items = pl.col("items")
    shared = items.list.set_intersection(items.shift()).list.len() / items.list.len()
    neighbours = (pl.col("reader") != pl.col("reader").shift()) & (items.list.len() > 0)
    overlap: float | None = (
        lists.filter(~pl.col("new_reader")).select(shared.filter(neighbours).mean()).item()
    )
    return overlap
