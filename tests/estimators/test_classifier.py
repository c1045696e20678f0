import pickle

import numpy as np
import pytest

import covaria as cv
from tests.samples import CLASSIFIERS, FROM_MOMENTS, LDA, blobs, close


@pytest.mark.parametrize("kind", FROM_MOMENTS)
@pytest.mark.parametrize(
    ("shape", "step"), [((30, 4), 1), ((30, 4), 25), ((6, 40), 1), ((20, 40), 7)]
)
def test_batches_sorted_by_class_give_the_whole_fit(kind, shape, step):
    X, y = blobs(*shape)
    X, y = X[y.argsort()] + 1e6, np.sort(y)
    streamed = kind()
    for start in range(0, len(y), step):
        streamed.partial_fit(X[start : start + step], y[start : start + step])
    expected = kind().fit(X, y).distances(X)
    close(streamed.distances(X), expected, 1e-8)
    close(kind().fit_moments(cv.Moments.of(X, y)).distances(X), expected)


@pytest.mark.parametrize("kind", [*FROM_MOMENTS, cv.PCA])
def test_a_failed_fit_or_batch_leaves_the_model_as_it_was(kind):
    X, y = blobs()
    model = kind().fit(X, y)
    before = pickle.dumps(model)
    for rows in (X * np.nan, X[:, :2], X[:0]):
        with pytest.raises(ValueError, match=r"NaN|features|0 sample"):
            model.partial_fit(rows, y[: len(rows)])
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert pickle.dumps(model) == before


def test_classes_that_were_announced_but_not_seen_have_no_chance():
    X, y = blobs()
    model = LDA(priors=[0.1, 0.5, 0.4]).partial_fit(X[y != 1], y[y != 1], classes=[2, 1, 0])
    assert model.classes_.tolist() == [0, 1, 2]
    expected = LDA(priors=[0.2, 0.8]).fit(X[y != 1], y[y != 1]).predict_proba(X)
    close(model.predict_proba(X), np.insert(expected, 1, 0, axis=1))
    with pytest.raises(ValueError, match="'5'"):
        model.partial_fit(X[:1], [5])


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_one_class_is_refused_by_name(kind):
    with pytest.raises(ValueError, match="only one class, 'quarry'"):
        kind().fit(blobs()[0], ["quarry"] * 120)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("shape", [(40, 4), (12, 40), (4, 40)])
def test_a_model_that_has_been_used_still_pickles(kind, shape):
    X, y = blobs(*shape)
    model = kind().fit(X, y)
    answers = model.predict(X), model.typicality(X)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal((copy.predict(X), copy.typicality(X)), answers)


def test_attributes_cannot_change_the_model():
    model = LDA().fit(*blobs())
    for array in (model.means_, model.coef_, model.scalings_, model.classes_, model.moments_.means):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
