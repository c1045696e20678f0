import numpy as np
import pytest

from covaria import PCA
from tests.samples import KITES, close


def test_the_limit_for_a_new_row_alone_or_among_others():
    model = PCA().fit(KITES)
    for rows in ([[16, 12]], [[16, 12], [0, 1], [500, 3]]):
        found = model.diagnostics(rows)
        close([found.t_squared[0], found.t_squared_p[0]], [7.8, 0.033820], 1e-7)
        assert found.q[0] == 0
        assert np.isnan(found.q_p[0])
    close(PCA(1).fit(KITES).diagnostics([[13, 16]]).q, [25])


@pytest.mark.parametrize(("count", "width"), [(30, 8), (500, 8), (30, 200)])
def test_new_rows_pass_the_limits_about_as_often_as_stated(count, width):
    random, beyond = np.random.default_rng(0), []
    for _ in range(20):
        X = random.standard_normal((count + 500, 2)) @ (4 * random.standard_normal((2, width)))
        X += random.standard_normal(X.shape)
        model = PCA(2).fit(X[:count])
        found, (centre, axes, radii) = model.diagnostics(X[count:]), model.ellipsoid(0.95)
        outside = (((X[count:] - centre) @ axes.T / radii) ** 2).sum(axis=1) > 1
        assert outside.tolist() == (found.t_squared_p < 0.05).tolist()
        assert (found.q > model.limits(0.95)[1]).tolist() == (found.q_p < 0.05).tolist()
        beyond.append([outside.mean(), np.mean(found.q_p < 0.05)])
    assert np.all(np.abs(np.mean(beyond, axis=0) - 0.055) < 0.03)
