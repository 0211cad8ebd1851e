"""Plan lists for readers with limited time. Arrays have one row for each list.

A reader sees the slots that fit in their budget, and picks one in proportion to its odds, or
nothing, which has odds of 1.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from newsloop.features.jit import Array, Record

SLOTS, SHORTLIST = 10, 50
Agent = Callable[[Mapping[str, Array]], Array]


class Step(NamedTuple):
    inputs: Array  # for each candidate
    values: Array  # the agent's; minus infinity where a candidate is placed or does not fit
    choice: Array
    gain: Array  # in the chance of a pick
    is_open: Array  # whether anything fitted


def plan(
    agent: Agent,
    logits: Array,
    costs: Array,
    budgets: Array,
    slots: int,
    noise: Array | None = None,
) -> Iterator[Step]:
    """Fill each slot with what the agent values most. Training adds `noise` to explore."""
    odds, lists = np.exp(np.clip(logits, -30, 10)), np.arange(len(logits))
    unplaced, left = np.ones(odds.shape, bool), budgets[:, None].astype(float)
    seen, usual = np.zeros((len(odds), 1)), costs.mean(axis=1, keepdims=True) + 1e-9
    for slot in range(slots):
        fits = unplaced & (costs < left)
        after, spare = seen + odds, np.maximum(left - costs, 0)
        gains = 1 / (1 + seen) - 1 / (1 + after)
        rest = np.maximum((odds * fits).sum(axis=1, keepdims=True) - odds, 0)
        columns = (
            (slots - slot) / SLOTS,
            gains,
            1 / (1 + after),
            1 / (1 + after + rest * spare / (spare + 10 * usual)),
            np.log(odds) / 4,
            np.minimum(costs / usual, 4),
            np.log1p(np.minimum(spare / usual, 20)),
            np.log1p(rest) / 2,
        )
        inputs = np.stack(np.broadcast_arrays(*columns), axis=2, dtype=np.float32)
        values = np.full(odds.shape, -np.inf)
        if fits.any():
            values[fits] = agent({"inputs": inputs[fits]})
        choice = (values if noise is None else values + noise[slot]).argmax(axis=1)
        is_open = fits[lists, choice]
        yield Step(inputs, values, choice, gains[lists, choice] * is_open, is_open)
        unplaced[lists, choice] = False
        left = left - (costs[lists, choice] * is_open)[:, None]
        seen = seen + (odds[lists, choice] * is_open)[:, None]


def bonuses(agent: Agent, logits: Array, costs: Array, budget: float, k: int) -> Array:
    """What to add to one list's logits so that the agent's choices lead, best first."""
    best = np.argsort(-logits, kind="stable")[:SHORTLIST]
    added, lead = np.zeros(len(logits)), np.ptp(logits) + 1
    for step in plan(
        agent, logits[None, best], costs[None, best], np.array([budget]), min(k, SLOTS)
    ):
        if not step.is_open[0]:
            break
        added[best[step.choice[0]]] = lead
    return added


def usual_budget(reader: Record) -> float | None:
    """The reader's mean reading time in a visit, if any was reported."""
    if not reader["timed_reads"] or not reader["visits"]:
        return None
    return float(
        reader["seconds"] / reader["timed_reads"] * reader["total_clicks"] / reader["visits"]
    )
