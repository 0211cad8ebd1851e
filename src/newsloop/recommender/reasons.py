"""Why an article is on a list, in words that a site can show."""

from newsloop.features import layout, text
from newsloop.features.pairs import find, pair_key
from newsloop.features.state import FeatureState
from newsloop.features.traits import Moment
from newsloop.recommender import candidates as offered_by
from newsloop.recommender.messages import Request

_HABIT_SHARE = 0.2
_BY_SOURCE = (
    (offered_by.FOLLOWERS, "Often read after articles that you read"),
    (offered_by.TRENDING, "Trending now"),
    (offered_by.NEWEST, "Newly published"),
    (offered_by.TOWERS | offered_by.AFFINITY, "Chosen by readers like you"),
    (offered_by.EDITOR, "Featured by the editors"),
    (offered_by.SITE, "Ranked for you"),
)


def reason(
    state: FeatureState, moment: Moment, request: Request, item: str, sources: int, *, pinned: bool
) -> str:
    if pinned:
        return "Pinned by the editors"
    if sources & offered_by.MATCH:
        if request.query:
            return "Matches your search"
        return f"Like {state.catalogue.title(request.similar_to or '') or 'this article'}"
    for topic in state.catalogue.descriptions.get(item, {}).get("topics", ()):
        if _reads_often(state, moment.reader, topic):
            return f"You often read about {topic}"
    return next((words for bit, words in _BY_SOURCE if sources & bit), "From the catalogue")


def _reads_often(state: FeatureState, reader: int, topic: str) -> bool:
    store, this_year = state.store, layout.INTEREST_WINDOWS.index(layout.W_1Y)
    key = pair_key(layout.READER_TAG, reader, text.token("topic", topic))
    clicks = find(store.pairs, store.slots, key)["values"][this_year]
    return bool(clicks > max(_HABIT_SHARE * store.readers[reader]["clicks"][this_year], 1.5))
