"""Ids, and what the publisher has said about each article."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from newsloop.features.text import plain

Description = dict[str, Any]


class Rows(dict[str | None, int]):
    """Row numbers of ids. Indexing gives a new id the next row; `get` does not."""

    def __init__(self, ids: Iterable[str] = ("",)) -> None:
        self.ids = list(ids)
        super().__init__((name, row) for row, name in enumerate(self.ids) if name)

    def __missing__(self, name: str | None) -> int:
        if not name:
            return 0
        self[name] = row = len(self.ids)
        self.ids.append(name)
        return row


class Catalogue:
    """Articles' titles and labels as text, for editors' rules and for display."""

    def __init__(self, descriptions: Mapping[str, Description] | None = None) -> None:
        self.descriptions: dict[str, Description] = {}
        self._labelled: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for item_id, description in (descriptions or {}).items():
            self.update(item_id, description)

    def update(self, item_id: str, changes: Mapping[str, Any]) -> Description:
        """Replace the fields that `changes` gives, and keep the others."""
        for label in self.labels(item_id):
            self._labelled[label].discard(item_id)
        description = self.descriptions.setdefault(item_id, {})
        for field in ("title", "topics", "section", "author", "variants"):
            if changes.get(field) is not None:
                description[field] = changes[field]
        for label in self.labels(item_id):
            self._labelled[label].add(item_id)
        return description

    def labels(self, item_id: str) -> set[tuple[str, str]]:
        description = self.descriptions.get(item_id, {})
        labels = {("topic", plain(topic)) for topic in description.get("topics", ()) if topic}
        if description.get("section"):
            labels.add(("section", plain(description["section"])))
        return labels

    def labelled(self, kind: str, label: str) -> set[str]:
        """The ids of articles with this topic or section."""
        return self._labelled.get((kind, plain(label)), set())

    def title(self, item_id: str) -> str | None:
        return self.descriptions.get(item_id, {}).get("title")
