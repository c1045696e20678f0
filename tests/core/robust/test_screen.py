import numpy as np
import pytest

from covaria.core.robust.screen import Wild, fit_screen


def amounts(size=20, width=4, class_count=3, spread=0.05, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(size * class_count) // size
    noise = random.normal(size=(len(y), width)) * 0.6 + random.normal(size=(len(y), 1)) * 0.8
    return random.uniform(80, 130, (class_count, width))[y] * np.exp(spread * noise), y


def wild(X, y):
    screen = fit_screen(X, y, y.max() + 1)
    kinds = screen.wild(X, y)
    assert screen.is_clean != kinds.any()
    return kinds


def cells(kinds):
    return {*map(tuple, np.argwhere(kinds).tolist())}


@pytest.mark.parametrize("width", [1, 4, 200])
@pytest.mark.parametrize("class_count", [1, 3])
@pytest.mark.parametrize("fault", [-999, 9999, -1, 0, 55555, [950, 1020, 1100], [9, 10, 11]])
def test_finds_several_like_cells_in_one_class(fault, class_count, width):
    X, y = amounts(15, width, class_count)
    X[[2, 5, 11], 0] = fault
    assert cells(wild(X, y)[:, :4]) == {(2, 0), (5, 0), (11, 0)}


@pytest.mark.parametrize(("code", "rows"), [(-999, 20), (9999, 14), (-1, 7), (8888, 7)])
def test_a_code_is_no_clump_however_common(code, rows):
    X, y = amounts()
    X[:rows, 1] = code
    assert cells(wild(X, y)) == {(row, 1) for row in range(rows)}


def test_nines_among_their_neighbours_are_measurements():
    X, y = amounts()
    X[:, 0] = (X[:, 0] * 999 / X[:, 0].max()).round()
    assert not wild(X, y).any()


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, shape: random.normal(size=shape),
        lambda random, shape: random.lognormal(0, 1, shape),
        lambda random, shape: random.exponential(size=shape),
        lambda random, shape: random.poisson(1, shape) * 1.0,
        lambda random, shape: random.normal(50, 0.7, shape).round(),
        lambda random, shape: np.maximum(random.lognormal(0, 1, shape) - 1, 0),
    ],
)
def test_clean_tables_lose_next_to_nothing(draw):
    random, lost = np.random.default_rng(0), []
    for size, width in [(15, 4), (15, 100), (60, 12), (500, 5)] * 5:
        kinds = wild(draw(random, (3 * size, width)), np.arange(3 * size) % 3)
        lost.append(np.mean(kinds > 0))
    assert np.mean(lost) < 1e-3


@pytest.mark.parametrize(
    ("size", "rows", "columns", "factor"),
    [(40, 8, 1, 3), (40, 12, 1, 10), (40, 6, 4, 2), (400, 20, 1, 3), (400, 30, 3, 10)],
)
def test_a_second_clump_is_kept(size, rows, columns, factor):
    X, y = amounts(size)
    X[:rows, :columns] *= factor
    X[-1, 0] = 5000
    assert cells(wild(X, y)) == {(len(X) - 1, 0)}


def test_slips_are_found_by_the_rest_of_the_row_where_the_column_is_wide():
    X, y = amounts(100, 6, spread=0.08)
    X *= np.random.default_rng(1).lognormal(0, 0.8, (300, 1))
    slipped = np.random.default_rng(2).random(X.shape) < 0.02
    found = wild(np.where(slipped, 10 * X, X), y) > 0
    assert found[slipped].mean() > 0.85
    assert found[~slipped].mean() < 0.005


@pytest.mark.parametrize("width", [6, 300])
def test_stray_rows_are_found_though_no_cell_is_far_out(width):
    X, y = amounts(40, width)
    X[:3] = X[:40].mean(axis=0) * (1 + 0.2 * (-1) ** np.arange(width)) + X[:3] / 50
    kinds = wild(X, y)
    assert (kinds[:3] == Wild.STRAY).all()
    assert not kinds[3:].any()


def test_zeros_in_the_same_rows_of_several_columns_are_not_measured():
    X, y = amounts(30, 5)
    X[::3, 1:3] = 0
    X[:, 3:] = np.maximum(X[:, 3:] - np.median(X[:, 3:], axis=0), 0)  # below detection
    kinds = wild(X, y)
    assert (kinds[::3, 1:3] == Wild.ZERO).all()
    assert np.count_nonzero(kinds) == 60


def test_zeros_of_a_class_that_lacks_something_are_kept():
    X, y = amounts()
    X[y == 0, :2] = 0
    assert not wild(X, y).any()


def test_the_verdict_ignores_order_units_labels_and_gaps():
    X, y = amounts(30, 5)
    X[[3, 40, 77], [0, 2, 4]] *= [10, 0.1, 4]
    X[5::7, 1] = np.nan
    kinds = wild(X, y)
    assert cells(kinds) == {(3, 0), (40, 2), (77, 4)}
    assert (wild(X[::-1] * np.geomspace(1e-6, 1e6, 5), 2 - y[::-1])[::-1] == kinds).all()


def test_a_screen_of_clean_rows_judges_new_ones():
    X, y = amounts()
    screen = fit_screen(X, y, 3)
    X[7, 2] *= 10
    assert cells(screen.wild(X, y)) == {(7, 2)}


def test_a_run_of_wild_cells_spoils_a_spectrum_and_a_spike_does_not():
    X, y = amounts(30, 300)
    X[4, 100:108] *= 3
    X[50, 20] *= 3
    kinds = wild(X, y)
    assert (kinds[4] == Wild.STRAY).all()
    assert cells(kinds[5:]) == {(45, 20)}


def test_slips_that_chance_gathers_in_one_column_are_no_clump():
    X, y = amounts(40)
    slips = {*((row, 0) for row in range(6)), (50, 1), (70, 3), (100, 2)}
    X[*np.transpose([*slips])] *= 10
    assert cells(wild(X, y)) == slips
