"""Plain tables: file types, ordinary variation and column names."""

import csv
import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from newsloop.errors import NewsloopError
from tests.data.readers import quick, read, rows, utc

CSV = (
    "timestamp,user_id,item_id,dwell_seconds\n"
    "2024-03-25 14:05:00,007,18446744073709551615,12.5\n"
    "2024-03-25 14:06:00,,Новости/東京,\n"
)
COLUMNS = "timestamp event user_id item_id dwell_seconds"
EXPECTED = [
    (utc(2024, 3, 25, 14, 5), "click", "007", "18446744073709551615", 12.5),
    (utc(2024, 3, 25, 14, 6), "click", None, "Новости/東京", None),
]
RECORDS = list(csv.DictReader(io.StringIO(CSV)))
VARIATIONS = {
    "plain.csv": CSV,
    "tabs.tsv": CSV.replace(",", "\t"),
    "semicolons.csv": CSV.replace(",", ";").replace("12.5", "12,5"),
    "pipes.txt": CSV.replace(",", "|"),
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "titled.csv": "Clicks, March\nExported 2024-04-01\n\n" + CSV,
    "empty rows.csv": CSV.replace("\n", "\n\n,,,\n"),
    "padded.csv": CSV.replace(",", " , "),
    "trailing separators.csv": CSV.replace("\n", ",\n"),
    "no last newline.csv": CSV.rstrip(),
    "nul padding.csv": CSV.replace("007", "007\0\0"),
    "nan.csv": CSV.replace("東京,", "東京,NaN"),
    "names [1].csv": "ts,User ID,articleId,Dwell\n" + CSV.partition("\n")[2],
    "zipped.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)).replace(
        '"18446744073709551615"', "18446744073709551615"
    ),
    "array.json": json.dumps(RECORDS, indent=2),
    "text.parquet": pl.DataFrame(RECORDS),
    "typed.parquet": pl.DataFrame(EXPECTED, COLUMNS.split(), orient="row").with_columns(
        pl.col("dwell_seconds").fill_null(float("nan")), pl.col("event").cast(pl.Categorical)
    ),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_every_variation_gives_the_same_events(write, name):
    events = read(write(name, VARIATIONS[name]))
    assert rows(events, COLUMNS) == EXPECTED
    assert "reason" not in events or not events["reason"].count()


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    options = {"default_date_format": "dd/mm/yy hh:mm", "remove_timezone": True}
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", options) as book:
        book.add_worksheet("About").write_column(0, 0, ["Notes"] * 9)
        sheet = book.add_worksheet("Log")
        for number, row in enumerate([["Clicks"], [], COLUMNS.split(), *EXPECTED]):
            sheet.write_row(number, 0, row)
    events = read(tmp_path / "log.xlsx")
    assert rows(events, COLUMNS) == EXPECTED
    assert events["source_row"].to_list() == [4, 5]


ids = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6) | st.text(
    "07,;|\"' \n\t\\", min_size=1, max_size=5
).map(lambda text: f"<{text}>")


@quick
@given(
    st.lists(st.tuples(ids, ids), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "Weekly export\n\n"]),
)
def test_any_ids_survive_any_dialect(write, pairs, separator, quoting, newline, opening):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerows([("user_id", "item_id", "ts"), *((*pair, 1711375500) for pair in pairs)])
    assert rows(read(write("log.csv", opening + text.getvalue())), "user_id item_id") == pairs


@quick
@given(st.lists(ids | st.integers(0, 2**64), min_size=1, max_size=6))
def test_any_ids_survive_json_lines(write, items):
    lines = [json.dumps({"item_id": item, "ts": 1711375500}, ensure_ascii=False) for item in items]
    assert read(write("log.jsonl", "\n".join(lines)))["item_id"].to_list() == list(map(str, items))


@quick
@given(
    st.sampled_from(["csv", "jsonl", "parquet", "xlsx", "csv.gz"]),
    st.binary(max_size=40) | st.text(',;"\n{}[]:1a', max_size=40).map(str.encode),
    st.sampled_from([b"", b"ts,item_id\n"]),
)
def test_junk_is_explained_or_yields_no_usable_event(write, suffix, junk, header):
    try:
        events = read(write(f"log.{suffix}", header + junk))
    except NewsloopError as error:
        assert f"log.{suffix}" in str(error)
    else:
        assert events.is_empty() or not events["timestamp"].count()


@pytest.mark.parametrize(
    "body",
    [
        '1711375500,a 5" screen\n1711375501,b\n1711375502,a 7" screen\n',
        '1711375500,a 5" screen\n1711375501,b\n1711375502,c\n',
    ],
)
def test_a_stray_quotation_mark_swallows_no_rows(write, body):
    events = read(write("log.csv", "ts,item_id\n" + body))
    assert events["item_id"].to_list() == [line.split(",")[1] for line in body.splitlines()]


def test_unreadable_rows_are_kept_with_their_line_and_reason(write):
    text = "ts,item,rank\n\nsoon,a,1\n1711375500,b,1.5\n1711375500,c,1,extra\n1711375500,d\n"
    events = read(write("log.csv", text))
    assert rows(events, "source_row bad_column bad_value") == [
        (3, "timestamp", "soon"),
        (4, "position", "1.5"),
        (5, None, None),
        (6, None, None),
    ]
    assert "more cells than the header" in events["reason"][2]
    assert events["reason"][3] is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "ts,item\n1711375500,café\n".encode("cp1252"),
            r"line 2 is not utf-8.*--encoding",
        ),
        ("a.csv", CSV.encode("utf-16"), "--encoding"),
        ("a.csv", "ts,item\n1711375500,a\n".encode("utf-16-le"), "--encoding utf-16"),
        ("a.csv", "ts,item\n01/02/2024,a\n", "--date-order"),
        ("a.csv", 'ts,item,dwell\n1711375500,a,"1,250"\n', r"'1,250'.*--decimal-mark"),
        ("a.csv", "ts,slug\n1711375500,a\n", r"'ts', 'slug'.*--column item_id="),
        ("a.csv", "ts,itemId,item_id\n1711375500,a,b\n", "both 'itemId' and 'item_id'"),
        ("a.csv", "ts,item,item\n1711375500,a,b\n", "'item' twice"),
        ("a.csv", 'ts,item\n1711375500,"a\n1711375501,b\n', "row 2 has an unclosed quotation"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:40], "that it is whole"),
        ("a.jsonl", CSV, "no line is a JSON object"),
        ("a.xlsx", CSV, "not a workbook"),
        ("a.parquet", CSV, "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_file_that_cannot_be_read_is_explained(write, name, content, message):
    with pytest.raises(NewsloopError, match=f"{name}.*{message}"):
        read(write(name, content))


def test_another_encoding_is_read_when_named(write):
    assert rows(read(write("a.csv", CSV.encode("utf-16")), encoding="utf-16"), COLUMNS) == EXPECTED


def test_a_chosen_column_beats_a_usual_one_and_an_empty_choice_drops_it(write):
    path = write("log.csv", "ts,url,Slug,rank\n1711375500,/a?x=1,a,0\n")
    events = read(path, columns={"item_id": "slug", "position": ""})
    assert events["item_id"].to_list() == ["a"]
    assert "position" not in events
    with pytest.raises(NewsloopError, match="no column 'item'"):
        read(path, columns={"item": "slug"})


def test_a_clicked_row_is_an_impression_and_a_click(write):
    flags = ["true", "Yes", "1", "false", "NO", "0", ""]
    lines = [f"1711375500,{n},{flag},e{n},9" for n, flag in enumerate(flags)]
    events = read(write("log.csv", "\n".join(["ts,item,isClick,event_id,dwell", *lines])))
    shown, clicks = events.partition_by("event")
    assert rows(shown, "event dwell_seconds") == [("impression", None)] * 7
    assert rows(clicks, "item_id dwell_seconds") == [("0", 9), ("1", 9), ("2", 9)]
    assert events["event_id"].is_unique().all()


def test_event_names_are_mapped_ignored_or_flagged(write):
    names = ["Click", "page_view", "scroll", "hover"]
    path = write("log.csv", "ts,item,action\n" + "".join(f"1711375500,a,{n}\n" for n in names))
    events = read(path, event_names={"PageView": "click", "scroll": "ignore"})
    assert rows(events, "event bad_value") == [("click", None), ("click", None), (None, "hover")]
    with pytest.raises(NewsloopError, match="mapped to 'tap'"):
        read(path, event_names={"hover": "tap"})


@pytest.mark.parametrize(
    ("written", "expected"),
    [(["17.0", "", "3.0"], ["17", None, "3"]), (["17.0", "17.1"], ["17.0", "17.1"])],
)
def test_ids_lose_a_decimal_only_if_all_were_whole_floats(write, written, expected):
    path = write("log.csv", "ts,item,user\n" + "".join(f"1711375500,a,{u}\n" for u in written))
    assert read(path)["user_id"].to_list() == expected


def test_the_date_and_the_time_may_be_two_columns(write, tmp_path):
    text = write("log.csv", "Date,Time,URL\n25/03/2024,14:05,a\n")
    moment = utc(2024, 3, 25, 14, 5)
    typed = pl.DataFrame({"date": [moment.date()], "time": [moment.time()], "url": ["a"]})
    typed.write_excel(tmp_path / "log.xlsx")
    for path in (text, write("log.parquet", typed), tmp_path / "log.xlsx"):
        assert read(path)["timestamp"].to_list() == [moment]


def test_items_and_users_are_found_beside_the_events(write):
    write("log/day.csv", CSV)
    write("log/articles.csv", 'id,Headline,tags,pub_date,vector\n007,"A, B",x|y,2024-03-01,1 2\n')
    folder = write("log/users.csv", "userId,plan,blank\n007,gold,\n").parent
    assert rows(read(folder), COLUMNS) == EXPECTED
    assert rows(read(folder, "items"), "item_id title topics published_at embedding") == [
        ("007", "A, B", ["x", "y"], utc(2024, 3, 1), [1, 2])
    ]
    assert read(folder, "users").drop("source_row").to_dicts() == [
        {"user_id": "007", "plan": "gold"}
    ]


def test_a_totals_row_does_not_pass_for_an_article(write):
    items = write("a.csv", "id,read_seconds\n1,60\nTotal,60\n")
    with pytest.raises(NewsloopError, match="footer"):
        read(write("log.csv", CSV), "items", items=str(items))
