"""Fill a list slot by slot, recording the exact chance of each choice given those above it."""

import math
from typing import NamedTuple

import numpy as np

from newsloop.features import layout, similarity, traits
from newsloop.features.jit import Array, kernel, leaf_kernel
from newsloop.features.layout import Store
from newsloop.features.traits import Moment
from newsloop.recommender.rules import Constraints

# An article is new while it is this young and has been met this seldom.
NEW_FOR_SECONDS, NEW_UNTIL_CLICKS, NEW_UNTIL_SHOWN = 6 * layout.HOUR, 20, 200
_COMPARED_READS = 5
_USUAL_READ_SECONDS = 60.0


class Sampling(NamedTuple):
    diversity: float
    exploration: float  # the chance that a slot is drawn from the best `pool`, by their odds
    pool: int
    new_article_chance: float
    time_budget: float


@kernel
def compose(
    store: Store,
    moment: Moment,
    rows: Array,
    logits: Array,
    perturbed: Array,
    rules: Constraints,
    sampling: Sampling,
    keep_all: bool,
    draws: Array,
    forced: Array,
) -> tuple[Array, Array, Array, Array]:
    """Places of the chosen candidates, and their propensities. `draws` are uniform, one a slot.

    With `keep_all`, candidates that break a cap come last instead of dropping out.
    The first slots take the places in `forced`, and the third result has every candidate's
    chance at each of them. If there are `perturbed` logits the two rankings are interleaved,
    and the fourth result is the chance that each slot came from that one.
    """
    count, slots = len(rows), min(len(draws), len(rows))
    chosen, propensities = np.empty(slots, np.int64), np.empty(slots)
    unplaced, allowed = np.ones(count, np.bool_), np.empty(count, np.bool_)
    placed = np.zeros(len(rules.groups), np.int64)
    utility, chances = logits.copy(), np.empty(count)
    is_new, costs = _newness(store, moment, rows, sampling), reading_costs(store, rows)
    familiarity, sameness = _familiarity(store, moment, rows, sampling), np.zeros(count)
    budget, spread = sampling.time_budget, max(logits.max() - logits.min(), 1.0)
    table = np.zeros((len(forced), count))
    credits, theirs = np.zeros(slots), np.zeros(count)
    for slot in range(slots):
        for place in range(count):
            allowed[place] = unplaced[place] and costs[place] <= budget
        if not _narrow(allowed, rules, placed, unplaced, slot, slots, keep_all):
            return chosen[:slot], propensities[:slot], table, credits[:slot]
        if sampling.diversity:
            for place in range(count):
                penalty = spread * (sameness[place] + familiarity[place])
                utility[place] = logits[place] - sampling.diversity * (logits[place] + penalty)
        if len(perturbed):
            theirs = by_rank(utility - logits + perturbed, allowed) / 2
            chances = by_rank(utility, allowed) / 2 + theirs
        else:
            _fill_chances(chances, utility, allowed, is_new, sampling)
        choice = draw_from(chances, draws[slot])
        if slot < len(forced):
            choice = forced[slot]
            for place in range(count):
                table[slot, place] = chances[place]
        chosen[slot], propensities[slot] = choice, min(chances[choice], 1.0)
        credits[slot] = theirs[choice] / max(chances[choice], 1e-300)
        unplaced[choice] = False
        budget -= costs[choice]
        for group in range(len(placed)):
            placed[group] += rules.groups[group, choice]
        for place in range(count if sampling.diversity else 0):
            alike = similarity.cosine(store, rows[place], rows[choice])
            sameness[place] = max(sameness[place], alike)
    return chosen, propensities, table, credits


@leaf_kernel
def _keep(allowed: Array, wanted: Array) -> bool:
    """Narrow `allowed` to `wanted`, unless that would leave nothing."""
    possible = False
    for place in range(len(allowed)):
        possible |= allowed[place] and wanted[place]
    for place in range(len(allowed) if possible else 0):
        allowed[place] &= wanted[place]
    return possible


@kernel
def _narrow(
    allowed: Array,
    rules: Constraints,
    placed: Array,
    unplaced: Array,
    slot: int,
    slots: int,
    keep_all: bool,
) -> bool:
    """Apply pins, then caps, then shares. False if nothing may take the slot."""
    groups = rules.groups
    if not len(groups):
        return bool(allowed.any())
    if rules.pins[slot] >= 0 and _keep(allowed, groups[rules.pins[slot]]):
        return True
    # Each pin further down holds back its last article, which already counts towards caps.
    spare, promised, free_slots = np.ones(len(allowed), np.bool_), placed.copy(), slots - slot
    for later in range(slot + 1, len(rules.pins)):
        if rules.pins[later] >= 0:
            members = np.flatnonzero(groups[rules.pins[later]] & unplaced & spare)
            free_slots -= later < slots and len(members) > 0
            if len(members) == 1:
                spare[members[0]] = False
            for group in range(len(groups) if len(members) else 0):
                promised[group] += groups[group][members].all()
    under_caps = spare.copy()
    for group in range(len(groups)):
        if promised[group] >= rules.most[group]:
            under_caps &= ~groups[group]
    if not _keep(allowed, under_caps) and not _keep(allowed, ~spare) and not keep_all:
        return False
    # A share is spread down the list, and takes every slot once there are none to spare.
    owed = np.maximum(rules.least - promised, 0).sum()
    behind = np.zeros(len(allowed), np.bool_)
    for group in range(len(groups)):
        least = rules.least[group]
        if promised[group] < (least if owed >= free_slots else (slot + 1) * least // slots):
            behind |= groups[group]
    _keep(allowed, behind)
    return bool(allowed.any())


@kernel
def _fill_chances(
    chances: Array, utility: Array, allowed: Array, is_new: Array, sampling: Sampling
) -> None:
    """A mixture of the best, a draw among the good, and a draw among the new."""
    good = np.empty(sampling.pool if sampling.exploration else 1, np.int64)
    found = new = 0
    for place in range(len(chances)):
        chances[place] = 0
        if not allowed[place]:
            continue
        new += is_new[place]
        if found < len(good) or utility[place] > utility[good[-1]]:
            found = min(found + 1, len(good))
            rank = found - 1
            while rank and utility[good[rank - 1]] < utility[place]:
                good[rank] = good[rank - 1]
                rank -= 1
            good[rank] = place
    odds = np.exp(utility[good[:found]] - utility[good[0]])
    total, for_new = odds.sum(), sampling.new_article_chance if new else 0.0
    for rank in range(found):
        chances[good[rank]] = sampling.exploration * odds[rank] / total
    chances[good[0]] += 1 - sampling.exploration - for_new
    for place in range(len(chances) if new else 0):
        if allowed[place] and is_new[place]:
            chances[place] += for_new / new


@kernel
def by_rank(utility: Array, allowed: Array) -> Array:
    """Chances that fall with the cube of rank, as in probabilistic interleaving."""
    chances, rank = np.zeros(len(utility)), 0
    for place in np.argsort(-utility):
        if allowed[place]:
            rank += 1
            chances[place] = 1 / rank**3
    chances /= chances.sum()
    return chances


@leaf_kernel
def draw_from(chances: Array, draw: float) -> int:
    choice = 0
    for place in range(len(chances)):
        if chances[place] > 0:
            choice = place
            draw -= chances[place]
            if draw < 0:
                break
    return choice


@kernel
def _newness(store: Store, moment: Moment, rows: Array, sampling: Sampling) -> Array:
    is_new, site = np.zeros(len(rows), np.bool_), store.site[0]
    time = traits.feature_time(site.clock, moment.time)
    decay = traits.decay_at(site, time)[layout.W_7D]
    for place in range(len(rows) if sampling.new_article_chance else 0):
        article = store.articles[rows[place]]
        is_new[place] = (
            time - traits.born(article, time) < NEW_FOR_SECONDS
            and article.total_clicks < NEW_UNTIL_CLICKS
            and article.shown[layout.W_7D] * decay < NEW_UNTIL_SHOWN
        )
    return is_new


@kernel
def reading_costs(store: Store, rows: Array) -> Array:
    """Seconds to read: as the publisher states, else as readers have spent."""
    costs = np.full(len(rows), _USUAL_READ_SECONDS)
    for place in range(len(rows)):
        article = store.articles[rows[place]]
        if article.read_seconds:
            costs[place] = article.read_seconds
        elif article.timed_reads:
            costs[place] = math.expm1(article.log_dwell / article.timed_reads)
    return costs


@kernel
def _familiarity(store: Store, moment: Moment, rows: Array, sampling: Sampling) -> Array:
    """Each candidate's mean cosine with the reader's last reads."""
    familiarity, reader = np.zeros(len(rows)), store.readers[moment.reader]
    reads = min(reader.total_clicks, _COMPARED_READS) if sampling.diversity else 0
    for read in reader.history[:reads]:
        for place in range(len(rows)):
            familiarity[place] += similarity.cosine(store, rows[place], read) / reads
    return familiarity
