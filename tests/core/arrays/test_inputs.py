import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covaria as cv
from tests.samples import CLASSIFIERS, KITE, LDA, blobs


def frame_with(value, library=pd):
    return library.DataFrame({"Rb": [1.0, 2, 3], "Sr": [4.0, 5.0, value]})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.vstack([KITE, [np.nan, 1]]), "NaN in row 4, column 0"),
        (frame_with(np.inf), "infinity in row 2, column 'Sr'"),
        (frame_with(None, pl), "NaN in row 2, column 'Sr'"),
        (frame_with(None).astype("Float64"), "NaN in row 2, column 'Sr'"),
        (frame_with("n/a"), "Row 2, column 'Sr' holds 'n/a'"),
        (np.ma.masked_equal(KITE, 4), "NaN in row 2, column 1"),
        (pl.DataFrame({"day": [datetime.date(2020, 1, d) for d in (1, 2)]}), "column 'day'"),
        (np.pad(np.ones((3, 99)), ((0, 0), (0, 1)), constant_values=np.nan), "row 0, column 99"),
        (KITE * 1e200, "too large"),
        (np.empty((0, 3)), "0 sample"),
        ([[1, 2], [3]], "same length"),
        ([1, 2, 3], "Reshape"),
    ],
)
def test_a_bad_table_is_named_with_its_cell(table, message):
    with pytest.raises(ValueError, match=message):
        cv.PCA().fit(table)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("column", [0, 3])
def test_a_gap_is_found_deep_in_a_table_also_in_a_constant_column(kind, column):
    X, y = blobs(class_count=2)
    X[:, 3] = 1
    model, rows = kind().fit(X, y), np.tile(X, (400, 1))
    rows[31_000, column] = np.nan
    for call in (model.predict, model.typicality, lambda rows: kind().fit(rows, np.tile(y, 400))):
        with pytest.raises(ValueError, match=f"NaN in row 31000, column {column}"):
            call(rows)
    with pytest.raises(ValueError, match="NaN in row 0"):
        model.predict(rows[31_000:31_001])


@pytest.mark.parametrize("weights", [[1, 1, -1, 1], [1, np.nan, 1, 1], [1, 1], [0, 0, 0, 0]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        cv.PCA().fit(KITE, sample_weight=weights)


def test_wrong_columns_are_refused_at_predict_time():
    X, y = blobs(width=2)
    model = LDA().fit(pd.DataFrame(X, columns=["Rb", "Sr"]), y)
    with pytest.raises(ValueError, match="Zr"):
        model.predict(pl.DataFrame(X, ["Rb", "Zr"]))
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame(X, columns=["Sr", "Rb"]))
    with pytest.raises(ValueError, match="expecting 2"):
        model.predict(X[:, :1])
