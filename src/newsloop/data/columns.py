"""The names that publishers give to newsloop's columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from newsloop.errors import NewsloopError

# Other spellings, best first. Case, spaces and punctuation do not matter.
_USER = "reader_id visitor_id customer_id member_id uid user reader visitor"
_ITEM = "article_id news_id content_id story_id post_id movie_id item article url page_url link"
USUAL_NAMES = {
    "events": {
        "timestamp": "ts event_time event_timestamp datetime clicked_at occurred_at created_at "
        "click_time time date",
        "event": "event_type event_name action",
        "user_id": _USER,
        "item_id": _ITEM,
        "clicked": "is_click is_clicked click",
        "variant_id": "variant",
        "proposed_variant_id": "",
        "variant_propensity": "",
        "event_id": "",
        "request_id": "impression_id",
        "session_id": "session visit_id",
        "position": "rank slot",
        "propensity": "propensity_score",
        "dwell_seconds": "dwell dwell_time read_time reading_time",
        "query": "search_query search_term",
        "device": "device_type",
        "region": "country",
    },
    "items": {
        "item_id": _ITEM.replace("item article", "id item article"),
        "published_at": "published published_time publish_time publish_date publication_date "
        "pub_date created_at date",
        "expires_at": "expires expiry",
        "title": "headline",
        "topics": "topic tags keywords genres",
        "section": "category",
        "author": "byline",
        "read_seconds": "",
        "embedding": "vector",
        "variants": "",
    },
    "users": {"user_id": f"{_USER} id"},
}
REQUIRED = {"events": ("item_id", "timestamp"), "items": ("item_id",), "users": ("user_id",)}


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


class ColumnNames:
    """Finds one table's columns. `chosen` maps `name` or `table.name` to the user's column."""

    def __init__(self, table: str, chosen: Mapping[str, str]) -> None:
        keys = {k for t, names in USUAL_NAMES.items() for n in names for k in (n, f"{t}.{n}")}
        if unknown := sorted(chosen.keys() - keys):
            names = ", ".join(sorted(key for key in keys if "." not in key))
            raise NewsloopError(
                f"newsloop has no column {unknown[0]!r}. Write NAME=YOUR_COLUMN, "
                f"where NAME is one of {names}."
            )
        self._table = table
        self._chosen: dict[str, str] = {}
        self._spellings: dict[str, list[str]] = {}
        for name, usual in USUAL_NAMES[table].items():
            spellings = [name, *usual.split()]
            own = chosen.get(f"{table}.{name}")
            choice = chosen.get(name) if own is None else own
            # The events' name for an id is only a first guess for the other tables.
            if own is None and choice and table != "events" and name in REQUIRED[table]:
                spellings.insert(0, choice)
            elif choice is not None:
                self._chosen[name] = choice
                spellings = [choice] if choice else []
            self._spellings[name] = list(map(squeezed, spellings))
        self._known = {each for spellings in self._spellings.values() for each in spellings}

    def is_known(self, column: str) -> bool:
        return squeezed(column) in self._known

    def find(self, columns: Sequence[str]) -> dict[str, str]:
        """newsloop's name for each column that it understands, and that column."""
        found: dict[str, str] = {}
        spelled = [(squeezed(column), column) for column in columns]
        for name in sorted(self._spellings, key=lambda name: name not in self._chosen):
            for spelling in self._spellings[name]:
                matches = [c for s, c in spelled if s == spelling and c not in found.values()]
                if self._chosen.get(name) in matches:
                    matches = [self._chosen[name]]
                if len(matches) > 1:
                    raise self._ask(f"both {matches[0]!r} and {matches[1]!r} could be", name)
                if matches:
                    found[name] = matches[0]
                    break
        for name in self._spellings:
            if name not in found and (self._chosen.get(name) or name in REQUIRED[self._table]):
                listed = ", ".join(repr(column[:40]) for column in columns[:20])
                wanted = f"{self._chosen[name]!r}, chosen as" if name in self._chosen else "a usual"
                raise self._ask(f"none of the columns ({listed}) is {wanted}", name)
        return {name: found[name] for name in self._spellings if name in found}

    def _ask(self, problem: str, name: str) -> NewsloopError:
        key = name if self._table == "events" else f"{self._table}.{name}"
        return NewsloopError(
            f"{problem} {name}. Name the right one with --column {key}=YOUR_COLUMN "
            "(data.columns in params.yaml)."
        )
