import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.samples import LDA, blobs


def test_shrinkage_fades_on_a_wide_table_so_that_more_rows_do_no_harm():
    X, y = blobs(1000, 100)
    counts = [180, 200, 205, 220, 400, 550, 610]
    models = [LDA().fit(X[:count], y[:count]) for count in counts]
    amounts = np.array([model.shrinkage_ for model in models])
    assert (amounts[1:4] > 0.85 * amounts[:3]).all()
    assert amounts[-2] > 0 == amounts[-1]
    assert (np.diff([model.score(X[1000:], y[1000:]) for model in models]) > -0.015).all()


def test_a_narrow_table_is_textbook_from_two_rows_a_column():
    assert LDA().fit(*(part[:43] for part in blobs(40, 20))).shrinkage_ == 0


def test_columns_that_are_nearly_always_zero_do_not_drown_the_others():
    random, y = np.random.default_rng(0), np.arange(2050) % 10
    inputs = random.normal(size=(10, 30))[y] * 0.6 + random.normal(size=(len(y), 30))
    X = inputs @ random.normal(size=(30, 400)) / 6 + random.normal(size=(len(y), 400)) / 2
    X = np.maximum(X - np.where(np.arange(400) < 80, 0, 2.4), 0)
    ours, theirs = LDA(), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    right = [model.fit(X[:50], y[:50]).score(X[50:], y[50:]) for model in (ours, theirs)]
    assert right[0] > right[1] - 0.02
