import numpy as np
import pytest
from scipy.stats import ortho_group

from covaria.core.linalg.eigen import eigen

SPECTRA = [
    (3, 2, 1),
    (1, 0, 0),
    (1, 1, 0),
    (1, 1, 1),
    (0, 0, 0),
    (1, 1e-9, 1e-12),
    (1 + 1e-9, 1, 0.1),
    (1 + 2e-15, 1 + 1e-15, 1),
]


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_a_large_stack_is_decomposed_to_rounding(size, scale, spectrum):
    turns = ortho_group.rvs(size, size=500, random_state=0)
    turns[:size] = [np.roll(np.eye(size), step, axis=0) for step in range(size)]
    matrices = turns.mT * spectrum[:size] @ turns
    values, axes = eigen(matrices * scale)
    assert np.abs(values / scale - spectrum[:size]).max() < 1e-14
    assert np.abs(axes @ axes.mT - np.eye(size)).max() < 1e-14
    assert np.abs(axes.mT * (values / scale)[:, None] @ axes - matrices).max() < 1e-14
    assert (np.count_nonzero(values, axis=1) == np.count_nonzero(spectrum[:size])).all()


@pytest.mark.parametrize("size", [2, 3])
def test_a_matrix_has_the_same_axes_alone_and_in_a_stack(size):
    rows = np.random.default_rng(0).normal(size=(300, 6, size))
    matrices = rows.mT @ rows
    alone = [eigen(matrix)[1] for matrix in matrices]
    np.testing.assert_allclose(eigen(matrices)[1], alone, atol=1e-11)
