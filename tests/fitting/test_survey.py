import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.fitting.survey import Surveyor
from covaria.models.qda import QDARecipe
from covaria.models.rda.tuning import TunedRecipe
from tests.samples import blobs, close


def survey_in(batches, surveyor, X, y):
    parts = [
        surveyor.survey(Rows.of(X[at], y[at]), at)
        for at in np.array_split(np.arange(len(y)), batches)
    ]
    return sum(parts[1:], parts[0])


def test_the_sample_is_bounded_keeps_rare_classes_and_ignores_batching():
    X, y = blobs(10_000)
    y[[5, 20_000]] = 9
    whole, batched = (survey_in(count, Surveyor(QDARecipe(), 5), X, y) for count in (1, 7))
    assert len(whole.sample) < 2100
    assert (whole.sample.classes[whole.sample.codes] == 9).sum() == 2
    assert batched.sample.values.tolist() == whole.sample.values.tolist()


def test_a_fit_without_a_fold_sees_none_of_its_rows():
    X, y = blobs(500)
    surveyor = Surveyor(TunedRecipe(), 2)
    held = surveyor.folds_of(Rows.of(X, y), np.arange(len(y))) % 2 == 0
    spoiled = np.where(held[:, None], -5 * X, X)
    clean, other = (
        surveyor.fit(survey_in(3, surveyor, rows, y), without=0) for rows in (X, spoiled)
    )
    assert clean.moments.row_count == (~held).sum()
    close(other.probabilities(X), clean.probabilities(X))
