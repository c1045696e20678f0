import numpy as np
import pytest
from scipy.stats import gmean

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.steps.clr import CLR
from covaria.steps.ratios import Ratio
from tests.samples import close

X = np.exp(np.random.default_rng(0).normal(size=(20, 4)) / 20) * [100, 10, 1, 0.1]
ROWS = Rows(X, None, np.zeros(20, np.uint8), None, ("Rb", "Sr", "Zr", "a:b"))
SUMMARY = Summary.of_sample(ROWS)


def test_centred_log_ratios_ignore_dilution_and_bear_a_gap():
    transform, expected = CLR().fit(SUMMARY), np.log(X / gmean(X, axis=1, keepdims=True))
    diluted = X * np.linspace(0.01, 5, 20)[:, None]
    close(transform.apply(diluted), expected)
    diluted[:, 0] = expected[:, 0] = np.nan
    close(transform.apply(diluted), expected, 0.02)


def test_ratios_replace_the_columns_that_they_name():
    rows = Ratio(("rb:Sr", "a:b:Sr")).fit(SUMMARY).references(ROWS)
    assert rows.features == ("Rb/Sr", "a:b/Sr", "Zr")
    close(rows.values, np.column_stack([X[:, 0] / X[:, 1], X[:, 3] / X[:, 1], X[:, 2]]))


def test_one_column_divides_all_others_and_its_zero_is_below_detection():
    transform = Ratio(("Zr",)).fit(SUMMARY)
    close(transform.apply(np.array([[4.0, 2, 0, 1]])), [np.array([4, 2, 1]) / (X[:, 2].min() / 2)])


@pytest.mark.parametrize("ratio", ["Rb:Y", "Rb:Rb", ":"])
def test_a_bad_ratio_lists_the_columns(ratio):
    with pytest.raises(InputError, match="columns in use are 'Rb', 'Sr'"):
        Ratio((ratio,)).fit(SUMMARY)
