import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import covaria as cv
from tests.samples import blobs, close


def served(model, folder):
    cv.save(model, folder / "model.covaria")
    mlflow.pyfunc.save_model(
        folder / "served",
        loader_module="covaria.serving",
        data_path=folder / "model.covaria",
        pip_requirements=["covaria"],
    )
    return mlflow.pyfunc.load_model(folder / "served")


@pytest.mark.parametrize("kind", [cv.AutoClassifier, cv.NoveltyDetector])
def test_mlflow_serves_the_verdicts_with_no_pickle(kind, tmp_path):
    X, y = blobs()
    table = pd.DataFrame(X, columns=[*"abcd"])
    model, rows = kind().fit(table, y), 3 * table[:20]
    rows.iloc[0, 0] = np.nan
    found, expected = served(model, tmp_path).predict(rows), model.assign(rows)
    assert list(found) == expected.to_frame().columns
    assert found.verdict.tolist() == expected.verdict.tolist()
    close(found.typicality, expected.typicality)
    files = {path.suffix for path in (tmp_path / "served").rglob("*.*")}
    assert files == {".covaria", ".yaml", ".txt"}


def test_a_model_without_verdicts_is_refused(tmp_path):
    with pytest.raises(cv.InputError, match="to_sklearn"):
        served(cv.PCA().fit(blobs()[0]), tmp_path)
