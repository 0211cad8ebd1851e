import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from newsloop.data import cells
from newsloop.errors import NewsloopError
from tests.data.readers import quick


def numbers(*written, mark=None):
    return cells.parse_numbers(pl.Series("n", written), mark).to_list()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (("1,5", "1,250"), [1.5, 1.25]),
        (("1,250", "1,250.5"), [1250, 1250.5]),
        (("1.250", "1.250,5"), [1250, 1250.5]),
        (("0,125",), [0.125]),
        (("1\u00a0250,5", "\u22123"), [1250.5, -3]),
        (("1'250.5", "1e-3"), [1250.5, 0.001]),
        (("TRUE", "no", "Y"), [1, 0, 1]),
        (("inf", "12 s", "1,2,3", "-", None), [None] * 5),
    ],
)
def test_numbers(written, expected):
    assert numbers(*written) == expected


def test_a_comma_that_could_be_either_needs_the_option():
    with pytest.raises(cells.AmbiguousNumberError, match=r"row 2.*'1,250'"):
        numbers("7", "1,250")
    assert numbers("1,250", mark="comma") == [1.25]
    assert numbers("1,250", mark="point") == [1250]


@quick
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8), st.booleans())
def test_grouped_amounts_are_read_back_in_either_convention(cents, continental):
    marks = str.maketrans(",.", ".," if continental else ",.")
    written = [f"{amount / 100:,.2f}".translate(marks) for amount in cents]
    assert numbers(*written) == [amount / 100 for amount in cents]


def test_typed_ids_become_their_digits():
    assert cells.parse_text(pl.Series([2**64 - 1], dtype=pl.UInt64))[0] == "18446744073709551615"
    assert cells.parse_text(pl.Series([17.0, float("nan"), 1.5])).to_list() == ["17", None, "1.5"]


def test_ids_that_a_float_has_rounded_are_refused():
    with pytest.raises(NewsloopError, match="as text or as integers"):
        cells.parse_text(pl.Series([float(2**53 + 1)]))


@pytest.mark.parametrize(
    "cell",
    ["a|b c", "a; b c", "a, b c,", '["a", "b c"]', "['a', 'b c']", '{a,"b c"}', ["a", " b c"]],
)
def test_labels(cell):
    assert cells.parse_labels(pl.Series([cell, None])).to_list() == [["a", "b c"], None]


def test_vectors():
    found = cells.parse_vectors(pl.Series(["[0.5, -1]", "0.5 -1e0", "[0.5, nan]", "[x]", None]))
    assert found.to_list() == [[0.5, -1], [0.5, -1], None, None, None]
