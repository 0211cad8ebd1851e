import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from newsloop.evaluation.intervals import Estimate, clustered_mean


def test_independent_rows_get_students_interval():
    values = np.array([1.0, 4.0, 2.0, 8.0, 5.0])
    found = clustered_mean(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.floats(-100, 100), min_size=2, max_size=20),
    st.integers(1, 4),
    st.sampled_from([1, 2, -1, 10**15]),
)
def test_copying_rows_within_a_cluster_adds_no_certainty(values, copies, spacing):
    codes = np.arange(len(values)) * spacing
    copied = clustered_mean(np.tile(values, copies), np.tile(codes, copies))
    assert vars(copied) == pytest.approx(vars(clustered_mean(np.array(values))), abs=1e-9)


def test_one_row_gives_no_interval():
    assert clustered_mean(np.array([2.0])) == Estimate(2.0, None, None)
