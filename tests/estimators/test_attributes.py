import copy
import pickle

import array_api_strict as xp
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import special, stats
from sklearn import decomposition, discriminant_analysis

import covaria as cv
from tests.samples import LDA, QDA, blobs, close

X, y = blobs()
PCA_METHODS = ["transform", "score_samples"]


def flip_in_place(model):
    model.components_[0] *= -1


def reorder(model):
    model.components_ = model.components_[[2, 0]]
    model.explained_variance_ = model.explained_variance_[[2, 0]]


def cut_variances_first(model):
    model.explained_variance_ = model.explained_variance_[:1]
    model.components_ = model.components_[:1]


def changed(name, change):
    return lambda model: setattr(model, name, change(np.array(getattr(model, name))))


def same_after_every_copy(model, methods, expected, tmp_path):
    cv.save(model, tmp_path / "model")
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), cv.load(tmp_path / "model")]
    for each in (model, *copies):
        for method, answer in zip(methods, expected, strict=True):
            close(getattr(each, method)(X), answer)
    return copies


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        flip_in_place,
        reorder,
        cut_variances_first,
        changed("components_", np.negative),
        changed("mean_", np.zeros_like),
        changed("explained_variance_", lambda variances: variances * 4),
        changed("noise_variance_", lambda noise: noise / 2),
        lambda model: model.set_params(whiten=not model.whiten),
    ],
)
def test_changes_to_pca_act_as_in_scikit_learn(edit, whiten, tmp_path):
    ours, theirs = (kind(3, whiten=whiten).fit(X) for kind in (cv.PCA, decomposition.PCA))
    ours.transform(X)
    edit(ours)
    edit(theirs)
    methods = ["transform"] if theirs.whiten else PCA_METHODS
    expected = [getattr(theirs, method)(X) for method in methods]
    for each in same_after_every_copy(ours, methods, expected, tmp_path):
        close(each.components_, theirs.components_)
        close(each.mean_, theirs.mean_)
        close(each.inverse_transform(expected[0]), theirs.inverse_transform(expected[0]))
        assert len(each.get_feature_names_out()) == each.n_components_ == len(each.components_)


def test_an_array_stays_the_attribute_until_the_next_fit():
    model = cv.PCA(2).fit(X)
    scores, components, twin = model.transform(X), model.components_, copy.copy(model)
    for sign in (-1, 1, -1):
        components *= -1
        close(model.transform(X), sign * scores)
    close(twin.transform(X), scores)
    close(model.fit(X).transform(X), scores)


@pytest.mark.parametrize("whiten", [False, True])
def test_an_unfitted_pca_can_be_given_its_attributes(whiten, tmp_path):
    frame = pd.DataFrame(X, columns=[*"abcd"])
    theirs, ours = decomposition.PCA(2, whiten=whiten).fit(frame), cv.PCA(whiten=whiten)
    for name in ("feature_names_in_", "n_features_in_", "components_", "mean_"):
        assert not hasattr(ours, "mean_")
        setattr(ours, name, getattr(theirs, name))
    if whiten:
        with pytest.raises(cv.InputError, match="explained_variance_"):
            cv.save(ours, tmp_path / "model")
        ours.explained_variance_ = theirs.explained_variance_
    scores = theirs.transform(frame)
    for each in same_after_every_copy(ours, ["transform"], [scores], tmp_path):
        close(each.inverse_transform(scores), theirs.inverse_transform(scores))
        assert each.feature_names_in_.tolist() == [*"abcd"]
        assert np.isnan(each.explained_variance_ratio_).all()
    close(ours.fit(X).components_[:2], theirs.components_)


def test_components_that_are_picked_keep_their_variances():
    model = cv.PCA(3, whiten=True).fit(X)
    scores = model.transform(X)
    model.components_ = model.components_[[2, 0]]
    close(model.transform(X), scores[:, [2, 0]])


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("name", ["coef_", "intercept_", "scalings_", "xbar_"])
def test_changes_to_lda_act_as_in_scikit_learn(name, class_count, tmp_path):
    labels = y % class_count
    ours = LDA(ddof=0).fit(X, labels)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, labels)
    theirs.scalings_ *= np.sign(theirs.scalings_[0] / ours.scalings_[0])
    for model in (ours, theirs):
        getattr(model, name)[0] += 1
    methods = ["decision_function", "predict_proba", "predict", "transform"]
    expected = [getattr(theirs, method)(X) for method in methods]
    for each in same_after_every_copy(ours, methods, expected, tmp_path):
        close(getattr(each, name), getattr(theirs, name))


@pytest.mark.parametrize("name", ["means_", "priors_", "scalings_"])
def test_changes_to_qda_act_as_in_scikit_learn(name, tmp_path):
    ours = QDA(ddof=0).fit(X, y)
    theirs = discriminant_analysis.QuadraticDiscriminantAnalysis().fit(X, y)
    for model in (ours, theirs):
        getattr(model, name)[0] *= 3
    same_after_every_copy(ours, ["predict_proba"], [theirs.predict_proba(X)], tmp_path)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("width", [4, 150])
def test_assigned_parameters_give_their_gaussian_posterior(kind, width):
    X, y = blobs(width=width)
    model = kind().fit(X, y)
    model.priors_, model.means_ = [0.7, 0.2, 0.1], X[:3]
    model.covariance_ = model.covariance_ + 20 * np.eye(width)
    covariances = np.broadcast_to(model.covariance_, (3, width, width))
    logs = [stats.multivariate_normal(*law).logpdf(X) for law in zip(X, covariances, strict=False)]
    close(model.predict_proba(X), special.softmax(np.transpose(logs) + np.log([7, 2, 1]), axis=1))
    assert model.typicality(X[:3]).diagonal() == pytest.approx(1)
    if kind is LDA:
        close(X @ model.coef_.T + model.intercept_, model.decision_function(X))


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_classes_can_be_renamed(kind, tmp_path):
    model, names = kind().fit(X, y), np.array(["z", "a", "m"])
    expected, gapped = names[model.predict(X)], np.where(np.eye(4), np.nan, X[:4])
    nearest = names[model.assign(gapped).nearest_codes]
    model.classes_ = names
    cv.save(model, tmp_path / "model")
    for each in (model, cv.load(tmp_path / "model")):
        assert each.predict(X).tolist() == expected.tolist()
        assert each.classes_.tolist() == names.tolist()
        assert each.assign(gapped).nearest.tolist() == nearest.tolist()


def test_columns_can_be_renamed():
    model = cv.PCA().fit(pd.DataFrame(X, columns=[*"abcd"]))
    model.feature_names_in_ = [*"wxyz"]
    close(model.transform(pd.DataFrame(X, columns=[*"wxyz"])), model.transform(X))


@pytest.mark.parametrize(
    ("kind", "name", "value", "message"),
    [
        (cv.PCA, "components_", np.ones((2, 3)), "any x 4"),
        (cv.PCA, "mean_", [np.nan] * 4, "NaN"),
        (cv.PCA, "mean_", ["a"] * 4, "not numbers"),
        (cv.PCA, "explained_variance_", [-1] * 4, "negative"),
        (LDA, "coef_", np.ones((2, 4)), "3 x 4"),
        (LDA, "classes_", [1, 1, 2], "distinct"),
        (LDA, "covariance_", 2 - np.eye(4), "positive definite"),
        (LDA, "priors_", [1, -1, 1], "0 or more"),
    ],
)
def test_an_impossible_value_is_refused_until_it_is_mended(kind, name, value, message):
    model = kind().fit(X, y)
    good, scores = getattr(model, name), model.transform(X)
    setattr(model, name, value)
    with pytest.raises(cv.InputError, match=message):
        model.transform(X)
    setattr(model, name, good)
    close(model.transform(X), scores)


@pytest.mark.parametrize("model", [cv.PCA(2, scale=True), cv.IncrementalPCA(2), LDA(), QDA()])
def test_attributes_have_the_precision_of_the_rows(model):
    def precisions():
        names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
        values = [getattr(model, name) for name in names]
        return {np.asarray(value).dtype.name for value in values if np.ndim(value)} & {
            "float32",
            "float64",
        }

    model.fit(X.astype(np.float32), y)
    assert precisions() == {"float32"}
    model.partial_fit(X.astype(np.float32), y)
    assert precisions() == {"float32"}
    model.partial_fit(X, y)
    assert precisions() == {"float64"}


def test_array_api_dispatch_puts_attributes_on_the_rows_device():
    rows = xp.asarray(X, device=xp.Device("device1"))
    assert isinstance(cv.PCA(2).fit(rows).components_, np.ndarray)
    with sklearn.config_context(array_api_dispatch=True):
        model = cv.PCA(2).fit(rows)
    scores = model.transform(X)
    assert model.components_.device == model.get_precision().device == rows.device
    model.components_[0, ...] *= -1
    close(model.transform(X), scores * [-1, 1])
