import numpy as np
import pytest
from scipy.signal import savgol_filter
from scipy.stats import zscore

import covaria
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.summary import Summary
from covaria.steps.registry import steps_of
from covaria.steps.spectrum import Range, axis_of, bands, is_spectrum
from covaria.workflows.table_job import range_ends
from tests.samples import close

AXIS = np.arange(1800.0, 900, -6)


def spectra(count=12, axis=AXIS):
    random = np.random.default_rng(0)
    peaks = np.exp(-(((axis - np.array([[1100], [1400], [1650]])) / 60) ** 2))
    values = (1 + random.normal(size=(count, 3)) / 10) @ peaks
    values = values * random.uniform(0.5, 2, (count, 1)) + random.normal(size=(count, 1))
    return Rows(values, None, np.zeros(count, np.uint8), None, tuple(f"{x:g}" for x in axis))


def fitted(name, rows):
    return steps_of(name)[0].fit(Summary.of_sample(rows))


def test_variates_and_derivatives_equal_scipys():
    rows = spectra()
    close(fitted("snv", rows).apply(rows.values), zscore(rows.values, axis=1, ddof=1))
    for order in (1, 2):
        expected = savgol_filter(rows.values, 11, 2, deriv=order, delta=-6)
        close(fitted(f"d{order}", rows).apply(rows.values), expected)


def test_a_derivative_follows_an_uneven_axis():
    axis = np.delete(AXIS, np.s_[40:70])
    parabola = ((axis - 1000) ** 2)[None]
    close(fitted("d1", spectra(axis=axis)).apply(parabola)[0], 2 * (axis - 1000))


@pytest.mark.parametrize("name", ["snv", "d1", "d2"])
def test_a_gap_stays_one_cell_and_barely_moves_the_others(name):
    rows = spectra()
    transform, holed = fitted(name, rows), rows.values.copy()
    holed[0, [20, 67]], holed[1] = np.nan, np.nan
    expected = np.where(np.isnan(holed), np.nan, transform.apply(rows.values))
    close(transform.apply(holed), expected, 0.02)


def test_a_flat_row_has_variates_of_zero():
    assert not fitted("snv", spectra()).apply(np.full((1, len(AXIS)), 0.1)).any()


@pytest.mark.parametrize("form", ["{:g}", "X{:g}", "{:g} cm-1", "nm_{:.1f}", "{:.0f},5"])
def test_an_axis_is_read_from_the_names(form):
    close(np.floor(axis_of(tuple(map(form.format, AXIS)))), AXIS)


def test_counters_and_other_names_are_no_axis():
    names = tuple(f"{x:g}" for x in AXIS)
    counters = tuple(f"V{at}" for at in range(1, 300))
    for others in (None, counters, names[:10], (*names, "moisture"), (*names[1:], names[0])):
        assert axis_of(others) is None


def test_smooth_rows_are_spectra_without_an_axis_but_merely_correlated_ones_are_not():
    random = np.random.default_rng(0)
    assert is_spectrum(Rows.of(spectra().values))
    assert not is_spectrum(Rows.of(random.normal(size=(30, 50)) + random.normal(size=(30, 1))))


@pytest.mark.parametrize("given", ["1000-1100", "1100 - 1000", (1000, 1100), "1000:1050,1050-1100"])
def test_a_range_keeps_the_columns_between_its_ends(given):
    rows = spectra()
    cut = Range(range_ends(given)).fit(Summary.of_sample(rows)).references(rows)
    inside = (AXIS >= 1000) & (AXIS <= 1100)
    assert (cut.values == rows.values[:, inside]).all()
    assert cut.features == tuple(np.array(rows.features)[inside])


def test_a_bad_range_is_explained():
    with pytest.raises(InputError, match="such as 900-1800"):
        covaria.Study.of("pca", range="900")
    step = Range(range_ends("1-2"))
    with pytest.raises(InputError, match="runs from 906 to 1800"):
        step.fit(Summary.of_sample(spectra()))
    with pytest.raises(InputError, match="named by their wavelengths"):
        step.fit(Summary.of_sample(Rows.of(np.eye(3))))


def test_a_broad_band_outranks_a_single_higher_point():
    importance = np.zeros(len(AXIS))
    importance[50:55], importance[100] = 0.15, 0.25
    first, second = bands(AXIS, importance)
    assert first == (AXIS[54], AXIS[50], 0.75)
    assert second.low <= AXIS[100] <= second.high
