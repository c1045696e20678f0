from collections import Counter
from functools import reduce
from operator import add

import numpy as np

from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.sampling import draw
from covaria.core.moments.summary import Summary
from tests.samples import blobs


def test_the_sample_is_bounded_keeps_rare_classes_and_ignores_batches_and_order():
    X, y = blobs(10_000)
    y[[5, 20_000]] = 9
    whole = draw(Rows.of(X, y), 2000)
    batched = draw(joined([draw(Rows.of(X[at::7], y[at::7]), 2000) for at in range(7)]), 2000)
    assert 2000 <= len(whole) < 2100
    assert (whole.classes[whole.codes] == 9).sum() == 2
    assert batched.values.tolist() == whole.values.tolist()


def test_a_table_of_coded_levels_is_held_whole_as_weights():
    X = np.random.default_rng(0).integers(0, 3, (50_000, 4))
    sample = draw(Rows.of(X), 2000)
    assert len(sample) == 81
    np.testing.assert_allclose(sample.weights @ sample.values, X.sum(axis=0))


def test_a_sample_of_small_integers_is_fair():
    X = np.random.default_rng(0).integers(0, 2, (50_000, 40)) * 2
    assert np.abs(draw(Rows.of(X), 2000).values.mean(axis=0) - 1).max() < 0.1


def test_a_long_table_gives_the_sample_of_its_joined_batches_samples():
    random = np.random.default_rng(0)
    y = np.where(np.arange(40_000) % 1000, random.integers(0, 2, 40_000), 2)
    rows = Rows.of(random.random((40_000, 3)), y)
    batches = [draw(rows.take(index), 100) for index in np.arange(40_000).reshape(20, -1)]
    np.testing.assert_array_equal(draw(rows, 100).values, draw(joined(batches), 100).values)


def test_a_sum_of_batches_skips_only_rows_that_cannot_enter_its_sample():
    random = np.random.default_rng(0)
    X = random.integers(0, 9, (20_000, 4)).astype(float)
    y = random.choice(["a", "b", "c"], 20_000, p=[0.7, 0.295, 0.005])
    y[-3:] = "d"
    batches = [Rows.of(X[at], y[at]) for at in np.arange(20_000).reshape(50, -1)]
    total = reduce(add, (Summary(None, rows, len(rows), 300) for rows in batches))
    assert total.cutoff is not None
    whole = draw(Rows.of(X, y), 300)
    for part in ("values", "codes", "weights"):
        np.testing.assert_array_equal(getattr(total.sample, part), getattr(whole, part))
    copies = Counter(zip(map(tuple, X), y, strict=True))
    drawn = zip(map(tuple, whole.values), whole.classes[whole.codes], strict=True)
    assert [copies[row] for row in drawn] == whole.weights.tolist()
