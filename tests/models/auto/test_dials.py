import numpy as np
import pytest

from covaria.core.arrays.rows import Rows
from covaria.models.auto.dials import POOLINGS, Describer, Dials
from tests.samples import blobs, close


@pytest.mark.parametrize("shape", [(20, 4), (5, 8), (5, 40)])
@pytest.mark.parametrize("dials", [Dials(0.0, 0.2), Dials(0.6, 0.01), Dials(1.0, 0.4)])
def test_left_out_distances_equal_those_of_a_covariance_without_the_row(shape, dials):
    X, y = blobs(*shape)
    describer, (size, width) = Describer(Rows.of(X, y), POOLINGS), shape
    found = describer._try([dials], np.arange(3), None)
    Z = X * describer.space.standardiser.inverse_scales

    def blend(rows, labels, code):
        scatters = [np.cov(rows[labels == k].T) * ((labels == k).sum() - 1) for k in range(3)]
        return ((1 - dials.pooling) * scatters[code] + dials.pooling * sum(scatters) / 3) / (
            size - 1
        )

    for row in range(3):
        rest, labels = np.delete(Z, row, axis=0), np.delete(y, row)
        floor = dials.shrinkage * blend(Z, y, y[row]).trace() / width
        covariance = (1 - dials.shrinkage) * blend(rest, labels, y[row]) + floor * np.eye(width)
        gap = Z[row] - rest[labels == y[row]].mean(axis=0)
        close(
            np.exp(found.own[0, row]), gap @ np.linalg.solve(covariance, gap) * (1 - 1 / size), 1e-7
        )
        close(found.log_determinants[0, row], np.linalg.slogdet(covariance)[1], 1e-7)


def test_classes_keep_their_own_shapes_only_where_those_differ():
    random, y = np.random.default_rng(0), np.arange(300) % 3
    noise = random.standard_normal((300, 6))
    alike, unlike = (
        Describer(Rows.of(X + 9 * y[:, None], y), POOLINGS).choose()
        for X in (noise, noise * (1 + 6 * np.eye(3, 6)[y]))
    )
    assert unlike.pooling < 0.2
    assert alike.pooling > 0.5 or alike.shrinkage > 0.5


def test_a_few_far_rows_are_strays_but_a_second_clump_is_not():
    X, y = np.random.default_rng(0).standard_normal((100, 12)), np.zeros(100, int)
    X[:2] += 15 * np.eye(2, 12)
    assert Describer(Rows.of(X, y), (1.0,)).strays().nonzero()[0].tolist() == [0, 1]
    X[:30, 5] += 15
    assert Describer(Rows.of(X, y), (1.0,)).strays().sum() <= 2
