"""Lists for the ranker: pages that were shown, and what the nominators offered before a click."""

import math
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from newsloop.cluster import sharded
from newsloop.config import Settings
from newsloop.data.schema import Tables
from newsloop.errors import NewsloopError
from newsloop.features import ranking
from newsloop.features.jit import Array, kernel
from newsloop.features.pairs import scrambled
from newsloop.features.quantiles import Quantiles
from newsloop.features.questions import Questions, Split, sample, share_of_limits
from newsloop.features.replay import Replay
from newsloop.progress import tracked
from newsloop.recommender.candidates import SITE, Candidates
from newsloop.recommender.scorers import Nomination
from newsloop.releases import files
from newsloop.releases.models import TowerModels
from newsloop.training.rewards import activeness

_MANY_PAGES, _LONGEST_PAGE, _MOSTLY = 5000, 100, 0.75
_OUTCOMES = ("clicked", "dwell_seconds", "opinion", "position")
_TRENDING, _FOLLOWING = map(ranking.NAMES.index, ("click_share_30m", "follows_24h"))


@dataclass(frozen=True)
class ListExamples:
    """One row for each candidate, list after list."""

    features: Array
    clicked: Array
    weights: Array  # how many candidates a sampled one stands for
    dwell: Array  # NaN where unknown
    opinion: Array
    position: Array  # from 1; 0 where unknown
    # One for each list.
    lengths: Array
    readers: Array  # a number; -1 if anonymous
    activeness: Array  # then, and a day later
    given: Array
    for_exposure: Array

    @classmethod
    def build(cls, tables: Tables, split: Split, towers: TowerModels, settings: Settings) -> Self:
        questions, activity = _questions(tables, split, settings)
        work = partial(_read_lists, tables, questions, towers, settings)
        found = {
            n: rows
            for part in sharded("lists", work, len(questions), settings.cluster)
            for n, rows in part.items()
        }
        numbers, lists = list(found), list(found.values())
        if not any(outcomes[:, 0].any() for _, outcomes, _ in lists):
            raise NewsloopError(
                "No click in the log went to an article that was on offer, so the ranker has "
                "nothing to learn from. Add more days, or check that readers share articles."
            )
        features, outcomes, weights = (np.concatenate(part) for part in zip(*lists, strict=True))
        clicked, dwell, opinion, position = outcomes.T
        lengths = np.array([len(weights) for *_, weights in lists])
        kept = questions.select("reader", "time")[numbers]
        readers = kept["reader"].rank("dense").cast(pl.Int64).fill_null(-1).to_numpy()
        by_list = (
            lengths,
            readers,
            activeness(activity, kept),
            *(questions[name].to_numpy()[numbers] for name in ("given", "for_exposure")),
        )
        return cls(features, clicked, weights, dwell, opinion, position, *by_list)

    def sparsity(self) -> dict[str, float]:
        """For each group of features, the share of values that are unknown or zero."""
        rows = self.features[:: len(self.features) // 100_000 + 1]
        empty = dict(zip(ranking.NAMES, (np.nan_to_num(rows) == 0).mean(axis=0), strict=True))
        groups = ranking.GROUPS.items()
        return {group: float(np.mean([empty[name] for name in names])) for group, names in groups}

    def save_normalised(self, folder: Path, quantiles: Quantiles) -> None:
        (folder / files.QUANTILES).write_text(quantiles.model_dump_json())
        chunks = np.array_split(self.features, len(self.features) // 512 + 1)
        levels = np.concatenate([quantiles.normalise(rows).astype(np.float16) for rows in chunks])
        np.savez(folder / "lists.npz", allow_pickle=False, **vars(self) | {"features": levels})

    @classmethod
    def load_normalised(cls, folder: Path) -> Self:
        with np.load(folder / "lists.npz") as saved:
            return cls(*(saved[field.name] for field in fields(cls)))


def _questions(
    tables: Tables, split: Split, settings: Settings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Those to learn from, and every time that a reader was active."""
    asked, limits = Questions(tables.events, until=split.holdout_start), settings.examples
    wanted, share = pl.col("time") >= max(split.warmup_end, tables.since), share_of_limits(tables)
    pages = sample(asked.pages.filter(wanted), math.ceil(share * limits.max_pages), settings.seed)
    clicks, most = asked.clicks.filter(wanted), math.ceil(share * limits.max_clicks)
    if len(pages) >= share * _MANY_PAGES:
        most = min(most, len(pages) // 2)
    # Where nearly every click had a page, nominated lists tell only what the site chose to show.
    all_shown = bool(len(pages)) and clicks["was_shown"].sum() > len(clicks) * _MOSTLY
    questions = asked.together(pages, sample(clicks, most, settings.seed))
    activity = pl.concat([t.select("reader", "time") for t in (asked.pages, asked.clicks)])
    return questions.with_columns(for_exposure=~pl.col("given") & all_shown), activity.sort("time")


def _read_lists(
    tables: Tables, questions: pl.DataFrame, towers: TowerModels, settings: Settings, numbers: range
) -> dict[int, tuple[Array, Array, Array]]:
    questions, replay = questions[numbers.start : numbers.stop], Replay(tables, settings.memory)
    state, lists = replay.state, {}
    nomination = Nomination(state, towers, settings.nominators)
    stops = tracked("lists", replay.stops(questions["time"].to_numpy()), len(questions))
    for question, number, _ in zip(questions.iter_rows(named=True), numbers, stops, strict=True):
        moment = state.moment(*(question[key] for key in ("time", "reader", "device", "region")))
        given = question["given"]
        candidates = (
            Candidates.named(state, question["items"], SITE)
            if given
            else nomination.nominate(moment)
        )
        if len(candidates):
            features, outcomes = (
                nomination.features(moment, candidates, given=given),
                _outcomes(question, candidates),
            )
            # A page's articles are scored jointly, so it stays whole if it can.
            negatives = max(settings.examples.negatives, _LONGEST_PAGE * given)
            lists[number] = _thinned(features, outcomes, negatives, settings.seed, number)
    return lists


def _outcomes(question: dict[str, Any], candidates: Candidates) -> Array:
    """For each candidate: whether it was clicked, for how long, the opinion and the slot."""
    known = np.array([question[key] for key in _OUTCOMES], np.float32)
    if question["given"]:
        return np.ascontiguousarray(known.T)
    outcomes = np.zeros((len(candidates), len(_OUTCOMES)), np.float32)
    if question["items"][0] in candidates.ids:
        outcomes[candidates.ids.index(question["items"][0])] = known[:, 0]
    return outcomes


@kernel
def _thinned(
    features: Array, outcomes: Array, negatives: int, seed: int, number: int
) -> tuple[Array, Array, Array]:
    """Keep the clicks and about `negatives` others, the likelier rivals more often."""
    chances, kept = np.ones(len(features), np.float32), np.ones(len(features), np.bool_)
    if len(features) > negatives + 1:
        rivalry = np.sqrt(np.fmax(features[:, _TRENDING], features[:, _FOLLOWING]))
        rivalry += np.float32(0.25 * rivalry.mean())
        scale, first = negatives / rivalry.sum(), scrambled(scrambled(seed + 1) + number)
        for row in range(len(features)):
            chances[row] = min(max(rivalry[row] * scale, outcomes[row, 0]), 1)
            kept[row] = scrambled(first + row) / 2.0**64 + 0.5 < chances[row]
    return features[kept], outcomes[kept], np.reciprocal(chances[kept])
