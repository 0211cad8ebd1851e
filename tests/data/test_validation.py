import json
import re

import polars as pl
import pytest

from newsloop.data.schema import EVENTS, ITEMS, Tables
from newsloop.errors import NewsloopError
from tests.data.readers import rows

HEADER = "timestamp,event,user_id,item_id,position,propensity,dwell_seconds,query\n"
LENIENT = {"validation": {"max_bad_share": 1}}
BAD_ROWS = [
    ("timestamp", ",click,u,a,,,,"),
    ("timestamp", "<b>soon</b>,click,u,a,,,,"),
    ("timestamp", "1970-01-01 00:00:00,click,u,a,,,,"),
    ("timestamp", "2999-01-01 00:00:00,click,u,a,,,,"),
    ("event", "1711375500,hover,u,a,,,,"),
    ("event", "1711375500,,u,a,,,,"),
    ("item_id", "1711375500,click,u,,,,,"),
    ("query", "1711375500,search,u,,,,,"),
    ("user_id", f"1711375500,click,{'u' * 513},a,,,,"),
    ("position", "1711375500,impression,u,a,0,,,"),
    ("propensity", "1711375500,impression,u,a,1,0,,"),
    ("propensity", "1711375500,impression,u,a,1,1.01,,"),
    ("dwell_seconds", "1711375500,click,u,a,,,-1,"),
    ("dwell_seconds", "1711375500,click,u,a,,,86401,"),
]
GOOD_AT_THE_LIMITS = [
    "1711375500,impression,,a,1,1,,",
    f"1711375501,click,{'é' * 512},a,,,0,",
    "1711375502,read,u,a,,,86400,",
    "1711375503,search,u,,,,,ferry times",
]


def clicks(good, bad=0):
    dwells = [5] * good + [-1] * bad
    return HEADER + "".join(f"{1711375500 + n},click,u,a,,,{d},\n" for n, d in enumerate(dwells))


def set_aside(workspace, table="events"):
    return pl.read_parquet(workspace.reports / f"set_aside/{table}.parquet")


def add_expectation(workspace, kind, **options):
    path = workspace.expectations / "events.json"
    suite = json.loads(path.read_text())
    suite["expectations"].append({"type": kind, "kwargs": options})
    path.write_text(json.dumps(suite))


def test_each_bad_row_is_set_aside_with_its_place_and_column(write, load):
    lines = [line for _, line in BAD_ROWS] + GOOD_AT_THE_LIMITS
    counts, workspace = load(write("log.csv", HEADER + "\n".join(lines)), sections=LENIENT)
    assert rows(set_aside(workspace), "source_file source_row bad_column") == [
        ("log.csv", number, column) for number, (column, _) in enumerate(BAD_ROWS, 2)
    ]
    assert (counts["events"], counts["set_aside"], counts["valid_events"]) == (18, 14, 4)
    tables = Tables.of(workspace)
    assert tables.events["event"].to_list() == ["impression", "click", "read", "search"]
    assert (tables.events.schema, tables.items.schema) == (EVENTS, ITEMS)

    pages = "".join(page.read_text() for page in (workspace.reports / "data_docs").iterdir())
    assert "14 of 18 rows set aside" in pages
    assert "<b>soon" not in pages
    assert not re.search(r"<script|<link|src=.http", pages)


def test_the_run_stops_only_past_the_threshold_and_keeps_the_last_tables(write, load):
    counts, workspace = load(write("log.csv", clicks(98, bad=2)))
    assert counts["valid_events"] == 98
    with pytest.raises(NewsloopError) as stop:
        load(write("log.csv", clicks(97, bad=3)))
    for part in (
        "3 of 100 events",
        "max_bad_share",
        "dwell_seconds, 3 rows",
        "log.csv, row 99: '-1.0'",
    ):
        assert part in str(stop.value)
    assert len(set_aside(workspace)) == 3
    assert len(Tables.of(workspace).events) == 98


@pytest.mark.parametrize("content", [HEADER, "", clicks(0, bad=2)], ids=["header", "empty", "bad"])
def test_a_log_with_nothing_usable_is_explained(write, load, content):
    with pytest.raises(NewsloopError, match="no usable events"):
        load(write("log.csv", content), sections=LENIENT)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("expect_column_values_to_be_in_set", {"value_set": ["a"]}),
        ("expect_column_values_to_match_regex", {"regex": "^a$"}),
    ],
    ids=["screened", "not screened"],
)
def test_a_users_own_expectation_sets_rows_aside(write, load, workspace_for, kind, options):
    path = write("log.csv", clicks(3) + "1711375500,click,u,test-page,,,,\n")
    add_expectation(workspace_for(path), kind, column="item_id", **options)
    _, workspace = load(path, sections=LENIENT)
    assert rows(set_aside(workspace), "source_row bad_value") == [(5, "test-page")]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("expect_table_row_count_to_be_between", {"min_value": 9}, r"row_count.*found 3"),
        ("expect_column_values_to_not_be_null", {"column": "colour"}, "events.json cannot be used"),
        ("expect_miracles", {}, "events.json cannot be used"),
    ],
)
def test_a_failed_or_broken_suite_stops_the_run(write, load, workspace_for, kind, options, message):
    path = write("log.csv", clicks(3))
    add_expectation(workspace_for(path), kind, **options)
    with pytest.raises(NewsloopError, match=message):
        load(path)


def test_a_later_item_row_updates_only_the_fields_it_has(write, load):
    write("items/1.csv", "id,title,section,embedding\na,Old,sport,1 2\nb,B,,3 4\nc,C,,5\n,None,,\n")
    folder = write("items/2.jsonl", '{"id": "a", "title": "New"}').parent
    users = write("people.csv", "user,plan\nu,free\nu,gold\nv,free\n")
    counts, workspace = load(
        write("log.csv", clicks(1)), items=folder, users=users, sections=LENIENT
    )
    tables = Tables.of(workspace)
    assert rows(tables.items, "item_id title section embedding") == [
        ("a", "New", "sport", [1, 2]),
        ("b", "B", None, [3, 4]),
    ]
    assert rows(set_aside(workspace, "items"), "source_row bad_column") == [
        (4, "embedding"),
        (5, "item_id"),
    ]
    assert tables.users.rows() == [("u", "gold"), ("v", "free")]
    assert (counts["users"], counts["items"]) == (2, 3)
