"""Counts over events that are seen one piece at a time."""

import polars as pl

from newsloop.data.schema import EVENT_KINDS

_MERGE_ABOVE = 200_000


class Tally:
    def __init__(self) -> None:
        self.events = 0
        self.kinds = dict.fromkeys(EVENT_KINDS, 0)
        self._ids = {name: [pl.Series(name, [], pl.String)] for name in ("user_id", "item_id")}

    def add_events(self, rows: pl.DataFrame) -> None:
        self.events += len(rows)
        for kind, count in rows["event"].drop_nulls().value_counts().rows():
            self.kinds[kind] += count
        self.add_ids(rows)

    def add_ids(self, rows: pl.DataFrame) -> None:
        for name in self._ids.keys() & rows.columns:
            seen = self._ids[name]
            distinct = rows.lazy().select(pl.col(name).drop_nulls().unique())
            seen.append(distinct.collect(engine="streaming").to_series())
            if sum(map(len, seen[1:])) > max(len(seen[0]), _MERGE_ABOVE):
                self.ids(name)

    def distinct(self, name: str) -> int:
        return len(self.ids(name))

    def ids(self, name: str) -> pl.Series:
        # Adding nothing copies the ids, which would otherwise keep whole files in memory.
        ids = pl.concat(self._ids[name]).unique() + ""
        self._ids[name] = [ids]
        return ids
