from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsloop.data.times import AmbiguousDateError, TimeReader
from tests.data.readers import quick, utc


def times(*cells, zone="UTC", order=None):
    return TimeReader(zone, order)(pl.Series("when", cells)).to_list()


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25T14:05:00Z",
        "2024-03-25 14:05:00",
        "2024-03-25 14:05",
        "2024-03-25T16:05:00+02:00",
        "2024-03-25T09:05:00.000-0500",
        "2024-03-25 14:05:00+00",
        "2024-03-25 14:05:00.000000 UTC",
        "2024/3/25 14:05",
        "25.03.2024 14:05:00",
        "25/3/24 14:05",
        "3/25/2024 2:05:00 PM",
        "25 Mar 2024 14:05",
        "March 25, 2024 2:05 pm",
        "Mon, 25 Mar 2024 14:05:00 GMT",
        "25/Mar/2024:15:05:00 +0100",
        "20240325140500",
        "20240325T140500Z",
        "1711375500",
        "1711375500.0",
        "1711375500000",
        "1711375500000000",
        "1711375500000000000",
        1711375500,
        1711375500000.0,
        utc(2024, 3, 25, 14, 5),
        utc(2024, 3, 25, 14, 5).replace(tzinfo=None),
    ],
    ids=str,
)
def test_one_moment_however_it_is_written(cell):
    assert times(cell) == [utc(2024, 3, 25, 14, 5)]


def test_midnight_and_noon():
    found = times("3/25/2024 12:00 AM", "3/25/2024 12:00 PM", "2024-03-25", "20240325")
    assert [moment.hour for moment in found] == [0, 12, 0, 0]
    assert times(date(2024, 3, 25)) == [utc(2024, 3, 25)]


@pytest.mark.parametrize("cell", ["soon", "45376.5", "2024", "2024-02-30", "2024-03-25 25:00", "0"])
def test_what_is_no_time_is_null_beside_a_good_one(cell):
    assert times("2024-03-25 14:05:00", cell) == [utc(2024, 3, 25, 14, 5), None]


def test_the_zone_applies_only_to_times_without_an_offset():
    cells = ("2024-07-01 12:00:00", "2024-01-01 12:00:00", "2024-07-01 12:00:00Z", "1719835200")
    assert [moment.hour for moment in times(*cells, zone="Europe/Oslo")] == [10, 11, 12, 12]


def test_a_repeated_hour_is_its_first_and_a_skipped_one_is_null():
    found = times("2024-10-27 02:30:00", "2024-03-31 02:30:00", zone="Europe/Oslo")
    assert found == [utc(2024, 10, 27, 0, 30), None]


def test_one_clear_date_settles_its_column():
    assert times("01/02/2024", "13/02/2024")[0] == utc(2024, 2, 1)
    assert times("01/02/2024", "01/13/2024")[0] == utc(2024, 1, 2)


@pytest.mark.parametrize(
    "cells",
    [
        ("01/02/2024", "03/02/2024"),
        ("13/02/2024", "02/13/2024"),
        ("15/8/19", "15/8/20", "15/8/21"),
    ],
)
def test_an_unclear_order_is_never_guessed(cells):
    with pytest.raises(AmbiguousDateError, match=f"'when'.*{cells[0]}.*--date-order"):
        times(*cells)


@pytest.mark.parametrize(
    ("order", "expected"),
    [("day-first", (2003, 2, 1)), ("month-first", (2003, 1, 2)), ("year-first", (2001, 2, 3))],
)
def test_the_option_settles_the_order(order, expected):
    assert times("01/02/03", order=order) == [utc(*expected)]


EPOCH = utc(1970, 1, 1)
SPELLINGS = [
    datetime.isoformat,
    str,
    lambda moment: moment.astimezone(timezone(timedelta(hours=5, minutes=45))).isoformat(),
    lambda moment: moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    lambda moment: moment.strftime("%d.%m.%Y %H:%M:%S,%f"),
    lambda moment: str((moment - EPOCH) // timedelta(milliseconds=1)),
    lambda moment: f"{moment.timestamp():.3f}",
]
moments = st.integers(10**12, 2 * 10**12).map(lambda ms: EPOCH + timedelta(milliseconds=ms))


@quick
@given(st.lists(st.tuples(moments, st.sampled_from(SPELLINGS)), min_size=1, max_size=6))
def test_mixed_spellings_in_one_column_keep_every_millisecond(written):
    cells = [spell(moment) for moment, spell in written]
    assert times(*cells, order="day-first") == [moment.astimezone(UTC) for moment, _ in written]
