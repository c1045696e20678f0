import numpy as np
import pandas as pd
import pytest
from scipy import stats

from covaria import Moments, select_columns
from tests.samples import blobs, close


@pytest.mark.parametrize("shape", [(30, 6), (8, 40)])
def test_each_step_takes_the_column_that_lowers_wilks_lambda_most(shape):
    X, y = blobs(*shape)
    within = sum(np.cov(X[y == k].T) * (shape[0] - 1) for k in range(3))
    total = np.cov(X.T) * (len(X) - 1)

    def wilks(columns):
        return np.linalg.det(within[np.ix_(columns, columns)]) / np.linalg.det(
            total[np.ix_(columns, columns)]
        )

    found, chosen = select_columns(Moments.of(X, y), max_columns=4, p_to_enter=1), []
    for step in range(4):
        chosen.append(min(set(range(shape[1])) - set(chosen), key=lambda at: wilks([*chosen, at])))
        close(found.wilks_lambda[step], wilks(chosen))
    assert found.columns.tolist() == chosen
    first = stats.f_oneway(*(X[y == k, chosen[0]] for k in range(3)))
    close([found.f_to_enter[0], found.p_value[0]], [first.statistic, first.pvalue])


def test_copies_constants_and_noise_are_not_taken():
    noise, y = np.random.default_rng(3).standard_normal((3, 200)), np.arange(200) % 2
    frame = pd.DataFrame(
        {"noise": noise[0], "a": noise[1] + 3 * y, "b": noise[2] + y, "constant": 1.0}
    )
    assert select_columns(frame.assign(copy=frame.a * 2), y).names in (("a", "b"), ("copy", "b"))
