import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covaria import Moments
from tests.samples import KITE, KITES, blobs, close


def assert_describes(moments, X, y, weights=None, tolerance=1e-10):
    weights = np.ones(len(y)) if weights is None else weights
    classes = np.unique(y[weights > 0])
    assert moments.classes.tolist() == classes.tolist()
    scatters = []
    for code, label in enumerate(classes):
        rows, own = np.asarray(X, float)[y == label], weights[y == label]
        mean = np.average(rows, axis=0, weights=own)
        close(moments.counts[code], own.sum())
        close(moments.means[code], mean, tolerance)
        scatters.append((rows - mean).T * own @ (rows - mean))
    expected = np.sum(scatters, axis=0, keepdims=True) if moments.is_pooled else scatters
    np.testing.assert_allclose(
        moments.scatter.matrices(), expected, atol=tolerance * (1 + np.max(expected))
    )


@given(st.integers(0, 999), st.sampled_from([1, 3, 40]), st.booleans(), st.data())
def test_merged_equals_whole_however_the_rows_are_cut(seed, width, pooled, data):
    X, y = blobs(20, width, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 3, len(y))
    cuts = sorted(data.draw(st.sets(st.integers(1, len(y) - 1), max_size=12)))
    parts = [
        Moments.of(X[rows], y[rows], weights[rows], pooled=pooled)
        for rows in np.split(np.arange(len(y)), cuts)
    ]
    assert_describes(sum(parts), X, y, weights)
    assert_describes(sum(reversed(parts)), X, y, weights)


FORMS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "pandas": pd.DataFrame,
    "pandas by columns": lambda X: pd.concat(map(pd.Series, X.T), axis=1),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("width", "class_count"), [(2, 3), (17, 5), (9, 300)])
@pytest.mark.parametrize("pooled", [False, True])
def test_a_long_scan_is_right_for_every_layout(form, width, class_count, pooled):
    X, y = blobs(45_000 // class_count, width, class_count)
    weights = np.arange(len(y)) % 3.0 if class_count == 5 else None
    assert_describes(Moments.of(FORMS[form](X), y, weights, pooled=pooled), X, y, weights)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.bool_, np.float16])
@pytest.mark.parametrize("pooled", [False, True])
def test_narrow_types_are_widened(dtype, pooled):
    X = np.random.default_rng(0).integers(0, 2, (3000, 6)).astype(dtype) * dtype(100)
    y = np.arange(3000) % 2
    assert_describes(Moments.of(X, y, pooled=pooled), X, y)


def test_a_class_that_a_sample_of_the_rows_misses_is_found():
    X, y = blobs(4000, 3, 2)
    y[4321], X[4321] = 7, 1e9
    assert_describes(Moments.of(X, y), X, y)


def test_float32_products_give_way_to_float64_where_a_small_axis_needs_it():
    X, y = blobs(100_000, 32, 3)
    X[:, 0] = X[:, 1] + 1e-3 * X[:, 0]
    X = X.astype(np.float32)
    smallest = np.linalg.eigvalsh(Moments.of(X, y).covariance())[:, 0]
    exact = [np.linalg.eigvalsh(np.cov(X[y == k].astype(float).T))[0] for k in range(3)]
    close(smallest, exact, 1e-6)


@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_float32_keeps_its_precision_at_any_scale_and_offset(scale):
    X = blobs(70_000, 32, 3)[0]
    X = ((X + 1000) * scale).astype(np.float32)
    close(Moments.of(X).covariance(), np.cov(X.astype(float).T), 1e-6)


def test_a_constant_column_has_exactly_no_scatter():
    X, y = blobs(2000)
    X[:, 1] = 0.1
    merged = Moments.of(X[:999], y[:999]) + Moments.of(X[999:], y[999:])
    assert not merged.covariance("total")[1].any()


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_matches_nists_certified_values(shared_data, number):
    text = (shared_data / "nist" / f"NumAcc{number}.dat").read_text()
    mean, deviation = (
        float(re.search(rf"Sample {name}.*: +(\S+)", text)[1]) for name in ("Mean", "Standard")
    )
    values = np.array(re.findall(r"(?m)^ *([\d.]+) *$", text), float)[:, None]
    for moments in (Moments.of(values), sum(Moments.of(row[None]) for row in values)):
        assert moments.mean[0] == pytest.approx(mean, rel=1e-14)
        # Reading a decimal into float64 moves it by up to half of its last binary digit.
        assert moments.covariance()[0, 0] ** 0.5 == pytest.approx(
            deviation, abs=np.spacing(mean) * 4
        )


def test_covariances_of_each_kind():
    X, y = blobs()
    moments, own = Moments.of(X, y), [np.cov(X[y == k].T) for k in range(3)]
    close(moments.covariance(), own)
    close(moments.covariance("pooled"), np.mean(own, axis=0))
    close(moments.covariance("total", ddof=0), np.cov(X.T, ddof=0))
    with pytest.raises(ValueError, match="only the pooled"):
        Moments.of(X, y, pooled=True).covariance("class")


def test_moments_from_another_engine_merge():
    X, y = blobs()
    rows = [X[:60][y[:60] == k] for k in (2, 0, 1)]
    theirs = Moments.from_statistics(
        [len(part) for part in rows],
        [part.mean(axis=0) for part in rows],
        [np.cov(part.T) * (len(part) - 1) for part in rows],
        classes=[2, 0, 1],
    )
    assert_describes(theirs + Moments.of(X[60:], y[60:]), X, y)
    with pytest.raises(ValueError, match="symmetric"):
        Moments.from_statistics(3, [0, 0], [[1, 2], [0, 1]])


def test_unlike_moments_do_not_merge():
    named = Moments.of(pd.DataFrame(KITE, columns=["a", "b"]))
    for other, message in [
        (Moments.of(KITE[:, :1]), "columns cannot merge"),
        (Moments.of(pd.DataFrame(KITE, columns=["b", "a"])), "same order"),
        (Moments.of(KITE, [0, 0, 1, 1]), "with labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            named + other
    with pytest.raises(ValueError, match="text"):
        Moments.of(KITE, [0, 0, 1, 1]) + Moments.of(KITE, ["0", "0", "1", "1"])


def test_wide_moments_do_not_follow_the_callers_array():
    X = np.tile(KITE, 20)
    moments, expected = Moments.of(X), np.cov(X.T)
    X[:] = 0
    close(moments.covariance(), expected)


@pytest.mark.parametrize("form", ["C", "Fortran", "polars"])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_scan_copies_only_a_few_blocks(form, labelled):
    X = np.tile(KITES, (25_000, 8))
    table, y = FORMS[form](X), np.arange(len(X)) % 10 if labelled else None
    tracemalloc.start()
    Moments.of(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8


def test_too_many_matrices_are_refused_before_any_is_made():
    with pytest.raises(ValueError, match="identifier"):
        Moments.of(np.zeros((3000, 1000), np.int8), np.arange(3000))
