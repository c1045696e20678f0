import numpy as np
import pytest

import covaria as cv
from tests.report.test_gallery import apart, table_of


def shuffled(X, y, **settings):
    settings = {"method": "lda", "permutations": 19, **settings}
    return cv.classify(table_of(X, y), label="kind", **settings)


def test_classes_that_are_apart_beat_every_shuffle():
    result = shuffled(*apart())
    found = result.summary["permutation_test"]
    assert found["p_value"] == 1 / 20
    assert np.mean(found["accuracies"]) == pytest.approx(1 / 3, abs=0.05)
    assert "permutation test, p = 0.05" in " ".join(repr(result).split())
    assert "19 permutations" in result.methods_paragraph


def test_the_p_value_is_spread_evenly_where_the_labels_mean_nothing():
    random, labels = np.random.default_rng(0), [*"ab"] * 12
    results = (shuffled(random.normal(size=(24, 2)), labels, permutations=9) for _ in range(30))
    chances = [result.summary["permutation_test"]["p_value"] for result in results]
    # Ties count against the true labels, so the mean lies a little above that of 0.1 to 1.
    assert 0.45 < np.mean(chances) < 0.75


def test_a_sample_s_readings_are_shuffled_together():
    # Labels that mean nothing, on 12 samples with 8 readings each. Shuffled readings would give
    # accuracies near a half, whereas whole samples give multiples of 1/12 that spread widely.
    random = np.random.default_rng(0)
    X = random.normal(size=(12, 2)).repeat(8, axis=0) + random.normal(0, 0.01, (96, 2))
    table = table_of(X, np.repeat([*"ab"], 48)).with_columns(piece=np.repeat([*"ABCDEFGHIJKL"], 8))
    result = cv.classify(table, label="kind", method="lda", replicates="piece", permutations=19)
    twelfths = 12 * np.array(result.summary["permutation_test"]["accuracies"])
    assert twelfths == pytest.approx(twelfths.round())
    assert twelfths.std() > 1.2


@pytest.mark.parametrize("settings", [{"permutations": 0}, {"permutations": 2.5}, {"cv": "none"}])
def test_a_test_that_cannot_be_made_is_refused(settings):
    with pytest.raises(cv.InputError, match="permutations"):
        shuffled(*apart(5), **settings)
