import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import softmax

import covaria as cv
from covaria.fitting.unknowns import Drift
from tests.samples import CLASSIFIERS, LDA, QDA, Sebestyen, blobs, close


@pytest.mark.parametrize("kind", [LDA, QDA, Sebestyen])
def test_a_row_with_gaps_gets_the_answer_of_its_other_columns(kind):
    X, y = blobs()
    rows = X[:4].copy()
    rows[1, 2] = rows[2, [0, 3]] = rows[3] = np.nan
    found = kind().fit(X, y).assign(rows)
    for row, columns in enumerate([[0, 1, 2, 3], [0, 1, 3], [1, 2]]):
        alone, values = kind().fit(X[:, columns], y), X[[row]][:, columns]
        assert found.nearest[row] == alone.predict(values)[0]
        close(found.distances[row], alone.distances(values)[0])
        close(found.typicality[row], alone.typicality(values)[0, found.nearest[row]])
    assert (found.nearest[3], found.assigned[3]) == (None, None)


def test_one_measured_column_is_enough_whatever_axes_were_asked_for():
    X, y = blobs()
    for model in (LDA(2, reduced_rank=True), LDA(min_between_variance=1)):
        found = model.fit(X, y).assign([[np.nan, 0.5, np.nan, np.nan]])
        close(found.probability, LDA().fit(X[:, 1:2], y).predict_proba([[0.5]]).max())


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("shape", [(60, 5), (10, 50)])
def test_a_misfit_names_the_column_that_puts_it_outside(kind, shape):
    X, y = blobs(*shape)
    rows = X[:2].copy()
    rows[:, 3] += 60
    rows[1, 0] = np.nan
    found = kind().fit(X, y).assign(rows)
    assert found.assigned.tolist() == [None, None]
    assert found.blamed[:, 0].tolist() == [3, 3]
    assert set(found.nearest) <= {0, 1, 2}


def test_a_common_shift_is_told_from_scattered_misfits():
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = random.standard_normal((300, 5)) + 30 * np.eye(3, 5)[y]
    model = LDA().fit(X, y)
    halves = [Drift.of(model.assign(rows - 4 * np.eye(5)[3])) for rows in (X[:30], X[30:60])]
    (shift,) = (halves[0] + halves[1]).shifts()
    assert shift == (3, pytest.approx(-4, abs=1))
    assert Drift.of(model.assign(X[:60] + 3 * random.standard_normal((60, 5)))).shifts() == []


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_every_class_is_tested(kind, has_gaps):
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = random.standard_normal((300, 3)) * np.array([[0.3], [1], [3]])[y] + 2 * np.eye(3)[y]
    rows = 3 * random.standard_normal((400, 3))
    rows[::5, 0] = np.nan if has_gaps else 0
    found = kind().fit(X, y).assign(rows, 0.05)
    for row, candidates in enumerate(found.candidates):
        ranked = np.argsort(-found.evidence.scores[row], kind="stable")
        possible = [k for k in ranked if found.typicalities[row, k] >= 0.05]
        if possible and found.model.has_probabilities:
            held = softmax(found.evidence.scores[row, possible]).cumsum()
            possible = possible[: np.argmax(held >= 0.95) + 1]
        assert candidates == possible
        assert found.assigned[row] == next(iter(candidates), None)
        is_sure = (
            found.probability[row] >= 0.95
            if found.model.has_probabilities
            else len(candidates) == 1
        )
        is_one = found.nearest[row] in candidates and is_sure
        assert found.verdict[row] == ("one" if is_one else "several" if candidates else "none")
    assert {"none", "several"} <= set(found.verdict)


def test_the_frame_is_what_the_commands_write():
    X, y = blobs()
    rows = np.vstack([X[:5], 9 * X[:2], [np.nan, 0, 0, 0]])
    model = LDA().fit(pl.DataFrame(X), y)
    unknowns = pl.DataFrame(rows, nan_to_null=True)
    assert_frame_equal(model.assign(rows).to_frame(), cv.predict(model, unknowns).rows)
    assert model.assign(rows[:2]).to_frame(["a", 7])["id"].to_list() == ["a", "7"]
    with pytest.raises(cv.InputError, match="an id for each of the 8 rows"):
        model.assign(rows).to_frame(["a"])
