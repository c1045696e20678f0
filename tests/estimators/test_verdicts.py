import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback

import covaria as cv
from covaria.estimators.classifier import BY_ROW
from tests.samples import QDA, blobs


@pytest.mark.parametrize("kind", [QDA, cv.AutoClassifier, cv.NoveltyDetector])
@pytest.mark.parametrize("is_frame", [False, True])
def test_assign_is_lazy_on_dask_and_gives_the_answers_of_numpy(kind, is_frame):
    X, y = blobs()
    model, rows = kind().fit(pd.DataFrame(X, columns=[*"abcd"]), y), 2 * X[:30]
    rows[3, 1] = rows[20] = np.nan
    table = da.from_array(rows, ((12, 0, 18), (2, 2)))
    if is_frame:
        table = dd.from_pandas(pd.DataFrame(rows, range(1, 31), [*"abcd"]), npartitions=3)
    with Callback(start=lambda _: pytest.fail("Something was computed.")):
        lazy = model.assign(table, 0.05)
        frame, results = lazy.to_frame(), {name: getattr(lazy, name) for name in BY_ROW.split()}
    expected = model.assign(rows, 0.05)
    for name, result in results.items():
        found, wanted = result.compute(), getattr(expected, name)
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted)
        else:
            assert found.tolist() == (wanted if name == "candidates" else wanted.tolist()), name
    pd.testing.assert_frame_equal(
        frame.compute().reset_index(drop=True), expected.to_frame().to_pandas()
    )
    assert lazy.compute().candidates == expected.candidates


def test_a_detector_assigns_at_its_own_alpha():
    X = blobs(200, class_count=1)[0]
    detector = cv.NoveltyDetector(0.2).fit(X[:100])
    assert (detector.assign(X[100:]).fits == (detector.predict(X[100:]) == 1)).all()
