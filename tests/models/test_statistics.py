import numpy as np
import pytest
from sklearn.datasets import load_iris

from tests.samples import LDA, THREE_DIAMONDS, blobs, close


def test_three_diamonds():
    model = LDA().fit(*THREE_DIAMONDS)
    found = model.statistics()
    close(model.eigenvalues_, [16 / 3, 4])
    close(found.canonical_correlations, [0.917663, 0.894427], 1e-6)
    close(found.wilks_lambda, [3 / 95, 1 / 5])
    close(found.chi_square[0], 29.369749, 1e-7)
    assert found.degrees_of_freedom.tolist() == [4, 1]
    assert found.box_m.statistic == pytest.approx(0, abs=1e-12)


def test_iris_matches_the_textbook_figures_whatever_the_priors():
    X, y = load_iris(return_X_y=True)
    found = LDA(priors=[0.8, 0.1, 0.1]).fit(X, y).statistics()
    close(found.eigenvalues, [32.1919, 0.2854], 1e-5)
    close([found.rao_f, *found.rao_degrees_of_freedom], [199.145, 8, 288], 1e-5)
    close(found.box_m[:3], [146.663, 140.943, 20], 1e-5)
    scores = LDA().fit(X, y).transform(X)
    both = np.hstack([X, scores])
    inside = both - np.array([both[y == k].mean(axis=0) for k in range(3)])[y]
    close(found.structure_coefficients, np.corrcoef(inside.T)[:4, 4:])
    close(
        inside[:, :4] / inside[:, :4].std(axis=0, ddof=3) @ found.standardized_coefficients,
        inside[:, 4:],
    )


def test_tests_that_do_not_exist_are_not_made_up():
    assert LDA().fit(*blobs(5, 6)).statistics().box_m is None
    with pytest.raises(ValueError, match="full rank"):
        LDA().fit(*blobs(5, 40)).statistics()
