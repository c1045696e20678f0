import pickle

import array_api_strict as xp
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pytest

import covaria as cv
from tests.samples import CLASSIFIERS, FROM_MOMENTS, LDA, RDA, blobs, close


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


def test_an_attribute_that_cannot_take_effect_is_read_only():
    model = RDA().fit(*blobs())
    for array in (model.means_, model.priors_, model.classes_, model.moments_.means):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        model.means_ = 0


@pytest.mark.parametrize("kind", [LDA, RDA])
def test_score_is_the_weighted_share_of_right_predictions(kind):
    X, y = blobs()
    model, weights = kind().fit(X, y), np.arange(len(y)) % 3
    expected = np.average(model.predict(X) == y, weights=weights)
    assert 0.5 < expected < 1
    assert model.score(X, y, weights) == pytest.approx(expected)
    device = xp.Device("device1")
    on_device = (xp.asarray(array, device=device) for array in (X, y, weights))
    assert model.score(*on_device) == pytest.approx(expected)
    with pytest.raises(ValueError, match="text"):
        model.score(X, y.astype(str))


def test_score_pairs_the_rows_of_a_shuffled_frame_with_their_labels():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=[*"abcd"])
    model, shuffled = (
        LDA().fit(frame, y),
        dask.dataframe.from_pandas(frame.assign(y=y), 4).shuffle("a"),
    )
    assert model.score(shuffled[[*"abcd"]], shuffled.y) == model.score(frame, y)


def test_a_lazy_result_keeps_the_model_that_it_was_made_with():
    X, y = blobs()
    model, pca, lazy = LDA().fit(X, y), cv.PCA().fit(X), dask.array.from_array(X, (50, -1))
    coefficients = model.coef_
    methods = [model.predict, model.transform, pca.transform, pca.inverse_transform]
    expected, waiting = [method(X) for method in methods], [method(lazy) for method in methods]
    coefficients *= -1
    model.partial_fit(X[::-1] * 3, y)
    pca.set_params(whiten=True).components_[0] *= -1
    for result, answer in zip(waiting, expected, strict=True):
        close(result.compute(scheduler="sync"), answer)
