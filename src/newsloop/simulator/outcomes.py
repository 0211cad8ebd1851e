"""What a policy earned from simulated readers."""

from collections.abc import Iterable

import numpy as np

from newsloop.simulator.world import Visits, World

# Clicks, reading seconds and visits are for each reader of the audience, active or not.
MEASURES = ("clicks", "reading_seconds", "visits", "tail_share", "diversity")
_HEAD_SHARE = 0.2


def measure(world: World, steps: Iterable[Visits]) -> dict[str, float]:
    """The tail is all but the most appealing fifth of articles.

    Diversity is the share of pairs on a page that differ in topic.
    """
    news, totals = world.newsroom, np.zeros(7)
    is_tail = news.appeal < np.quantile(news.appeal, 1 - _HEAD_SHARE)
    for _, readers, pages, _, reaction in steps:
        shown, topics = pages >= 0, news.topic[pages]
        pairs = np.triu(shown[:, :, None] & shown[:, None, :], 1)
        unlike = pairs & (topics[:, :, None] != topics[:, None, :])
        counted = (reaction.clicked, reaction.dwell, is_tail[pages] & shown, shown, unlike, pairs)
        totals += np.array([len(readers), *map(np.sum, counted)])
    visits, clicks, seconds, in_tail, shown_count, unlike_count, pair_count = totals.tolist()
    each = (total / world.settings.readers for total in (clicks, seconds, visits))
    shares = in_tail / max(shown_count, 1), unlike_count / max(pair_count, 1)
    return dict(zip(MEASURES, (*each, *shares), strict=True))
