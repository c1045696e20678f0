"""A frame of any column types, with any index, gives the answer of the same table as CSV."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import covaria as cv

ROWS = 30
# Ten classes, as `compare` needs, of which three are large.
CODES = np.r_[np.repeat([0, 1, 2], 4), np.repeat(range(3, 10), 2), 0, 0, 1, 2]
KINDS = [*("abcdefghij"[code] for code in CODES[:-3]), None, None, None]
# Whole numbers below 128 fit every type exactly.
VALUES = np.random.default_rng(0).integers(20, 70, (ROWS, 3)) + 5 * CODES[:, None]
DAYS = [datetime.date(2020, 1, 1 + row % 2) for row in range(ROWS)]

PANDAS_NUMBERS = ["int64", "int8", "uint16", "float16", "float32", "float64", "Int64", "UInt8"]
PANDAS_NUMBERS += ["Float32", "object", "string", "category", "int32[pyarrow]", "double[pyarrow]"]
PANDAS_NUMBERS += ["Sparse[int]", "Sparse[float]"]
PANDAS_LABELS = ["object", "string", "category", "string[pyarrow]"]
PANDAS_OTHERS = [
    [True, False] * 15,
    pd.array([True, None] * 15, "boolean"),
    pd.to_datetime(DAYS),
    pd.to_datetime(DAYS).tz_localize("Asia/Kolkata"),
    pd.to_timedelta([1, 2] * 15, "h"),
    pd.PeriodIndex(DAYS, freq="D"),
    pd.IntervalIndex.from_tuples([(0, 1), (1, 2)] * 15),
    [1j, 2j] * 15,
    [["x"], ["y", "z"]] * 15,
    [None] * ROWS,
]
INDEXES = [
    pd.RangeIndex(ROWS),
    pd.Index(np.arange(ROWS)[::-1] // 2),
    pd.Index([f"s{row}" for row in range(ROWS)]),
    pd.Index(np.arange(ROWS) ** 2, name="lab code"),
    pd.Index(np.arange(ROWS) / 7, name="x0"),
    pd.date_range("2020-01-01", periods=ROWS),
    pd.MultiIndex.from_product([list("pq"), range(15)]),
]
POLARS_NUMBERS = [pl.Int8, pl.UInt64, pl.Int128, pl.Float16, pl.Float32, pl.Float64, pl.String]
POLARS_NUMBERS += [pl.Decimal(5, 1)]
POLARS_LABELS = [pl.String, pl.Categorical, pl.Enum(list("jihgfedcba"))]
POLARS_OTHERS = [
    pl.Series(cells * 15, dtype=dtype)
    for cells, dtype in [
        ([True, False], None),
        (DAYS[:2], None),
        (DAYS[:2], pl.Datetime),
        ([datetime.time(9), datetime.time(10)], None),
        ([datetime.timedelta(1), None], None),
        ([b"x", b"y"], None),
        ([[1], [2, 3]], None),
        ([{"p": "x"}, {"p": "y"}], None),
        ([Decimal, None], pl.Object),
        ([None, None], None),
    ]
]


def three_of(dtypes):
    return st.lists(st.sampled_from(dtypes), min_size=3, max_size=3)


def pandas_frame(numbers, label="object", others=(), index=INDEXES[0]):
    columns = {f"x{at}": pd.Series(VALUES[:, at]).astype(kind) for at, kind in enumerate(numbers)}
    columns["kind"] = pd.Series(KINDS, dtype=label)
    columns |= {f"other{at}": cells for at, cells in enumerate(others)}
    return pd.DataFrame(columns).set_axis(index)


def polars_frame(numbers, label=pl.String, others=()):
    columns = {f"x{at}": pl.Series(VALUES[:, at]).cast(kind) for at, kind in enumerate(numbers)}
    columns["kind"] = pl.Series(KINDS, dtype=label)
    return pl.DataFrame(columns | {f"other{at}": cells for at, cells in enumerate(others)})


def some_of(columns):
    return st.lists(st.integers(0, len(columns) - 1), max_size=2).map(
        lambda chosen: [columns[at] for at in chosen]
    )


FRAMES = st.builds(
    pandas_frame,
    three_of(PANDAS_NUMBERS),
    st.sampled_from(PANDAS_LABELS),
    some_of(PANDAS_OTHERS),
    st.integers(0, len(INDEXES) - 1).map(INDEXES.__getitem__),
) | st.builds(
    polars_frame, three_of(POLARS_NUMBERS), st.sampled_from(POLARS_LABELS), some_of(POLARS_OTHERS)
)

JOBS = {
    "classify": lambda table, _: cv.classify(table, label="kind", method="lda", cv="none"),
    "predict": lambda table, model: cv.predict(model, table),
    "pca": lambda table, _: cv.pca(table),
    "discriminant": lambda table, _: cv.discriminant(table, label="kind"),
    "group": lambda table, _: cv.group(table, groups=2),
    "unmix": lambda table, _: cv.unmix(table, label="kind", classes="a,b,c"),
    "compare": lambda table, _: cv.compare(table, label="kind"),
    "line": lambda table, _: cv.line(table),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The table as CSV, and a model of it."""
    folder = tmp_path_factory.mktemp("frames")
    polars_frame([pl.Int64] * 3).write_csv(folder / "a.csv")
    cv.classify(folder / "a.csv", label="kind", method="lda", save=folder / "model")
    return folder / "a.csv", folder / "model"


@given(frame=FRAMES)
@example(frame=pandas_frame(["int64"] * 3, others=PANDAS_OTHERS))
@example(frame=polars_frame([pl.Int64] * 3, others=POLARS_OTHERS))
@settings(max_examples=80)
def test_any_frame_is_read_as_its_csv_is(saved, frame):
    expected = cv.read_table(saved[0], label="kind")
    assert cv.read_table(frame, label="kind")[expected.columns].equals(expected)


@pytest.mark.parametrize("job", JOBS)
def test_any_frame_gives_each_job_the_answer_of_its_csv(saved, job):
    def numbers(table):
        return JOBS[job](table, saved[1]).rows.select(pl.col(pl.Float64)).to_numpy()

    expected = numbers(saved[0])
    assert expected.size

    @given(frame=FRAMES)
    @example(frame=pandas_frame(["int64"] * 3))
    @settings(max_examples=6)
    def check(frame):
        np.testing.assert_allclose(numbers(frame), expected, atol=1e-9)

    check()


@pytest.mark.parametrize("form", ["list", "array", "pandas", "parquet"])
def test_the_elements_of_arrays_are_measurements(saved, tmp_path, form):
    frame = pl.DataFrame({"x": VALUES.astype("f4"), "kind": KINDS})
    if form == "pandas":
        frame = pd.DataFrame({"x": list(VALUES), "kind": KINDS})
    elif form != "array":
        frame = frame.cast({"x": pl.List(pl.Float32)})
    if form == "parquet":
        frame.write_parquet(tmp_path / "a")
    table = cv.read_table(tmp_path / "a" if form == "parquet" else frame)
    assert table.columns == ["x[0]", "x[1]", "x[2]", "kind"]
    assert table.rows() == cv.read_table(saved[0]).rows()


def test_a_table_of_text_alone_is_read():
    assert cv.read_table(pd.DataFrame({"a": ["x", "y"]})).rows() == [("x",), ("y",)]
