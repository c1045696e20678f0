from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np
import pytest

import covaria as cv
from covaria.core.arrays.rows import Rows
from covaria.core.robust.codes import find_codes
from covaria.fitting.fit import fit
from covaria.fitting.sources import HeldRows, Source
from covaria.models.lda import LDAMethod
from covaria.models.pipeline import Pipeline
from covaria.models.qda import QDAMethod
from covaria.steps.clean import Cleaning
from covaria.steps.log import Log
from tests.samples import QDA, blobs, close


@dataclass
class Batches(Source):
    rows: Rows
    passes: list = field(default_factory=list)

    def total(self, measure):
        self.passes.append(measure)
        parts = np.array_split(np.arange(len(self.rows)), 3)
        return reduce(add, (measure(self.rows.take(part)) for part in parts))


@pytest.fixture(scope="module")
def large():
    return blobs(25_000, 3, 2)


@pytest.mark.parametrize("method", [LDAMethod(), QDAMethod()])
def test_a_clean_large_table_takes_one_pass_and_is_not_changed(large, method):
    source = Batches(Rows.of(*large))
    model = fit(Pipeline(method, (Cleaning(),)), source).model
    assert len(source.passes) == 1
    close(model.moments.covariance("pooled"), cv.Moments.of(*large).covariance("pooled"))


@pytest.mark.parametrize("fault", [np.nan, 1e4])
def test_one_fault_anywhere_in_a_large_table_is_mended(large, fault):
    X, y = large
    for row in range(100):
        dirty = X.copy()
        dirty[row, 0] = fault
        summary = Pipeline(QDAMethod(), (Cleaning(),)).summarise(Rows.of(dirty, y), True)
        if dirty[row, 1] not in summary.sample.values[:, 1]:
            break
    model = fit(Pipeline(QDAMethod(), (Cleaning(),)), Batches(Rows.of(dirty, y))).model
    close(model.moments.covariance(), cv.Moments.of(X, y).covariance(), 1e-3)


def test_batches_with_gaps_give_the_fit_of_the_whole(large):
    X, y = large
    rows = Rows.of(np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y)
    pipeline = Pipeline(QDAMethod(), (Cleaning(wild=False),))
    streamed, held = (fit(pipeline, kind(rows)).model.moments for kind in (Batches, HeldRows))
    close(streamed.covariance(), held.covariance(), 1e-3)
    close(streamed.covariance(), cv.Moments.of(X, y).covariance(), 0.03)


@pytest.mark.parametrize("code", [-999, 9999, -99.9, -1])
def test_a_code_that_the_references_reveal_is_a_gap_in_any_later_row(code, tmp_path):
    X, y = blobs()
    X += 20
    new, dirty = X[:2].copy(), X.copy()
    new[0, 1] = new[1, 3] = dirty[5:7, 1] = code
    cv.save(cv.AutoClassifier().fit(dirty, y), tmp_path / "model")
    model = cv.load(tmp_path / "model")
    close(model.typicality(new), model.typicality(np.where(new == code, np.nan, new)))
    assert model.assign(new).fits.all()
    assert not cv.AutoClassifier().fit(X, y).assign(new).fits.any()
    assert cv.AutoClassifier(clean=False).fit(dirty, y).means_.mean() == pytest.approx(dirty.mean())


@pytest.mark.parametrize(
    "column", [[-1, 0, 1], [-1, 0, 1, 2, 3], [990, 995.5, 999], [-9, -4.5, 3], [0, 50.2, 51.3]]
)
def test_a_value_that_may_be_a_measurement_is_no_code(column):
    assert not len(find_codes(np.tile(column, 5)[:, None] * 1.0))


@pytest.mark.parametrize(("wild", "left_out"), [(1, 1), (2, 2), (3, 0)])
def test_two_far_rows_are_left_out_but_three_are_the_tables_own_tail(wild, left_out):
    X, y = blobs()
    X[:wild, 0] = 500
    assert cv.AutoClassifier().fit(X, y).moments_.row_count == 120 - left_out


def test_filled_amounts_have_logarithms():
    X, y = blobs()
    X = np.exp(2 * X)
    X[::3, 1] = np.nan
    fitted = fit(Pipeline(QDAMethod(), (Cleaning(), Log())), HeldRows(Rows.of(X, y)))
    assert fitted.model.moments.row_count == 120


def test_infinity_is_refused_and_a_saved_model_keeps_its_answers(tmp_path):
    X, y = blobs()
    X[::5, 2], X[0, 0] = np.nan, -999
    model = QDA(preprocess="clean").fit(X, y)
    cv.save(model, tmp_path / "model")
    close(cv.load(tmp_path / "model").predict_proba(X[1:4]), model.predict_proba(X[1:4]))
    X[3, 1] = np.inf
    with pytest.raises(cv.InputError, match="infinity in row 3, column 1"):
        model.fit(X, y)


def test_stray_and_empty_rows_count_for_nothing():
    X, y = blobs()
    X[0], X[1] = X[0] + 100, np.nan
    model = fit(Pipeline(QDAMethod(), (Cleaning(),)), HeldRows(Rows.of(X, y))).model
    close(model.moments.covariance(), cv.Moments.of(X[2:], y[2:]).covariance())


def test_a_code_does_not_stop_logarithms_but_a_negative_amount_does():
    X, y = blobs()
    X, pipeline = np.exp(X / 4), Pipeline(QDAMethod(), (Cleaning(), Log()))
    X[3, 0] = -999
    assert fit(pipeline, HeldRows(Rows.of(X, y))).model.moments.row_count == 120
    X[5, 1] = -0.01
    with pytest.raises(cv.InputError, match="row 5, column 1 is negative"):
        fit(pipeline, HeldRows(Rows.of(X, y)))


@pytest.mark.parametrize(
    ("rest", "count", "is_code"),
    [(-27, 1, False), (-27, 3, False), (-2, 1, False), (-2, 3, True), (5, 1, True)],
)
def test_a_true_minus_nine_point_nine_is_no_code(rest, count, is_code):
    column = np.r_[np.linspace(rest - 1, rest + 1, 30), [-9.9] * count]
    assert len(find_codes(column[:, None])) == is_code
