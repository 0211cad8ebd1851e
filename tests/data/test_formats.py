"""The public data sets' layouts and the wide form, on invented rows."""

import gzip

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsloop.data.formats import recognise_format
from newsloop.errors import NewsloopError
from tests.data.readers import quick, read, rows, utc


def recognised(folder, table="events"):
    return read(folder, table, format=recognise_format(folder))


def naive(*parts):
    return utc(*parts).replace(tzinfo=None)


def test_ebnerd(write, tmp_path):
    def split(name, day, shown, clicked, history):
        page = {"impression_id": day, "impression_time": naive(2023, 1, day, 9), "user_id": 5}
        page |= {"session_id": 1, "device_type": 2, "age": 40, "next_read_time": 33.0}
        page |= {"article_ids_inview": shown, "article_ids_clicked": clicked, "read_time": 4.0}
        write(f"{name}/behaviors.parquet", pl.DataFrame([page]))
        past = {
            "user_id": 5,
            "article_id_fixed": list(history),
            "read_time_fixed": [8.0] * len(history),
        }
        past["impression_time_fixed"] = list(history.values())
        write(f"{name}/history.parquet", pl.DataFrame([past]))

    split("train", 2, [11, 12], [12], {10: naive(2023, 1, 1)})
    split("validation", 3, [13], [13], {12: naive(2023, 1, 2, 9, 0, 4), 9: naive(2023, 1, 2, 20)})
    article = {"article_id": 12, "title": "Færgen er forsinket", "topics": ["Trafik"]}
    article |= {"category": 3, "category_str": "nyheder", "published_time": naive(2023, 1, 1)}
    write("articles.parquet", pl.DataFrame([article]))

    assert rows(
        recognised(tmp_path).sort("timestamp", "event", "item_id"),
        "event item_id request_id dwell_seconds",
    ) == [
        ("click", "10", None, 8),
        ("impression", "11", "2", None),
        ("impression", "12", "2", None),
        ("click", "12", "2", 33),  # once, though the later history repeats it
        ("click", "9", None, 8),
        ("impression", "13", "3", None),
        ("click", "13", "3", 33),
    ]
    assert rows(recognised(tmp_path, "items"), "item_id title topics section") == [
        ("12", "Færgen er forsinket", ["Trafik"], "nyheder")
    ]
    assert set(rows(recognised(tmp_path, "users"), "user_id age")) == {("5", "40")}


def test_mind(write, tmp_path):
    write(
        "train/behaviors.tsv",
        "1\tU1\t11/02/2019 1:05:00 PM\tN1 N2\tN3-0 N4-1\n2\tU2\t11/03/2019 9:00:00 AM\t\tN3-0\n",
    )
    write("test/behaviors.tsv", "1\tU9\t11/09/2019 1:05:00 PM\t\tN3 N4\n")
    write("train/news.tsv", 'N4\tsports\tgolf\t"Fore" is not enough\tAn abstract\turl\t[]\t[]\n')
    assert rows(recognised(tmp_path), "timestamp event user_id item_id request_id") == [
        (utc(2019, 11, 1, 13, 4, 58), "click", "U1", "N1", None),
        (utc(2019, 11, 1, 13, 4, 59), "click", "U1", "N2", None),
        (utc(2019, 11, 2, 13, 5), "impression", "U1", "N3", "train-1"),
        (utc(2019, 11, 2, 13, 5), "impression", "U1", "N4", "train-1"),
        (utc(2019, 11, 3, 9), "impression", "U2", "N3", "train-2"),
        (utc(2019, 11, 2, 13, 5), "click", "U1", "N4", "train-1"),
    ]
    assert rows(recognised(tmp_path, "items"), "item_id section topics title") == [
        ("N4", "sports", ["golf"], '"Fore" is not enough')
    ]


def test_globo(write, tmp_path):
    header = "user_id,session_id,click_article_id,click_timestamp,click_deviceGroup,click_region\n"
    write(
        "clicks/clicks_hour_000.csv.gz",
        gzip.compress(f"{header}0,55,31,1500000000123,3,20\n".encode()),
    )
    write("clicks/clicks_hour_001.csv", header)
    write("articles_metadata.csv", "article_id,category_id,created_at_ts\n31,4,1400000000000\n")
    assert rows(
        recognised(tmp_path), "timestamp event user_id item_id session_id device region"
    ) == [(utc(2017, 7, 14, 2, 40, 0, 123000), "click", "0", "31", "55", "3", "20")]
    assert rows(recognised(tmp_path, "items"), "item_id topics published_at") == [
        ("31", ["4"], utc(2014, 5, 13, 16, 53, 20))
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "u.data": "1\t2\t5\t900000000\n",
            "u.item": ("2|Été (1990)|01-Jan-1990|||0|1|0|0|0|1" + "|0" * 13).encode("latin-1"),
        },
        {
            "ratings.dat": "1::2::5::900000000\n",
            "movies.dat": "2::Été (1990)::Action|Comedy\n".encode("latin-1"),
        },
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n1,2,4.5,900000000\n",
            "movies.csv": "movieId,title,genres\n2,Été (1990),Action|Comedy\n",
            "tags.csv": "userId,movieId,tag,timestamp\n1,2,odd,900000001\n",
        },
    ],
    ids=["100K", "1M", "CSV"],
)
def test_movielens(write, tmp_path, files):
    for name, content in files.items():
        write(name, content)
    assert rows(recognised(tmp_path), "timestamp event user_id item_id") == [
        (utc(1998, 7, 9, 16), "click", "1", "2")
    ]
    assert rows(recognised(tmp_path, "items"), "item_id title topics") == [
        ("2", "Été (1990)", ["Action", "Comedy"])
    ]


def test_open_bandit(write, tmp_path):
    log = ",timestamp,item_id,position,click,propensity_score\n"
    log += "0,2020-01-01 00:00:01.5+00:00,7,2,1,0.25\n"
    folder = write("all/all.csv", log).parent
    write("all/item_context.csv", ",item_id,item_feature_0,item_feature_1\n0,7,-0.5,abc\n")
    events = recognised(folder)
    assert rows(events, "event item_id position propensity") == [
        ("impression", "7", 2, 0.25),
        ("click", "7", 2, 0.25),
    ]
    assert events["request_id"].n_unique() == events["request_id"].count() / 2
    assert rows(recognised(folder, "items"), "item_id topics") == [("7", ["abc"])]
    write("men/men.csv", log)
    with pytest.raises(NewsloopError, match="several campaigns"):
        recognised(tmp_path)


WIDE = "Timestamp, Userid, URL1, isClick1, URL2, isClick2\n"


def test_the_wide_form(write):
    events = read(
        write("log.csv", f"{WIDE}15/8/19 0:00, u1, /a, 0, /b, 1\n16/8/19 7:30, u2, /b, no, , \n")
    )
    assert rows(events, "timestamp event user_id item_id position") == [
        (utc(2019, 8, 15), "impression", "u1", "/a", 1),
        (utc(2019, 8, 15), "impression", "u1", "/b", 2),
        (utc(2019, 8, 16, 7, 30), "impression", "u2", "/b", 1),
        (utc(2019, 8, 15), "click", "u1", "/b", 2),
    ]
    first, second, other, click = events["request_id"]
    assert first == second == click != other


def test_the_slots_of_a_wide_page_do_not_share_its_event_id(write):
    events = read(write("log.csv", f"Event ID, {WIDE}e1, 15/8/19 0:00, u1, /a, 0, /b, 1\n"))
    assert events["event_id"].to_list() == ["e1:1", "e1:2", "e1:2:click"]


def test_wide_columns_must_come_in_pairs(write):
    with pytest.raises(NewsloopError, match="in pairs"):
        read(write("log.csv", "ts,URL1,isClick1,URL2\n1711375500,/a,0,/b\n"))


@quick
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=11), min_size=1, max_size=4))
def test_every_wide_click_keeps_its_reader_article_and_slot(write, pages):
    lines = ["ts,user," + ",".join(f"URL{n},isClick{n}" for n in range(1, 12))]
    expected = []
    for reader, page in enumerate(pages):
        slots = list(enumerate(page, 1))
        lines.append(f"1711375500,{reader}," + ",".join(f"/{n},{click}" for n, click in slots))
        expected += [(str(reader), f"/{n}", n) for n, click in slots if click]
    events = read(write("log.csv", "\n".join(lines)))
    assert rows(events.filter(event="click"), "user_id item_id position") == expected
    assert len(events.filter(event="impression")) == sum(map(len, pages))


def test_a_wrong_format_is_explained(write):
    with pytest.raises(NewsloopError, match=r"no events files in the mind format.*--format"):
        read(write("log/day.csv", "ts,item\n1711375500,a\n").parent, format="mind")
