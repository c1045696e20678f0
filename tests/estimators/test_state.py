"""What happens to a model after its fit: more rows, files, pickles and copies."""

import pickle
from copy import deepcopy

import dask.array as da
import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sklearn.base import clone

import covaria as cv
from covaria.steps.projections import Components
from tests.samples import LDA, QDA, RDA, Grouped, Prototypes, Sebestyen, blobs, close

ESTIMATORS = [
    LDA(),
    LDA(preprocess=[Components(4)]),
    QDA(),
    Sebestyen(),
    Grouped(n_groups=2),
    RDA(pooling=0.5, shrinkage=0.1),
    RDA(),
    Prototypes(),
    cv.AutoClassifier(),
    cv.NoveltyDetector(),
    cv.PCA(2),
    cv.IncrementalPCA(2),
    cv.GaussianMixture(2, random_state=0),
    cv.GaussianImputer(),
    cv.MinCovDet(),
]
SEEDS = st.integers(0, 1000)


def heavy_tailed(count, seed, classes=(0, 1, 2), width=6):
    """Student's t on four degrees of freedom."""
    random, y = np.random.default_rng(seed), np.resize(classes, count)
    X = random.standard_normal((count, width)) * np.sqrt(4 / random.chisquare(4, (count, 1)))
    return X + 3 * np.random.default_rng(0).standard_normal((4, width))[y], y


def answers(model, X):
    if isinstance(model, cv.GaussianImputer):
        return model.transform(np.where(np.arange(X.shape[1]) == 1, np.nan, X))
    names = ("decision_function", "transform", "score_samples", "mahalanobis")
    return getattr(model, next(name for name in names if hasattr(model, name)))(X)


def p_values(model, X, y):
    """Of true members. None for an estimator that states no rate for them."""
    if isinstance(model, cv.PCA):
        found = model.diagnostics(X)
        return np.stack([found.t_squared_p, found.q_p])
    if isinstance(model, cv.NoveltyDetector):
        return model.typicality(X)[None]
    if hasattr(model, "classes_"):
        return model.typicality(X)[None, np.arange(len(y)), model.classes_.searchsorted(y)]
    return None


def check_rates(found, at_1_percent=0.05):
    """Gaussian theory would put 7% of these rows below 0.01."""
    assert (found < 0.01).mean(axis=1).max() < at_1_percent
    assert 0.08 < (found < 0.2).mean(axis=1).min() <= (found < 0.2).mean(axis=1).max() < 0.32


def reloaded(model, folder):
    cv.save(model, folder / "model")
    return cv.load(folder / "model")


class Life(RuleBasedStateMachine):
    def __init__(self, estimator, folder):
        super().__init__()
        self.estimator, self.folder, self.model = estimator, folder, clone(estimator)

    def fitted_to(self, X, y):
        self.X, self.y = X, y
        self.one_fit = self.fitting(clone(self.estimator))

    def fitting(self, model):
        # With labels, a detector's typicality is the greatest of its classes', and so cautious.
        return model.fit(self.X, None if isinstance(model, cv.NoveltyDetector) else self.y)

    @initialize(count=st.sampled_from([450, 900]), seed=SEEDS)
    def start(self, count, seed):
        self.fit(count, seed)

    @rule(count=st.sampled_from([450, 900]), seed=SEEDS)
    def fit(self, count, seed):
        self.fitted_to(*heavy_tailed(count, seed))
        self.has_rows, self.is_compact = True, False
        self.fitting(self.model)

    @precondition(lambda self: hasattr(self.model, "partial_fit"))
    @rule(batch=st.sampled_from([(1, [0]), (5, [1]), (60, [3]), (600, [0, 1, 2])]), seed=SEEDS)
    def partial_fit(self, batch, seed):
        X, y = heavy_tailed(batch[0], len(self.y) * 1000 + seed, batch[1])
        if self.is_compact or (isinstance(self.model, cv.AutoClassifier) and not self.has_rows):
            with pytest.raises(cv.InputError):
                self.model.partial_fit(X, y)
            return
        self.model.partial_fit(X, y)
        self.fitted_to(np.vstack([self.X, X]), np.append(self.y, y))

    @precondition(lambda self: hasattr(self.model, "partial_fit"))
    @rule(seed=SEEDS)
    def add_a_row_between_two_pickles(self, seed):
        self.pickle()
        self.partial_fit((1, [2]), seed)
        self.pickle()

    @rule()
    def save_and_load(self):
        self.model, self.has_rows = reloaded(self.model, self.folder), False

    @rule()
    def pickle(self):
        self.model, self.has_rows = pickle.loads(pickle.dumps(self.model)), False

    @rule()
    def deepcopy(self):
        self.model = deepcopy(self.model)

    @precondition(lambda self: hasattr(self.model, "compact"))
    @rule()
    def compact(self):
        self.model, self.is_compact = self.model.compact(), True

    @invariant()
    def answers_as_one_fit_and_keeps_its_rates(self):
        X, y = heavy_tailed(max(2000, len(self.y)), 10**7, self.y)
        model = deepcopy(self.model)  # so that the model itself may still be unsolved
        close(answers(model, X[:200]), answers(self.one_fit, X[:200]), 1e-6)
        if (found := p_values(model, X, y)) is not None:
            check_rates(found)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_any_life_gives_the_answers_of_one_fit(estimator, tmp_path):
    examples = 8 if hasattr(estimator, "fit_moments") else 3
    lives = settings(max_examples=examples, stateful_step_count=8, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Life(estimator, tmp_path), settings=lives)


@pytest.mark.parametrize("estimator", [LDA(), QDA(), cv.PCA(2)], ids=repr)
@pytest.mark.parametrize("width", [6, 400])
@pytest.mark.parametrize("route", ["memory", "file", "pickle"])
def test_one_more_row_leaves_the_rate_as_it_was(estimator, width, route, tmp_path):
    model = clone(estimator).fit(*heavy_tailed(300, 1, width=width))
    model = reloaded(model, tmp_path) if route == "file" else model
    model = pickle.loads(pickle.dumps(model)) if route == "pickle" else model
    model.partial_fit(*heavy_tailed(1, 2, width=width))
    check_rates(p_values(model, *heavy_tailed(2000, 3, width=width)), 0.035)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_a_model_that_is_saved_after_each_small_batch_learns_its_tail(kind, tmp_path):
    model = kind().fit(*heavy_tailed(24, 0))
    for seed in range(1, 50):
        model = reloaded(model, tmp_path).partial_fit(*heavy_tailed(12, seed))
    check_rates(p_values(model, *heavy_tailed(4000, 99)), 0.025)


def test_a_saved_model_holds_no_exact_distance_and_a_compact_one_none(tmp_path):
    model = QDA().fit(*blobs())
    exact = model._model._left_out(model._model.space(), model._model.sample).distances
    loaded = reloaded(model, tmp_path)
    assert np.abs(np.log(loaded._model.held_out.distances / np.sort(exact))).mean() > 0.005
    assert loaded.compact()._model.held_out is None


def test_a_stream_of_one_class_is_not_calibrated_by_a_few_rows_after_a_pickle():
    X, y = blobs(1000, class_count=2)
    model = pickle.loads(pickle.dumps(QDA().partial_fit(X[y == 0][:500], np.zeros(500))))
    model.partial_fit(X[y == 1][:4], np.ones(4))
    check_rates(model.typicality(X[y == 0][500:])[None, :, 0], 0.03)


def test_renamed_classes_keep_their_calibration_through_a_file_and_a_batch(tmp_path):
    model = LDA().fit(*heavy_tailed(900, 1))
    model.classes_ = np.array([*"abc"])
    model = reloaded(model, tmp_path).partial_fit(*heavy_tailed(1, 2))
    check_rates(p_values(model, *heavy_tailed(2000, 3)), 0.025)


def test_a_constant_column_is_still_enforced_after_a_file_and_a_batch(tmp_path):
    X, y = blobs()
    X[:, 0] = 1
    model = reloaded(LDA().fit(X, y), tmp_path).partial_fit(X[:1], y[:1])
    assert model.assign([X[0], X[0] + [1, 0, 0, 0]]).fits.tolist() == [True, False]


def test_a_deep_copy_is_independent():
    X, y = blobs()
    model = LDA().fit(X, y)
    before, twin = model.predict_proba(X), deepcopy(model)
    twin.coef_[:] = 0
    twin.partial_fit(X + 5, y)
    close(model.predict_proba(X), before)


@pytest.mark.parametrize("kind", [LDA, QDA])
def test_the_rate_holds_for_a_rare_class_by_every_route(kind):
    X, y = heavy_tailed(60_000, 1, [0] * 499 + [1], width=8)
    new, order = heavy_tailed(2000, 2, [1], width=8), y.argsort()
    X[y == 1] *= 3
    batched = kind()
    for part in np.array_split(order, 7):
        batched.partial_fit(X[part], y[part])
    chunked = kind().fit(da.from_array(X, (9000, 8)), y)
    found = [
        p_values(model, 3 * new[0], new[1])
        for model in (chunked, batched, kind().fit(X, y), kind().fit(X[order], y[order]))
    ]
    close(found[1], found[0], 1e-6)
    for each in found:
        check_rates(each, 0.03)
        assert np.abs(each - found[0]).max() < 0.1
