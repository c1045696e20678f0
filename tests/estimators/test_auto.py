import pickle
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import covaria as cv
from tests.samples import blobs, close


@parametrize_with_checks([cv.AutoClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_skewed_columns_are_read_as_logarithms_and_it_says_so():
    X, y = blobs(80, 4)
    X[:, :2] = np.exp(1.5 * X[:, :2])
    model = cv.AutoClassifier().fit(pl.DataFrame(X, list("abcd")), y)
    assert model.settings_["scales"] == {"a": "log", "b": "log"}
    assert "logarithms of a and b" in model.description_


@pytest.mark.parametrize("shape", [(30, 5), (8, 50)])
def test_the_names_of_classes_and_the_order_of_rows_change_nothing(shape):
    (X, y), new = blobs(*shape), blobs(5, shape[1], seed=1)[0]
    first, second = cv.AutoClassifier().fit(X, y), cv.AutoClassifier().fit(X[::-1], 2 - y[::-1])
    close(second.predict_proba(new)[:, ::-1], first.predict_proba(new), 1e-6)
    close(second.typicality(new)[:, ::-1], first.typicality(new), 1e-6)


def test_rows_pasted_twice_do_not_vouch_for_each_other():
    X, y = blobs(400, 30)
    model = cv.AutoClassifier().fit(X[:60].repeat(2, axis=0), y[:60].repeat(2))
    assert (model.typicality(X[60:])[np.arange(1140), y[60:]] < 0.05).mean() < 0.1


def test_gaps_are_taken_everywhere_and_a_saved_model_answers_alike(tmp_path):
    X, y = blobs(60, 5)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    model = cv.AutoClassifier().fit(X, y)
    cv.save(model, tmp_path / "model")
    found, loaded = model.assign(X), cv.load(tmp_path / "model")
    assert loaded.predict(X).tolist() == found.nearest.tolist()
    close(loaded.predict_proba(X), found.probabilities)
    close(loaded.typicality(X), found.typicalities)


def test_a_missing_pottery_group_seldom_passes_for_another(shared_data):
    table = pl.read_csv(shared_data / "pottery" / "INAA_test.csv", infer_schema_length=None)
    X, y = table[:, 8:].to_numpy(), table["CORE"].to_numpy()
    model = cv.AutoClassifier(priors="equal")
    assert sum(model.fit(X[y != k], y[y != k]).assign(X[y == k]).fits.sum() for k in set(y)) <= 35
    assert cv.evaluate(model, X, y, cv=5).confusion_with_none[:, -1].sum() <= 0.02 * len(y)


def test_batches_that_add_a_class_give_the_fit_to_all_the_rows():
    X, y = blobs()
    model = cv.AutoClassifier().fit(X[y < 2], y[y < 2]).partial_fit(X[y == 2], y[y == 2])
    close(model.predict_proba(X), cv.AutoClassifier().fit(X, y).predict_proba(X), 1e-6)
    pickled = pickle.dumps(model)
    assert not any(row.tobytes() in pickled for row in X)
    with pytest.raises(cv.InputError, match="none of its rows"):
        pickle.loads(pickled).partial_fit(X, y)


def test_a_new_class_loses_nothing_of_a_table_larger_than_the_tuning_sample(monkeypatch):
    monkeypatch.setattr("covaria.models.method.TUNING_ROWS", 0)
    X, y = blobs(1300)
    early, late = y < 2, np.flatnonzero(y == 2)[:20]
    model = deepcopy(cv.AutoClassifier().fit(X[early], y[early])).partial_fit(X[late], y[late])
    assert model.moments_.counts.min() == 20
    one_fit = cv.AutoClassifier().fit(np.vstack([X[early], X[late]]), [*y[early], *y[late]])
    close(model.moments_.counts, one_fit.moments_.counts)
    close(model.predict_proba(X), one_fit.predict_proba(X), 1e-6)


def test_more_rows_than_it_can_keep_are_refused_and_change_nothing(monkeypatch):
    monkeypatch.setattr("covaria.estimators.auto.KEPT_VALUES", 400)
    X, y = blobs()
    model = cv.AutoClassifier().fit(X[:90], y[:90])
    with pytest.raises(cv.InputError, match="no more than 400 values"):
        model.partial_fit(X[90:], y[90:])
    assert model.partial_fit(X[90:100], y[90:100]).moments_.row_count == 100
    with pytest.raises(cv.InputError, match="none of its rows"):
        model.fit(X, y).partial_fit(X[:1], y[:1])


def test_repeat_readings_stay_together_when_rows_are_added():
    X, y = blobs(20)
    readings = X.repeat(4, axis=0) + np.random.default_rng(0).normal(0, 0.01, (240, 4))
    y, samples = y.repeat(4), np.arange(240) // 4
    model = cv.AutoClassifier().fit(readings[:237], y[:237], samples[:237])
    model.partial_fit(X[:1] + 1, y[:1])
    one_fit = cv.AutoClassifier()
    one_fit.fit([*readings[:237], X[0] + 1], [*y[:237], y[0]], [*samples[:237], 99])
    close(model.typicality(X), one_fit.typicality(X), 1e-6)
