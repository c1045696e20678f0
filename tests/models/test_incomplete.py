import numpy as np
import pytest
from scipy.stats import multivariate_normal

from covaria.core.arrays.rows import Rows
from covaria.core.moments.moments import Moments
from covaria.models.classifier import softmax
from covaria.models.incomplete import Completer
from covaria.models.lda import LDAMethod
from covaria.models.qda import QDAMethod
from covaria.models.sebestyen import SebestyenMethod
from tests.samples import blobs, close


def blanked(X, share, seed=0):
    gaps = np.random.default_rng(seed).random(X.shape) < share
    gaps[gaps.all(axis=1), 0] = False
    return np.where(gaps, np.nan, X)


@pytest.mark.parametrize("kind", [LDAMethod, QDAMethod])
def test_a_textbook_marginal_equals_a_fit_to_the_measured_columns(kind):
    X, y = blobs(20, width=5)
    X[:, 2] *= 1e6
    rows = blanked(X[:30] * 1.1, 0.3)
    found = kind().fit_rows(Rows.of(X, y)).evidence(rows)
    for at, row in enumerate(rows):
        columns = ~np.isnan(row)
        refit = kind().fit_rows(Rows.of(X[:, columns], y))
        close(softmax(found.scores[[at]]), refit.probabilities(row[None, columns]))
        close(found.squares[[at]], refit.mahalanobis(row[None, columns]))
        close(
            found.typicality(np.full(3, at), np.arange(3)), refit.typicality(row[None, columns])[0]
        )


@pytest.mark.parametrize(
    ("size", "width", "share"), [(40, 6, 0.3), (40, 40, 0.5), (8, 60, 0.1), (8, 60, 0.7)]
)
def test_a_shrunk_marginal_is_that_of_the_models_own_densities(size, width, share):
    X, y = blobs(size, width)
    model = QDAMethod(shrinkage=0.2, pooling=0.5).fit_rows(Rows.of(X, y))
    rows = blanked(blobs(size, width, seed=1)[0][:12], share)
    rows[6:] = np.where(np.isnan(rows[5]), np.nan, X[:6])
    found = model.evidence(rows)
    close(softmax(model.marginal_scores(rows)), softmax(found.scores.copy()))
    for row, scores in zip(rows, found.scores, strict=True):
        kept = ~np.isnan(row)
        densities = [
            multivariate_normal.logpdf(row[kept], mean[kept], covariance[kept][:, kept])
            for mean, covariance in zip(model.moments.means, model.covariances(), strict=True)
        ]
        close(scores - scores[0], np.subtract(densities, densities[0]), 1e-7)


def test_a_gap_that_other_columns_determine_loses_nothing():
    X, y = blobs()
    X = np.column_stack([X, X[:, 0] + X[:, 1], np.ones(len(X))])
    model = QDAMethod().fit_rows(Rows.of(X, y))
    rows = X[:3].copy()
    rows[[0, 1, 2], [0, 4, 5]] = np.nan
    found = model.evidence(rows)
    close(softmax(found.scores), model.probabilities(X[:3]), 1e-5)
    close(found.typicality(np.arange(3), y[:3]), model.typicality(X[:3])[range(3), y[:3]], 1e-5)


def test_a_row_with_no_value_has_no_answer_and_a_gap_takes_no_blame():
    X, y = blobs()
    model = LDAMethod().fit_rows(Rows.of(X, y))
    rows = np.array([[np.nan] * 4, [1, np.nan, 30, 0]])
    found, parts = model.evidence(rows), model.contributions(rows[1:], np.array([0]))[0]
    assert np.isnan(found.scores[0]).all()
    assert (parts[1], parts.argmax()) == (0, 2)
    close(parts.sum(), found.squares[1, 0])


@pytest.mark.parametrize(
    ("size", "width", "shrinkage", "decay"),
    [(30, 12, 0.2, 0), (30, 40, 0.01, 1), (20, 200, 0.3, 0.5), (20, 200, 1e-4, 2)],
)
def test_gaps_leave_the_rate_of_low_typicality_as_it_is(size, width, shrinkage, decay):
    random, rates = np.random.default_rng(0), []
    for _ in range(5):
        turn = np.linalg.qr(random.normal(size=(width, width)))[0]
        X = random.normal(size=(2 * size + 200, width)) / np.arange(1, width + 1) ** decay @ turn
        y, new = np.arange(2 * size) % 2, X[2 * size :]
        model = QDAMethod(shrinkage=shrinkage, pooling=0.7).fit_rows(Rows.of(X[: 2 * size], y))
        found = model.evidence(blanked(new, 0.4))
        both = found.typicality(np.arange(200), np.zeros(200, int)), model.typicality(new)[:, 0]
        rates.append([[np.mean(each < 0.05), np.mean(each < 0.5)] for each in both])
    with_gaps, complete = np.mean(rates, axis=0)
    assert abs(with_gaps[0] - complete[0]) < 0.03
    assert abs(with_gaps[1] - complete[1]) < 0.1


def test_rows_of_no_class_are_completed_by_regression():
    X, y = blobs()
    row = np.array([[0.5, np.nan, -1, 2]])
    design = np.column_stack([X[:, [0, 2, 3]], np.ones(len(X))])
    expected = np.linalg.lstsq(design, X[:, 1])[0] @ [0.5, -1, 2, 1]
    close(Completer(Moments.of(X, y)).completed(row), [[0.5, expected, -1, 2]])


@pytest.mark.parametrize(("size", "width"), [(40, 4), (8, 50)])
def test_draws_follow_the_conditional_law(size, width):
    X, y = blobs(size, width)
    model, row = QDAMethod(shrinkage=0.3).fit_rows(Rows.of(X, y)), X[:1].copy()
    row[0, :2] = np.nan
    drawn = model.marginals.drawn(row, 1, 1000)[:, 0]
    assert (drawn[:, 2:] == row[:, 2:]).all()
    close(drawn.mean(axis=0), model.marginals.completed(row, np.array([1]))[0])
    expected = np.linalg.inv(np.linalg.inv(model.covariances()[1])[:2, :2])
    close(np.cov(drawn[:, :2].T), expected, 0.1)


@pytest.mark.parametrize(("shrinkage", "tolerance"), [(0, 1e-9), (0.2, 0.1)])
def test_sebestyens_distances_are_those_of_a_fit_to_the_measured_columns(shrinkage, tolerance):
    X, y = blobs(width=5)
    X *= np.geomspace(0.01, 100, 5)
    method, rows = SebestyenMethod(shrinkage), blanked(X[:10] * 1.1, 0.3)
    found = method.fit_rows(Rows.of(X, y)).evidence(rows)
    for row, distances in zip(rows, found.distances, strict=True):
        kept = ~np.isnan(row)
        refit = method.fit_rows(Rows.of(X[:, kept], y))
        close(distances, refit.distances(row[None, kept])[0], tolerance)
