import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from covaria import PCA, evaluate
from tests.samples import LDA, QDA, RDA, Grouped, Prototypes, Sebestyen, blobs, close, labelled


def assert_equals_refitting(model, X, y, has_exact_law=True, **options):
    result = evaluate(model, X, y, **options)
    for fold in np.unique(result.folds):
        out = result.folds == fold
        refit = clone(model).fit(X[~out], y[~out])
        assert result.predictions[out].tolist() == refit.predict(X[out]).tolist()
        nearest = refit.classes_.searchsorted(refit.predict(X[out]))
        typicality = refit.typicality(X[out])[np.arange(out.sum()), nearest]
        if has_exact_law:
            close(result.typicality[out], typicality, 1e-6)
        if hasattr(refit, "predict_proba"):
            close(result.probabilities[out][:, refit.classes_], refit.predict_proba(X[out]), 1e-7)


def awkward_tables():
    X, y = blobs(14, 3)
    yield "ample", X, y
    yield "just enough rows", *blobs(7, 3)
    yield "scarce", *blobs(4, 6)
    yield "wide", *blobs(4, 40)
    yield "one row holds up a column", np.column_stack([X, np.eye(len(X))[5]]), y
    thin = X.copy()
    thin[np.flatnonzero(y == 0)[1:], 0] = 2
    yield "one row holds up a class", thin, y
    yield "a class of one", np.vstack([X, [3, 3, 3]]), np.append(y, 3)
    yield "redundant", np.column_stack([X, X.sum(axis=1)]), y


@pytest.mark.parametrize(
    "model",
    [
        LDA(),
        LDA(ddof=0, priors="equal"),
        LDA(1, reduced_rank=True),
        QDA(),
        QDA(ddof=0),
        Sebestyen(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("table", list(awkward_tables()), ids=lambda table: table[0])
def test_leave_one_out_equals_refitting(model, table):
    # A stray row overturns the exact law, and a closed form cannot refit the law that replaces it.
    assert_equals_refitting(model, *table[1:], has_exact_law="holds up" not in table[0])


@pytest.mark.parametrize("kind", [LDA, QDA, Sebestyen, Grouped, RDA, Prototypes])
def test_folds_equal_refitting_and_tuning_never_sees_the_held_out_rows(kind):
    assert_equals_refitting(kind(), *blobs(25, 5), cv=4)


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        (None, [0.984526, 0.897701, 0.647914, 0.478347, 0.153912, 0.040029, 0]),
        ([3 / 7, 4 / 7], [0.989631, 0.929393, 0.734066, 0.407491, 0.120054, 0.030325, 0]),
    ],
)
def test_seven_rows_left_out_in_turn(priors, expected):
    result = evaluate(LDA(priors=priors), *labelled([0, 1, 2], [3.2, 4, 5, 7]))
    close(result.probabilities[:, 0], expected, 1e-6)


def test_counts_rates_and_interval():
    X, y = blobs()
    result = evaluate(QDA(), X, y, alpha=0.2)
    table = confusion_matrix(y, result.predictions)
    assert result.confusion.tolist() == table.tolist()
    close(result.class_rates, table.diagonal() / 40)
    refits = (QDA().fit(np.delete(X, row, 0), np.delete(y, row)) for row in range(len(y)))
    greatest = np.array([model.typicality(X[[row]]).max() for row, model in enumerate(refits)])
    assert result.confusion_with_none[:, -1].tolist() == np.bincount(y[greatest < 0.2]).tolist()
    assert result.confusion_with_none.sum() == 120
    close(result.interval, stats.binomtest(table.trace(), 120).proportion_ci(method="wilson"))


@pytest.mark.parametrize("cv", ["loo", 5])
def test_repeat_readings_stay_together(cv):
    random = np.random.default_rng(0)
    samples = np.arange(80) // 2
    X = random.standard_normal((40, 60))[samples] + 0.01 * random.standard_normal((80, 60))
    result = evaluate(LDA(), X, samples % 2, cv, replicates=[f"s{n}" for n in samples])
    assert result.folds[::2].tolist() == result.folds[1::2].tolist()
    assert result.accuracy < 0.7 < evaluate(LDA(), X, samples % 2, cv).accuracy


def test_accuracy_on_noise_averages_chance():
    tables = np.random.default_rng(0).standard_normal((12, 40, 300))
    accuracies = [evaluate(RDA(), X, np.arange(40) % 2, cv=4).accuracy for X in tables]
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.07)


def test_mislabelled_and_outlying_rows_are_listed():
    y = np.arange(150) % 3
    X = np.random.default_rng(0).standard_normal((150, 3)) + 9 * np.eye(3)[y]
    y[4], X[30] = 2, [25, -9, -9]
    suspects = evaluate(LDA(), X, y).suspects
    assert [(each.row, each.kind) for each in suspects] == [(4, "mislabelled"), (30, "outlying")]


@pytest.mark.parametrize(
    "model", [QDA(), make_pipeline(PCA(2), LogisticRegression())], ids=["ours", "other"]
)
def test_any_splitter_and_any_classifier(model):
    X, y = blobs()
    expected = cross_val_predict(model, X, y, cv=StratifiedKFold(3), method="predict_proba")
    close(evaluate(model, X, y, StratifiedKFold(3)).probabilities, expected)
    for cv in (ShuffleSplit(), 1, "kfold", None):
        with pytest.raises(ValueError, match=r"splitter|cv must"):
            evaluate(model, X, y, cv)


def test_a_fold_that_leaves_one_class_counts_as_wrong():
    assert evaluate(LDA(), *labelled([0, 1, 2, 3], [9])).predictions.tolist() == [0] * 5
