import numpy as np
import pytest

from covaria import PCA
from covaria.models.pca.laws import left_out_distances
from tests.samples import close


@pytest.mark.parametrize(("count", "width", "kept"), [(30, 8, 3), (12, 60, 2), (12, 60, 10)])
def test_the_integrals_equal_refitting_without_each_row(count, width, kept):
    X = np.random.default_rng(0).standard_normal((count, width)) * 0.7 ** np.arange(width)
    whole = PCA(min(width, count - 1)).fit(X)
    found = left_out_distances(whole.transform(X) ** 2, whole.explained_variance_, kept, count)
    for row in range(count):
        refit = PCA(kept).fit(np.delete(X, row, axis=0)).diagnostics(X[[row]])
        close([found[0][row] / refit.t_squared[0], found[1][row] / refit.q[0]], [1, 1], 1e-3)
