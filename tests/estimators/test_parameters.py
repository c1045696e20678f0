"""scikit-learn's parameters, against scikit-learn's own answers."""

import inspect

import numpy as np
import pytest
import sklearn
from sklearn import covariance, decomposition, discriminant_analysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import covaria as cv
from tests.samples import LDA, QDA, blobs, close

X, y = blobs()
X, y = X[10:] * [1, 30, 0.1, 2] + 5, y[10:]
THEIRS = {
    cv.PCA: decomposition.PCA,
    cv.IncrementalPCA: decomposition.IncrementalPCA,
    LDA: discriminant_analysis.LinearDiscriminantAnalysis,
    QDA: discriminant_analysis.QuadraticDiscriminantAnalysis,
}


def answers(model):
    return getattr(model.fit(X, y), "predict_proba", None) or model.transform


@pytest.mark.parametrize("kind", THEIRS)
def test_takes_every_parameter_and_has_every_attribute(kind):
    theirs = THEIRS[kind]().fit(X, y)
    ours = kind(**theirs.get_params()).fit(X, y)
    assert [name for name in vars(theirs) if name[0] != "_" and not hasattr(ours, name)] == []
    for name, parameter in inspect.signature(THEIRS[kind]).parameters.items():
        assert name == "shrinkage" or getattr(kind(), name) == parameter.default


@pytest.mark.parametrize(
    ("kind", "name", "good", "bad"),
    [
        (cv.PCA, "svd_solver", "randomized", "eigen"),
        (cv.PCA, "copy", False, "no"),
        (cv.PCA, "tol", 0.5, -1),
        (cv.PCA, "iterated_power", 0, "many"),
        (cv.PCA, "n_oversamples", 1, 0),
        (cv.PCA, "power_iteration_normalizer", "LU", None),
        (cv.PCA, "random_state", np.random.RandomState(3), 0.5),
        (cv.IncrementalPCA, "batch_size", 2, 0),
        (LDA, "solver", "lsqr", "full"),
        (LDA, "store_covariance", True, 2),
        (QDA, "solver", "eigen", "lsqr"),
        (QDA, "tol", 1e-2, "small"),
    ],
)
def test_a_route_is_checked_and_changes_no_answer(kind, name, good, bad):
    np.testing.assert_array_equal(answers(kind(**{name: good}))(X), answers(kind())(X))
    with pytest.raises(cv.InputError, match=f"{name} must be"):
        kind(**{name: bad}).fit(X, y)


@pytest.mark.parametrize("count", [0, "mle", 4])
def test_a_count_must_suit_the_solver(count):
    with pytest.raises(cv.InputError, match="Leave svd_solver out"):
        cv.PCA(count, svd_solver="arpack").fit(X)


@pytest.mark.parametrize("share", [1e-4, 0.3, 1])
def test_reg_param_blends_with_the_identity(share):
    table = np.column_stack([X, np.ones(len(X)), X[:, 0] - X[:, 1]])
    ours = QDA(reg_param=share, ddof=0).fit(table[:50], y[:50]).partial_fit(table[50:], y[50:])
    theirs = THEIRS[QDA](reg_param=share, store_covariance=True, tol=0).fit(table, y)
    close(ours.decision_function(table + 0.1), theirs.decision_function(table + 0.1), 1e-7)
    close(ours.covariance_, theirs.covariance_)


def test_reg_param_comes_after_shrinkage():
    shrunk = QDA(shrinkage=0.2).fit(X, y).covariance_
    close(QDA(shrinkage=0.2, reg_param=0.5).fit(X, y).covariance_, (shrunk + np.eye(4)) / 2)


@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("priors", [None, [0.6, 0.3, 0.1]])
@pytest.mark.parametrize("estimator", [covariance.LedoitWolf(), covariance.ShrunkCovariance()])
def test_a_covariance_estimator_gives_scikit_learns_answer(kind, priors, estimator, tmp_path):
    ours = kind(priors=priors, covariance_estimator=estimator).fit(X, y)
    assert not hasattr(estimator, "covariance_")
    theirs = THEIRS[kind](solver="eigen", priors=priors, covariance_estimator=estimator)
    theirs = sklearn.clone(theirs).fit(X, y)
    cv.save(ours, tmp_path / "model")
    for model in (ours, loaded := cv.load(tmp_path / "model")):
        close(model.predict_proba(X), theirs.predict_proba(X))
    with pytest.raises(cv.InputError, match="set it again"):
        loaded.fit(X, y)


def test_a_singular_estimate_leaves_its_empty_directions_out():
    table = np.column_stack([X, np.ones(len(X)), X[:, 0] - X[:, 1]])
    model = LDA(covariance_estimator=covariance.EmpiricalCovariance()).fit(table, y)
    close(model.predict_proba(table), LDA(ddof=0).fit(X, y).predict_proba(X))


REGULARISED = [QDA(reg_param=0.3), LDA(covariance_estimator=covariance.OAS())]


@pytest.mark.parametrize("model", REGULARISED)
def test_validation_equals_refitting(model):
    found = cv.evaluate(model, X, y, KFold(4))
    close(found.probabilities, cross_val_predict(model, X, y, cv=KFold(4), method="predict_proba"))


@pytest.mark.parametrize("model", [*REGULARISED, QDA(covariance_estimator=covariance.LedoitWolf())])
@pytest.mark.parametrize("width", [5, 60])
def test_typicality_keeps_its_rate_under_other_covariances(model, width):
    rates = []
    for seed in range(6):
        X, y = blobs(130, width, seed=seed)
        typicality = model.fit(X[:90], y[:90]).typicality(X[90:])[np.arange(300), y[90:]]
        rates.append((typicality < 0.1).mean())
    assert np.mean(rates) == pytest.approx(0.1, abs=0.03)


def test_a_gap_is_judged_by_the_estimates_of_the_other_columns():
    model = QDA(covariance_estimator=covariance.OAS()).fit(X, y)
    deviations = X[0, 1:] - model.means_[:, 1:]
    solved = np.linalg.solve(model.covariance_[:, 1:, 1:], deviations[..., None])[..., 0]
    close(model.assign([[np.nan, *X[0, 1:]]]).distances[0], np.vecdot(deviations, solved))


@pytest.mark.parametrize(
    ("settings", "call", "message"),
    [
        ({}, lambda model: model.fit(X, y, y + 1), "without weights"),
        ({}, lambda model: model.partial_fit(X, y), "all the rows"),
        ({}, lambda model: model.fit_moments(cv.Moments.of(X, y)), "all the rows"),
        ({"shrinkage": 0.1}, lambda model: model.fit(X, y), "not both"),
        ({"covariance_estimator": cv.PCA()}, lambda model: model.fit(X, y), "covariance_`"),
    ],
)
def test_what_a_covariance_estimator_cannot_do_is_refused(settings, call, message):
    with pytest.raises(cv.InputError, match=message):
        call(LDA(**{"covariance_estimator": covariance.OAS(), **settings}))


def test_scikit_learns_default_shrinkage_takes_a_wide_table():
    X, y = blobs(10, 60)
    close(LDA(shrinkage=None).fit(X, y).coef_, LDA().fit(X, y).coef_)


@pytest.mark.parametrize("seed", range(12))
def test_mle_chooses_as_scikit_learn_does_in_any_units(seed):
    random = np.random.default_rng(seed)
    width = random.integers(2, 25)
    table = random.standard_normal((width * random.integers(2, 9), width))
    table *= 1 + 8 * random.random(width) ** 6
    expected = decomposition.PCA("mle").fit(table).n_components_
    assert cv.PCA("mle").fit(table).n_components_ == expected
    assert cv.PCA("mle").fit(table * 1e-12).n_components_ == expected


def test_no_components_leave_a_sphere_of_noise():
    ours, theirs = cv.PCA(0).fit(X), decomposition.PCA(0).fit(X)
    close(ours.score_samples(X), theirs.score_samples(X))
    close(ours.get_precision(), theirs.get_precision())
    assert ours.transform(X).shape == (len(X), 0)
    close(ours.reconstruct(X), np.tile(X.mean(axis=0), (len(X), 1)))
    with pytest.raises(cv.InputError, match="NaN"):
        ours.transform(X * np.nan)


def test_incremental_pca_is_exact_and_loads_as_itself(tmp_path):
    model, theirs = cv.IncrementalPCA(2, batch_size=7), decomposition.PCA(2).fit(X)
    for batch in np.array_split(X, 60):
        model.partial_fit(batch, None, False)
    cv.save(model, tmp_path / "model")
    loaded = cv.load(tmp_path / "model", cv.IncrementalPCA)
    close(loaded.transform(X), theirs.transform(X))
    close(loaded.var_, X.var(axis=0))
    assert (loaded.batch_size_, loaded.n_samples_seen_) == (7, len(X))
    with pytest.raises(cv.InputError, match="class IncrementalPCA"):
        cv.load(tmp_path / "model", LDA)


@pytest.mark.parametrize("kind", [cv.PCA, cv.IncrementalPCA, LDA])
def test_routed_weights_reach_only_the_steps_that_ask(kind):
    weights = 1.0 + 5 * (np.arange(len(y)) % 3)
    with sklearn.config_context(enable_metadata_routing=True):
        last = LogisticRegression().set_fit_request(sample_weight=True)
        for step, given in (kind(2), None), (kind(2).set_fit_request(sample_weight=True), weights):
            make_pipeline(step, last).fit(X, y, sample_weight=weights)
            close(step.transform(X), kind(2).fit(X, y, given).transform(X))
