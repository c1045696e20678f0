import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.core.arrays.rows import Rows
from covaria.core.moments.summary import Summary
from covaria.steps.binning import Binning, Bins

AXIS = np.arange(1000, 1603)


def band(centre, width):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


def spectra(count=300, width=20, seed=0, spike=0.0):
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    heights = 1 + random.normal(0, 0.1, (count, 3)) + np.outer(y, [0.5, 0, 0])
    X = heights @ [band(centre, width) for centre in (1150, 1300, 1450)]
    X[:, 77] += spike * y
    return X + random.normal(0, 0.01, X.shape), y


def bins_for(X, y):
    return Binning().fit(Summary.of_sample(Rows(X, np.arange(2), y, features=(*map(str, AXIS),))))


def size_for(X, y):
    return bins_for(X, y).size


def are_alone(bins, points):
    """Whether each of these points has a bin to itself."""
    return (bins.apply(np.eye(len(AXIS))[points]).max(axis=1) == 1).all()


def test_bins_are_narrower_than_the_narrowest_band():
    sizes = [size_for(*spectra(width=width)) for width in (0.7, 4, 20)]
    assert sizes[0] == 1 < sizes[1] <= 4 == sizes[2]


def test_one_point_that_tells_the_classes_apart_is_kept():
    assert are_alone(bins_for(*spectra(spike=0.02)), [77])


def test_the_points_between_sharp_bands_are_merged_and_the_bands_are_kept():
    X, y = spectra(width=1)
    bins = bins_for(X, y)
    assert bins.apply(X).shape[1] == len(bins.names((*AXIS,))) < len(AXIS) / 3
    assert are_alone(bins, [149, 150, 151, 299, 300, 301, 449, 450, 451])


def test_many_small_differences_between_the_classes_are_kept():
    X, y = spectra(width=1)
    X += np.outer(y, np.random.default_rng(1).normal(0, 0.002, len(AXIS)))
    assert bins_for(X, y).is_idle


def test_a_list_of_peaks_is_not_binned_for_the_level_that_its_columns_share():
    random, y = np.random.default_rng(0), np.arange(300) % 2
    X = random.normal(size=(300, len(AXIS))) + random.normal(0, 3, (300, 1))
    X[:, ::20] += 0.4 * y[:, None]
    assert bins_for(X, y).is_idle


def test_few_rows_and_other_tables_are_left_alone():
    assert size_for(*spectra(count=200)) == 1
    X, y = spectra()
    assert size_for(np.random.default_rng(0).normal(size=X.shape), y) == 1


def test_a_bin_is_the_mean_of_its_points_and_a_gap_stays_one():
    values = np.array([[1.0, 3, 5, 7, 9, 11, 13], [1, np.nan, 5, 7, 9, 11, 13]])
    np.testing.assert_array_equal(Bins(3).apply(values), [[3, 10], [np.nan, 10]])
    assert Bins(3).names(tuple("abcdefg")) == ("b", "f")
    uneven = Bins(1, np.array([0, 1, 5]))
    np.testing.assert_array_equal(uneven.apply(values), [[1, 6, 12], [1, np.nan, 12]])
    assert uneven.names(tuple("abcdefg")) == ("a", "d", "g")


@pytest.mark.parametrize(("width", "words"), [(20, "bins of 4 points"), (1, "between the bands")])
def test_the_estimator_and_the_job_bin_alike_and_catch_a_new_band(tmp_path, width, words):
    (X, y), (new, truth) = spectra(width=width), spectra(400, width, seed=1)
    new[:50] += 0.05 * band(1550, 10)
    table, unknown = (pl.DataFrame(each, [*map(str, AXIS)]) for each in (X, new))
    files = {"save": tmp_path / "m.covaria", "report": tmp_path / "r.html"}
    result = cv.classify(table.with_columns(y=y), label="y", unknown=unknown, cv=None, **files)
    assert words in result.methods_paragraph
    is_out = (result.rows["verdict"] == "none").to_numpy()
    assert is_out[:50].all()
    assert is_out[50:].mean() < 0.04
    assert np.mean(result.rows["nearest"][50:].cast(int).to_numpy() == truth[50:]) > 0.95
    for model in (cv.AutoClassifier(priors="equal").fit(table, y), cv.load(files["save"])):
        assert model.predict_proba(unknown)[:, 0] == pytest.approx(result.rows["probability_0"])
