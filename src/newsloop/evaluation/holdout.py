"""Ask several recommenders the same held-out questions, on a fresh fold of the log."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from newsloop.cluster import sharded
from newsloop.config import Settings
from newsloop.data.schema import Tables, before, item_ids
from newsloop.evaluation import metrics
from newsloop.evaluation.logged_lists import Trace, retrace
from newsloop.features import similarity
from newsloop.features.questions import Questions, sample
from newsloop.features.replay import Replay
from newsloop.progress import tracked
from newsloop.recommender.engine import Recommender
from newsloop.recommender.messages import Context, Request
from newsloop.releases.models import Release

# Put a page that was shown in order; find the next click in the whole catalogue.
PAGES, CATALOGUE = "pages", "catalogue"
RANKING_METRICS = ("auc", "mrr", "ndcg", "hit_rate", "nominated")
DIAL = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
_DIAL_QUESTIONS = 300
Question = dict[str, Any]
_SCHEMA = pl.Schema(
    {
        "policy": pl.String(),
        "question": pl.Int64(),
        "task": pl.String(),
        "reader": pl.Int64(),
        "served_by": pl.String(),  # the release whose list it was; null for imported events
        "was_shown": pl.Boolean(),
        "new_reader": pl.Boolean(),
        "new_article": pl.Boolean(),
        "items": pl.List(pl.String()),
        "scores": pl.List(pl.Float64()),
        "hits": pl.List(pl.Boolean()),
        "fell_back": pl.Boolean(),
        **dict.fromkeys((*RANKING_METRICS, "diversity", "milliseconds", "dial"), pl.Float64()),
    }
)


@dataclass(frozen=True)
class Answers:
    rows: pl.DataFrame  # one for each policy and question
    dial: pl.DataFrame  # the first policy's, at each setting of the diversity dial
    articles: int  # met in the held-out events
    # For each policy, how far apart its reader tower puts different readers.
    reader_spread: dict[str, float]
    traces: dict[str, list[Trace]]  # of the pages that were logged with propensities


def ask(
    tables: Tables,
    served: pl.DataFrame,
    start: float,
    releases: Mapping[str, Release | None],
    traced: Collection[str],
    settings: Settings,
) -> Answers:
    """Each list is answered from the events before it, as a server would have.

    The releases named in `traced` also retrace the pages that were logged with propensities.
    """
    decisions = served.select("request_id", "body", "logits", served_by="release")
    questions = _questions(tables, start, settings).join(
        decisions, on="request_id", how="left", maintain_order="left"
    )
    work = partial(_ask_some, tables, questions, start, releases, traced, settings)
    rows, dials, vectors, traces = zip(
        *sharded("questions", work, len(questions), settings.cluster), strict=True
    )
    readers = {name: [vector for part in vectors for vector in part[name]] for name in releases}
    return Answers(
        pl.concat(rows),
        pl.concat(dials),
        len(item_ids(tables.log.filter(~before(start)))),
        {name: metrics.spread(np.array(v)) for name, v in readers.items() if len(v) >= 30},
        {name: [trace for part in traces for trace in part[name]] for name in releases},
    )


def _ask_some(
    tables: Tables,
    questions: pl.DataFrame,
    start: float,
    releases: Mapping[str, Release | None],
    traced: Collection[str],
    settings: Settings,
    numbers: range,
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, list[np.ndarray]], dict[str, list[Trace]]]:
    replay = Replay(tables, settings.memory)
    state, k = replay.state, settings.evaluation.k
    policies = {name: Recommender(state, r, settings.lists) for name, r in releases.items()}
    vectors: dict[str, list[np.ndarray]] = {name: [] for name in policies}
    traces: dict[str, list[Trace]] = {name: [] for name in policies}
    rows, dial = [], []
    dial_every = len(questions) // _DIAL_QUESTIONS + 1
    questions = questions[numbers.start : numbers.stop]
    stops = tracked("questions", replay.stops(questions["time"].to_numpy()), len(questions))
    for question, number, _ in zip(questions.iter_rows(named=True), numbers, stops, strict=True):
        moment = state.moment(question["time"], question["reader"], None, None)
        is_new = not state.store.readers[moment.reader]["total_clicks"]
        about = {**question, "question": number, "reader": question["code"], "new_reader": is_new}
        for name, policy in policies.items():
            rows.append({**about, "policy": name, **_answer(policy, question, k, None)})
            if name in traced and (trace := retrace(policy, question)):
                traces[name].append(trace)
        if number % dial_every == 0:
            first = next(iter(policies.values()))
            dial += [{**about, "dial": at, **_answer(first, question, k, at)} for at in DIAL]
            for name, policy in policies.items():
                if policy.personalised and not is_new:
                    # At one fixed time, so that only the reader differs.
                    vectors[name].append(policy.personalised.vector(moment._replace(time=start)))
    return pl.from_dicts(rows, _SCHEMA), pl.from_dicts(dial, _SCHEMA), vectors, traces


def _questions(tables: Tables, start: float, settings: Settings) -> pl.DataFrame:
    asked, limit = Questions(tables.events), settings.evaluation.max_questions
    held_out = pl.col("time") >= start
    pages = sample(asked.pages.filter(held_out), limit, settings.seed)
    clicks = sample(asked.clicks.filter(held_out), limit, settings.seed)
    known = item_ids(tables.log.filter(before(start))).implode()
    targets = pl.col("items").list.gather(pl.col("clicked").list.eval(pl.element().arg_true()))
    own_code = -1 - pl.int_range(pl.len())
    return asked.together(pages, clicks).with_columns(
        targets=targets,
        new_article=targets.list.eval(~pl.element().is_in(known)).list.any(),
        task=pl.when("given").then(pl.lit(PAGES)).otherwise(pl.lit(CATALOGUE)),
        code=pl.col("reader").rank("dense").cast(pl.Int64).fill_null(own_code),
    )


def _answer(policy: Recommender, question: Question, k: int, dial: float | None) -> dict[str, Any]:
    given, targets = question["given"], set(question["targets"])
    request = Request.model_construct(
        user_id=question["user_id"],
        session_id=question["session_id"],
        context=Context.model_construct(device=question["device"], region=question["region"]),
        timestamp=question["time"],
        candidates=question["items"] if given else None,
        k=len(question["items"]) if given else k,
        explore=False,
        diversity=dial,
    )
    began = time.thread_time()
    decision = policy.recommend(request)
    milliseconds = 1000 * (time.thread_time() - began)
    items = [item["item_id"] for item in decision.items]
    hits = metrics.hits_of(items, targets)
    answer = {
        "items": items[:k],
        "scores": [item["score"] for item in decision.items],
        "hits": hits.tolist(),
        "milliseconds": milliseconds,
        "fell_back": decision.fallback is not None,
    }
    if len(items[:k]) > 1:
        rows = np.array([policy.state.articles.get(item, 0) for item in items[:k]], np.int32)
        answer["diversity"] = metrics.diversity(similarity.cosines(policy.state.store, rows, rows))
    if given and (hits.all() or not hits.any()):
        return answer
    if given:
        answer["auc"] = metrics.auc(hits)
    else:
        answer["nominated"] = float(not targets.isdisjoint(decision.candidates))
    return answer | {
        "mrr": metrics.reciprocal_rank(hits),
        "ndcg": metrics.ndcg(hits, len(targets), k),
        "hit_rate": metrics.hit_rate(hits, k),
    }
