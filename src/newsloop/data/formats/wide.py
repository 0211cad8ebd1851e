"""The wide form: `Timestamp, Userid, URL1, isClick1, URL2, isClick2, ...`, a page on each row."""

import re

import polars as pl

from newsloop.data.cells import parse_text
from newsloop.data.columns import squeezed
from newsloop.data.reading import Reading
from newsloop.data.rows import ROW
from newsloop.errors import NewsloopError


def one_row_per_slot(pages: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The long form of a wide table. Any other table is returned as it is."""
    items = _numbered_columns(pages, "url|item|itemid|article|articleid")
    clicks = _numbered_columns(pages, "isclick|click|clicked")
    if not (items and clicks) and reading.settings.format != "wide":
        return pages
    if not items or items.keys() != clicks.keys():
        raise NewsloopError(
            "the wide form needs its columns in pairs: URL1, isClick1, URL2, isClick2 and so on."
        )
    reading.note(f"Each row is a page of up to {len(items)} articles (the wide form).")
    slot_columns = [*items.values(), *clicks.values()]
    pages = pages.with_columns(parse_text(pages[column]) for column in slot_columns)
    if not any(squeezed(column) in ("requestid", "impressionid") for column in pages.columns):
        # From the content, so that a page has the same id in two overlapping exports.
        pages = pages.with_columns(request_id=pages.drop(ROW).hash_rows().cast(pl.String))
    page = pl.exclude(slot_columns)
    slots = [
        pages.select(page, item_id=items[slot], clicked=clicks[slot], position=pl.lit(position))
        for position, slot in enumerate(sorted(items), 1)
    ]
    if event_id := next((c for c in pages.columns if squeezed(c) == "eventid"), None):
        # Slots that shared their page's id would be merged as repeats.
        pages_ids = parse_text(pages[event_id])
        slots = [slot.with_columns(pages_ids + f":{n}") for n, slot in enumerate(slots, 1)]
    used = pl.col("item_id").is_not_null() | (pl.col("clicked").cast(pl.Float64, strict=False) > 0)
    return pl.concat(slots).filter(used | (pl.col("position") == 1)).sort(ROW, "position")


def _numbered_columns(pages: pl.DataFrame, names: str) -> dict[int, str]:
    matches = ((re.fullmatch(rf"(?:{names})(\d+)", squeezed(c)), c) for c in pages.columns)
    return {int(match[1]): column for match, column in matches if match}
