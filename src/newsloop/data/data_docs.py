"""Great Expectations' Data Docs, as pages that load nothing from the network."""

import html
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from newsloop.data.rows import describe_bad_rows

# The stock pages fetch scripts, styles and a logo from other sites, and do not escape values.
_REMOTE = re.compile(r"<script\b.*?</script>|<(?:link|img)\b[^>]*>|@import[^;]*;", re.DOTALL)
_HEAD = """<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; margin: 2em auto !important; max-width: 70em }
table { border-collapse: collapse; margin: .5em 0 }
td, th { border-bottom: 1px solid #ddd; padding: .3em .8em; text-align: left; vertical-align: top }
nav, footer, button, .modal, .d-print-none, .navigation-col { display: none !important }
.badge { background: #eee; border-radius: .3em; padding: 0 .3em }
.fa-check-circle::before { content: "\\2713"; color: green; font-style: normal }
.fa-times::before { content: "\\2717"; color: firebrick; font-style: normal }
</style>"""


@dataclass(frozen=True)
class TableResult:
    table: str
    total: int
    judged: int  # rows that Great Expectations saw; the others could not fail
    bad: pl.DataFrame
    result: Any


def write_data_docs(folder: Path, results: list[TableResult]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sections = []
    for each in filter(lambda each: each.result is not None, results):
        (folder / f"{each.table}.html").write_text(_page(each), encoding="utf-8")
        sections.append(
            f'<h2><a href="{each.table}.html">{each.table}</a></h2>'
            f"<p>{len(each.bad):,} of {each.total:,} rows set aside.</p>"
            f"<pre>{html.escape(describe_bad_rows(each.bad))}</pre>"
        )
    index = f"<!DOCTYPE html>{_HEAD}<title>Data Docs</title><h1>Data Docs</h1>{''.join(sections)}"
    (folder / "index.html").write_text(index, encoding="utf-8")


def _page(each: TableResult) -> str:
    from great_expectations.core import RunIdentifier
    from great_expectations.render.renderer import ValidationResultsPageRenderer
    from great_expectations.render.view import DefaultJinjaPageView

    for outcome in each.result.results:
        found = outcome.result
        if each.judged < each.total and "unexpected_count" in found:
            share = 100 * found["unexpected_count"] / each.total
            found.update(element_count=each.total, unexpected_percent=share)
        found["partial_unexpected_list"] = [
            html.escape(str(value)[:80]) for value in found.get("partial_unexpected_list", [])
        ]
        found.pop("partial_unexpected_counts", None)
        found.pop("partial_unexpected_index_list", None)
    each.result.meta = {"run_id": RunIdentifier(each.table), "batch_kwargs": {}}
    page = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(each.result))
    return _REMOTE.sub("", page).replace("<head>", f"<head>{_HEAD}", 1)
