from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.core.arrays.rows import Rows
from covaria.fitting.importance import deciding_columns, find_leakage
from covaria.fitting.sources import HeldRows
from covaria.fitting.validation import fit_and_validate
from covaria.models.lda import LDAMethod
from covaria.models.pipeline import Pipeline
from covaria.models.projected import ProjectedMethod
from covaria.steps.projections import BestColumns
from tests.samples import blobs, close


def shares(X, y, method=None):
    return deciding_columns((method or LDAMethod()).fit_rows(Rows.of(X, y)))


def shifted(*shifts, size=60):
    y = np.arange(2 * size) % 2
    return 50 + np.random.default_rng(0).normal(size=(len(y), len(shifts))) + np.outer(y, shifts), y


def test_a_share_is_what_a_fit_without_the_column_loses():
    X, y = blobs(class_count=4)

    def nearest(X):
        model = LDAMethod().fit_rows(Rows.of(X, y))
        return np.sort(model.mahalanobis(model.moments.means), axis=1)[:, 1]

    close(shares(X, y), [np.mean(1 - nearest(np.delete(X, at, 1)) / nearest(X)) for at in range(4)])


@pytest.mark.parametrize("place", [0, 4])
@pytest.mark.parametrize("decimals", [1, 12])
def test_a_sum_of_others_neither_gets_nor_hides_credit(place, decimals):
    X, y = shifted(3, 3, 0, 0)
    found = shares(np.insert(X, place, X[:, :3].sum(axis=1).round(decimals), axis=1), y)
    assert found[place] == 0
    close(np.delete(found, place), shares(X, y))


def test_copies_constants_and_unselected_columns_get_no_credit():
    X, y = shifted(4, 2, 0)
    more = np.column_stack([X, X[:, 0] * 1000, np.ones(len(y))])
    close(shares(more, y), [*shares(X, y), 0, 0])
    close(shares(X, y, ProjectedMethod(BestColumns(1), LDAMethod())), [1, 0, 0])


@pytest.mark.parametrize(
    ("shifts", "column", "bounds"),
    [
        ((0, 0, 40, 0), "c2", (0.3, 0.65)),
        ((40, 1, 0), "c0", (0.6, 0.8)),
        ((*[0] * 299, 60), "c299", (0.3, 0.65)),
        ((40, 0, 0, 30, 0), "c0,c3", (0.3, 0.65)),
        ((0, 40, 30, 20, 0, 0, 0), "c1,c2,c3", (0.3, 0.65)),
        ((40, 6, 0), None, None),
        ((2, 2, 2, 2), None, None),
        ((0, 0, 0), None, None),
    ],
)
def test_accuracy_is_measured_without_a_column_that_carries_it(shifts, column, bounds):
    X, y = shifted(*shifts)
    rows = Rows(X, np.arange(2), y, features=tuple(f"c{at}" for at in range(len(shifts))))
    settings = (HeldRows(replace(rows, ids=range(len(y)))), 5, 0.01, 0)
    found = find_leakage(
        *fit_and_validate(Pipeline(LDAMethod()), *settings)[:2], *settings, lambda name: False
    )
    assert (found and ",".join(found.columns)) == column
    assert found is None or bounds[0] < found.validation.tally.accuracy < bounds[1]


def test_a_sum_cannot_stand_in_for_a_give_away():
    X, y = shifted(0, 40, 0)
    rows = Rows(np.column_stack([X, X.sum(axis=1)]), np.arange(2), y, features=tuple("abcd"))
    settings = (HeldRows(replace(rows, ids=range(len(y)))), 5, 0.01, 0)
    found = find_leakage(
        *fit_and_validate(Pipeline(LDAMethod()), *settings)[:2], *settings, lambda name: False
    )
    assert (found.columns, found.derived) == (("b",), ("d",))
    assert found.validation.tally.accuracy < 0.65


def test_the_same_classes_are_compared_as_columns_are_dropped(monkeypatch):
    monkeypatch.setattr("covaria.fitting.importance.MOST_PAIR_VALUES", 1200)
    random, y = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    X = random.normal(size=(200, 6)) + np.outer(y, [40, 0, 30, 0, 0, 0])
    rows = Rows(X, np.arange(20), y, features=tuple("abcdef"), ids=range(200))
    settings = (HeldRows(rows), 5, 0.01, 0)
    found = find_leakage(
        *fit_and_validate(Pipeline(LDAMethod()), *settings)[:2], *settings, lambda name: False
    )
    assert found.columns == ("a", "c")


@pytest.mark.parametrize("method", ["auto", "qda"])
def test_the_deciding_columns_are_those_of_the_model_that_is_used(method):
    random, y = np.random.default_rng(0), np.arange(300) % 2
    turn, radius = random.uniform(0, 7, 300), random.normal(1 + 2 * y, 0.2)
    rings = {"u": radius * np.cos(turn), "v": radius * np.sin(turn)}
    table = pl.DataFrame({**rings, "weak": random.normal(0.5 * y), "kind": y})
    found = cv.classify(table, label="kind", method=method, cv="none").summary["deciding_columns"]
    assert {*[*found][:2]} == {"u", "v"}
    assert found.get("weak", 0) < min(found["u"], found["v"]) / 2


def test_pls_is_explained_by_its_vip_scores():
    X, y = shifted(0, 3, 0, 0)
    table = pl.DataFrame(X, [*"abcd"]).with_columns(kind=y)
    result = cv.classify(table, label="kind", pls=1, cv="none")
    # With one component and two classes, a weight is the column's correlation with the class.
    weights = np.abs(np.corrcoef(X.T, y)[-1, :-1])
    close([*result.summary["vip"].values()], 2 * weights / np.linalg.norm(weights))
    assert "VIP scores are those of b (" in result.details
