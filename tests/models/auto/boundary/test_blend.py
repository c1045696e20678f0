from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine, make_circles

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.models.auto.model import AutoMethod
from covaria.models.method import complete
from covaria.models.pipeline import transformed
from tests.samples import blobs, close


def fit(X, y, weights=None, replicates=None, **settings):
    return AutoMethod(**settings).fit_rows(Rows.of(X, y, weights, replicates))


def chances(model, X):
    return np.exp(model.scores(np.asarray(X, float)))


def accuracy(model, X, y):
    return (model.scores(X).argmax(axis=1) == y).mean()


def checkerboard(count, seed=0):
    """No quadratic tells its classes apart. The third column is noise."""
    X = np.random.default_rng(seed).uniform(1, 4, (count, 3))
    return X, X[:, :2].astype(int).sum(axis=1) % 2


@pytest.fixture(scope="module")
def curved():
    return fit(*checkerboard(400))


def test_a_curve_is_chosen_where_it_is_needed_and_holds_no_row(curved):
    assert accuracy(curved, *checkerboard(2000, seed=1)) > 0.8
    assert "curved boundary through" in curved.describe()[0]
    for vote in curved.boundary.votes:
        rows = transformed(vote.transforms, checkerboard(400)[0])
        assert vote.boundary.similarities.apply(rows).max() < 1 - 1e-6


def test_a_simple_model_is_used_alone_where_it_is_as_good():
    X, y = blobs()
    model = fit(X + 8 * y[:, None], y)
    assert [vote["boundary"] for vote in model.settings()["boundaries"]] == ["linear"]
    assert model.describe()[0].startswith("Held-out rows chose a linear discriminant")
    assert np.median(chances(model, X + 8 * y[:, None]).max(axis=1)) > 0.995


def test_two_close_classes_keep_their_odds_among_distant_ones():
    """Only the columns' correlation tells the first two apart."""
    random, y = np.random.default_rng(0), np.arange(3000) % 10
    X = random.normal(size=(len(y), 1)) + random.normal(size=(len(y), 2)) / 20
    X += np.column_stack([np.where(y == 1, 0.2, 30 * y), 30 * y * (y > 1)])
    found = chances(fit(X[:500], y[:500]), X[500:])[y[500:] < 2]
    right = (found.argmax(axis=1) == y[500:][y[500:] < 2]).mean()
    assert right > 0.89
    assert found.max(axis=1).mean() == pytest.approx(right, abs=0.04)


def test_order_units_and_class_names_change_nothing():
    (X, y), (new, _) = checkerboard(200), checkerboard(50, seed=1)
    order, units = np.random.default_rng(0).permutation(len(y)), np.array([1e-6, 3, 1e5])
    changed = fit(X[order] * units, 1 - y[order])
    close(chances(changed, new * units)[:, ::-1], chances(fit(X, y), new), 1e-6)


def test_a_weight_counts_as_copies_and_copies_earn_no_confidence():
    random = np.random.default_rng(0)
    X, y, copies = random.normal(size=(60, 3)), np.arange(60) % 2, random.integers(4, 12, 60)
    found = chances(fit(X, y, copies), X + 0.01)
    close(chances(fit(X.repeat(copies, axis=0), y.repeat(copies)), X + 0.01), found, 1e-6)
    assert found.max(axis=1).mean() < 0.65


def test_weights_that_cannot_be_counts_act_as_if_they_averaged_one():
    X, y = (np.concatenate([part, part[:9]]) for part in checkerboard(200))
    close(chances(fit(X, y, np.full(len(y), 1e-4)), X), chances(fit(X, y), X), 0.05)


def test_repeat_readings_are_held_out_together():
    random, samples = np.random.default_rng(0), np.arange(160) // 4
    X = random.normal(size=(40, 10))[samples] + random.normal(size=(160, 10)) / 100
    model = fit(X, samples % 2, replicates=samples)
    assert chances(model, random.normal(size=(200, 10))).max(axis=1).mean() < 0.7


@pytest.mark.parametrize("shape", [(200, 5), (60, 100), (30, 3000)])
def test_noise_earns_no_confidence(shape):
    tables = np.exp(np.random.default_rng(0).normal(size=(6, shape[0] + 50, shape[1])))
    found = [chances(fit(X[50:], np.arange(shape[0]) % 2), X[:50]) for X in tables]
    assert np.max(found, axis=2).mean() < 0.65


def test_a_few_telling_columns_are_found_among_thousands():
    X, y = np.random.default_rng(0).normal(size=(300, 5000)), np.arange(300) % 2
    X[:, :8] += 1.8 * y[:, None]
    assert accuracy(fit(X[:80], y[:80]), X[80:], y[80:]) > 0.95


def test_a_small_class_is_not_starved_among_many_columns():
    random, y = np.random.default_rng(0), np.r_[[0] * 40, [1] * 4, np.arange(400) % 2]
    X = random.normal(size=(len(y), 1000)) + 0.35 * y[:, None]
    nearest = fit(X[:44], y[:44], priors="equal").scores(X[44:]).argmax(axis=1)
    assert min((nearest[y[44:] == code] == code).mean() for code in (0, 1)) > 0.85


def test_thousands_of_classes_get_honest_odds_from_a_few_of_them():
    random, y = np.random.default_rng(0), np.r_[np.arange(6000).repeat(3), np.arange(0, 6000, 15)]
    X = random.normal(size=(6000, 8))[y] * 3 + random.normal(size=(len(y), 8))
    found = chances(fit(X[:18000], y[:18000]), X[18000:])
    right = (found.argmax(axis=1) == y[18000:]).mean()
    assert right > 0.35
    assert found.max(axis=1).mean() == pytest.approx(right, abs=0.1)


def test_probabilities_are_honest_with_three_rows_a_class():
    random, given, right = np.random.default_rng(0), [], []
    for load in (load_iris, load_wine, load_breast_cancer, load_digits):
        X, y = load(return_X_y=True)
        for _ in range(25):
            order = random.permutation(len(y))
            few = np.concatenate([order[y[order] == code][:3] for code in np.unique(y)])
            rest = order[~np.isin(order, few)][:100]
            found = chances(fit(X[few], y[few], priors="equal"), X[rest])
            given += [*found.max(axis=1)]
            right += [*(found.argmax(axis=1) == y[rest])]
    given, right = np.array(given), np.array(right)
    for least in (0.7, 0.9, 0.97):
        assert right[given > least].mean() > given[given > least].mean() - 0.015
    assert given.mean() > right.mean() - 0.1


def test_a_gap_in_a_deciding_column_brings_doubt_and_one_in_noise_does_not(curved):
    X, y = checkerboard(300, seed=1)
    assert accuracy(curved, np.where([0, 0, 1], np.nan, X), y) > 0.8
    found = chances(curved, np.where([1, 0, 0], np.nan, X))
    close(found.sum(axis=1), np.ones(len(X)))
    assert found.max(axis=1).mean() < 0.72


def test_priors_move_the_boundary_and_zero_bars_a_class():
    X, y = make_circles(300, noise=0.15, factor=0.6, random_state=0)
    shares = [chances(fit(X, y, priors=[p, 1 - p]), X)[:, 0].mean() for p in (0, 0.1, 0.5, 0.9)]
    assert shares[0] == 0
    assert (np.diff(shares) > 0.1).all()


def test_rows_outside_the_sample_are_fitted_in_one_more_pass():
    rows, method, passes = Rows.of(*checkerboard(3000)), AutoMethod(), []
    batches = [rows.take(part) for part in np.array_split(np.arange(len(rows)), 3)]
    summary = replace(method.summarise(rows, is_all=True), sample_size=300)

    def total_of(measure):
        passes.append(measure)
        return measure(batches[0]) + measure(batches[1]) + measure(batches[2])

    streamed, (X, y) = complete(method.passes(summary), total_of), checkerboard(2000, seed=1)
    assert len(passes) == 1
    close(streamed.scores(X), complete(method.passes(summary), lambda m: m(rows)).scores(X), 1e-5)
    assert accuracy(streamed, X, y) > accuracy(method.fit(summary), X, y) + 0.03


def test_scatter_and_baseline_are_taken_out_of_spectra():
    random, axis, y = np.random.default_rng(0), np.linspace(0, 1, 120), np.arange(260) % 2
    peaks = np.exp(-(((axis - np.array([[0.3], [0.7]])) / 0.05) ** 2))
    X = np.column_stack([np.ones(260), 1 + 0.1 * y]) @ peaks + random.normal(size=(260, 120)) / 200
    X = X * random.uniform(0.2, 5, (260, 1)) + random.normal(size=(260, 1))
    model = fit(X[:30], y[:30])
    assert model.settings()["transform"].endswith("snv")
    assert accuracy(model, X[30:], y[30:]) > 0.98
    assert fit(X[:30], y[:30], chooses_scale=False).settings()["transform"] == "none"


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0.0, 1], [5, 2], [9, 9]], [0, 1, 2]),
        ([[0.0], [0], [5], [5], [9]], [0, 0, 1, 1, 2]),
        ([[0.0, 7], [0.1, 7], [0.2, 7], [5, 7]], [0, 0, 0, 1]),
        (np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (20, 1)), np.tile([0, 0, 1, 1], 20)),
    ],
)
def test_tiny_and_degenerate_tables_give_their_own_classes(X, y):
    assert chances(fit(X, y, priors="equal"), X).argmax(axis=1).tolist() == [*y]


def test_constant_columns_and_infinite_cells_are_refused(curved):
    with pytest.raises(InputError, match="Every column is constant"):
        fit(np.ones((6, 2)), [0, 1] * 3)
    with pytest.raises(InputError, match="infinity in row 1"):
        curved.scores(np.array([[np.nan, 1, 1], [1, np.inf, 1]]))


def test_heavy_tails_earn_no_certainty():
    random, y = np.random.default_rng(0), np.arange(6300) % 3
    X = random.normal(size=(len(y), 5)) / np.sqrt(random.chisquare(2, (len(y), 1)) / 2)
    X += 4 * np.eye(3, 5)[y]
    found = chances(fit(X[:300], y[:300]), X[300:])
    wrong = found.argmax(axis=1) != y[300:]
    assert wrong.mean() < 0.12
    assert np.count_nonzero(wrong & (found.max(axis=1) > 0.999)) <= 2
