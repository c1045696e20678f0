import array_api_strict
import dask.array as da
import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone

import covaria as cv
from covaria.core.arrays.blocks import to_host
from tests.samples import CLASSIFIERS, LDA, QDA, Sebestyen, blobs, close

METHODS = """predict predict_proba predict_log_proba decision_function distances typicality
transform score_samples mahalanobis reconstruct residuals"""
ESTIMATORS = [
    *(kind() for kind in CLASSIFIERS),
    cv.AutoClassifier(),
    cv.NoveltyDetector(),
    cv.GaussianMixture(),
    cv.GaussianMixture(2, random_state=0),
    cv.GaussianMixture(2, covariance_type="diag", random_state=0),
    cv.GaussianImputer(),
    cv.MinCovDet(),
    cv.PCA(2),
    cv.PCA(2, preprocess="log"),
    LDA(preprocess="log"),
]


def on_strict_device(array):
    return array_api_strict.asarray(array, device=array_api_strict.Device("device1"))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("library", ["array-api-strict", "torch"])
def test_results_have_the_type_and_the_device_of_the_rows(estimator, library):
    place = pytest.importorskip("torch").asarray if library == "torch" else on_strict_device
    X, y = blobs(20)
    X, given = X + 10, place(X + 10)
    model, on_host = clone(estimator).fit(given, place(y)), clone(estimator).fit(X, y)
    for name in filter(lambda name: hasattr(model, name), METHODS.split()):
        found = getattr(model, name)(given)
        assert (type(found), found.device) == (type(given), given.device), name
        close(to_host(found), getattr(on_host, name)(X), 1e-6)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_more_classes_take_no_more_copies_to_the_device(monkeypatch, is_weighted):
    asarray, copies = array_api_strict.asarray, []

    def counting(array, **options):
        copies[-1] += isinstance(array, np.ndarray)
        return asarray(array, **options)

    for class_count in (3, 30):
        X, y = blobs(class_count=class_count)
        weights = np.random.default_rng(0).integers(1, 4, len(y)) if is_weighted else None
        given = on_strict_device(X)
        copies.append(0)
        with monkeypatch.context() as patch:
            patch.setattr(array_api_strict, "asarray", counting)
            model = QDA().fit(given, y, weights)
        close(model.covariance_, QDA().fit(X, y, weights).covariance_)
    assert 0 < copies[0] == copies[1] < 15


@pytest.mark.parametrize("kind", [LDA, QDA, cv.AutoClassifier])
def test_priors_may_lie_on_a_device(kind, tmp_path):
    (X, y), priors = blobs(), np.array([0.7, 0.2, 0.1])
    model = kind(priors=on_strict_device(priors)).fit(on_strict_device(X), on_strict_device(y))
    cv.save(model.partial_fit(X, y, classes=on_strict_device(np.arange(3))), tmp_path / "model")
    expected = kind(priors=priors).fit(X, y).partial_fit(X, y).predict_proba(X)
    close(cv.load(tmp_path / "model").predict_proba(X), expected, 1e-6)


@pytest.mark.parametrize("estimator", [cv.PCA(2), LDA(), cv.GaussianImputer()], ids=repr)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_rows_on_a_device_can_come_out_as_a_frame(estimator, library):
    X, y = blobs()
    expected, given = clone(estimator).fit_transform(X, y), on_strict_device(X)
    found = clone(estimator).set_output(transform=library).fit_transform(given, y)
    close(found.to_numpy(), expected)
    with config_context(transform_output=library):
        close(clone(estimator).fit_transform(given, y).to_numpy(), expected)


@pytest.mark.parametrize("estimator", [QDA(), Sebestyen(), LDA(preprocess="log")], ids=repr)
def test_a_float32_dask_array_in_tiny_units_gives_the_answers_of_numpy(estimator):
    X, y = blobs()
    X = (1e-22 * (X + 10)).astype(np.float32)
    model, table = clone(estimator).fit(X, y), da.from_array(X, (50, 4))
    for name in ("predict", "distances"):
        lazy, expected = getattr(model, name)(table), getattr(model, name)(X)
        assert lazy.dtype == expected.dtype
        close(lazy.compute(), expected, 1e-5)
    with pytest.raises(cv.InputError, match="X has 3 features"):
        model.predict(table[:, :3])
