"""Random, best single and contextual choice of variants, judged on logged exposures.

Each policy walks the log in time order and knows only the rows before.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel

from newsloop.config.pipeline import MemorySettings
from newsloop.data.schema import Tables, item_ids
from newsloop.evaluation.intervals import Estimate, clustered_mean
from newsloop.evaluation.off_policy import Predictions
from newsloop.evaluation.off_policy_report import Decisions, evaluate_policy
from newsloop.features import text
from newsloop.features.contests import CONTEXT_WIDTH, MAX_VARIANTS, expose, new_models
from newsloop.features.questions import Questions
from newsloop.features.replay import Replay
from newsloop.features.state import reader_name
from newsloop.recommender import thompson

POLICIES = ("random", "best_single", "contextual")
_MOST_ROWS = 200_000


class Exposure(NamedTuple):
    contest: str
    arms: int
    arm: int
    propensity: float
    context: np.ndarray
    reader: str
    took: bool = False


class PolicyValue(BaseModel):
    replay: Estimate | None
    snips: Estimate | None
    dr: Estimate | None
    effective_sample_size: float
    reasons: list[str]  # why the estimates cannot be relied on


def logged_exposures(tables: Tables, limits: MemorySettings) -> list[Exposure]:
    """Of variants; or, in a log with none, of a few articles that compete for single slots."""
    if not _has(tables, "variant_propensity"):
        return list(_single_slots(tables))[-_MOST_ROWS:]
    replay, found = Replay(tables, limits), []
    state = replay.state
    for event in replay.variant_events():
        reader = reader_name(event["user_id"], event["session_id"])
        unit, before = reader or event["request_id"], state.contest(event["item_id"])
        is_first = before and unit not in before.exposed
        state.learn_variant(event)
        contest = state.contests.get(event["item_id"])
        if is_first and contest and unit in contest.exposed and event["variant_propensity"]:
            arm = contest.variants.index(contest.proposed_to(unit) or "")
            context = contest.context(
                state.context_tokens(reader, event["device"], event["region"])
            )
            row = Exposure(
                event["item_id"],
                len(contest.variants),
                arm,
                event["variant_propensity"],
                context,
                unit,
            )
            found.append((row, contest))
    return [row._replace(took=contest.took(row.reader)) for row, contest in found[-_MOST_ROWS:]]


def _single_slots(tables: Tables) -> Iterator[Exposure]:
    arms = item_ids(tables.log).sort().to_list()
    if len(arms) > MAX_VARIANTS or not _has(tables, "propensity"):
        return
    pages = Questions(tables.events).pages.with_row_index()
    slots = pages.filter(pl.col("items").list.len() == 1).explode(
        "items", "clicked", "position", "propensity"
    )
    for slot in slots.drop_nulls("propensity").iter_rows(named=True):
        context, names = np.zeros(CONTEXT_WIDTH), ("position", "device", "region")
        context[
            [0, *(1 + text.token(name, str(slot[name])) % (CONTEXT_WIDTH - 1) for name in names)]
        ] = 1
        reader = slot["reader"] or f"\0{slot['index']}"
        yield Exposure(
            "",
            len(arms),
            arms.index(slot["items"]),
            slot["propensity"],
            context,
            reader,
            slot["clicked"],
        )


class _Learner:
    def __init__(self, arms: int) -> None:
        self._models, self._seen = new_models(arms, CONTEXT_WIDTH), np.ones((arms, 2))

    def means(self, policy: str, context: np.ndarray) -> np.ndarray:
        if policy == "contextual":
            return thompson.predictions(*self._models, context)[0]
        return np.asarray(self._seen[:, 1] / self._seen.sum(axis=1))

    def sample(self, policy: str, context: np.ndarray, random: np.random.Generator) -> int:
        if policy == "contextual":
            return int(random.normal(*thompson.predictions(*self._models, context)).argmax())
        missed, took = self._seen.T if policy == "best_single" else np.ones_like(self._seen.T)
        return int(np.argmax(random.beta(took, missed)))

    def learn(self, row: Exposure) -> None:
        self._seen[row.arm, int(row.took)] += 1
        expose(self._models[0][row.arm], row.context)
        self._models[1][row.arm] += row.took * row.context


def compare_policies(rows: list[Exposure], seed: int) -> dict[str, PolicyValue]:
    """SNIPS and DR judge each policy's best guess. Replay judges it as it would have explored."""
    arms = defaultdict[str, int](int)
    for row in rows:
        arms[row.contest] = max(arms[row.contest], row.arms)
    learners = {contest: _Learner(count) for contest, count in arms.items()}
    logged, (targets, expected) = np.zeros(len(rows)), np.zeros((2, len(POLICIES), len(rows)))
    for place, row in enumerate(rows):
        learner = learners[row.contest]
        single, own = (learner.means(policy, row.context)[: row.arms] for policy in POLICIES[1:])
        best = [single.argmax(), own.argmax()]
        targets[:, place] = 1 / row.arms, *(arm == row.arm for arm in best)
        logged[place], expected[:, place] = own[row.arm], (own.mean(), *own[best])
        learner.learn(row)
    took, chances = (
        np.array([getattr(row, name) for row in rows], float) for name in ("took", "propensity")
    )
    readers = pl.Series([row.reader for row in rows]).rank("dense").to_numpy().astype(int)
    values = {}
    for policy, target, predicted in zip(POLICIES, targets, expected, strict=True):
        report = evaluate_policy(
            Decisions(took, chances, target, Predictions(logged, predicted), readers)
        )
        kept = _replayed(policy, rows, arms, np.random.default_rng(seed))
        values[policy] = PolicyValue(
            replay=clustered_mean(took[kept], readers[kept]) if kept else None,
            **{
                name: getattr(report, name)
                for name in ("snips", "dr", "effective_sample_size", "reasons")
            },
        )
    return values


def _has(tables: Tables, column: str) -> bool:
    return bool(tables.log.select(pl.col(column).count()).collect(engine="streaming").item())


def _replayed(
    policy: str, rows: list[Exposure], arms: dict[str, int], random: np.random.Generator
) -> list[int]:
    """Li et al. 2011. A log that is not uniform is first thinned until it is."""
    least = min(row.propensity for row in rows)
    learners, kept = {contest: _Learner(count) for contest, count in arms.items()}, []
    for place, row in enumerate(rows):
        learner = learners[row.contest]
        if (
            random.random() * row.propensity < least
            and learner.sample(policy, row.context, random) == row.arm
        ):
            learner.learn(row)
            kept.append(place)
    return kept
