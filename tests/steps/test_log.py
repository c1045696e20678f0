import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import covaria as cv
from tests.samples import LDA, blobs, close


@pytest.fixture
def table():
    X, y = blobs()
    return pl.DataFrame(np.exp(3 * X), list("abcd")).with_columns(kind=y.astype(str))


def test_a_zero_is_half_of_the_smallest_value_and_the_summary_says_so(table):
    table[3, "b"] = 0.0
    result, X = (
        cv.pca(table, log=True, ignore="kind", components=4),
        table.drop("kind").to_numpy().copy(),
    )
    X[3, 1] = np.sort(X[:, 1])[1] / 2
    close(result.summary["variances"], cv.PCA().fit(np.log10(X)).explained_variance_)
    assert "1 zero taken as half" in " ".join(result.details.split())


def test_a_negative_cell_is_named_by_its_line(table, tmp_path):
    model = cv.classify(table, label="kind", log=True, method="lda")
    table[3, "b"] = -20.0
    table.write_csv(path := tmp_path / "table.csv")
    for job in (lambda: cv.classify(path, label="kind", log=True), lambda: cv.predict(model, path)):
        with pytest.raises(cv.InputError, match="line 5, column 'b': '-20' is negative"):
            job()


def test_a_loaded_model_keeps_its_logarithms_when_cloned_or_evaluated(table, tmp_path):
    cv.classify(table, label="kind", log=True, method="lda", save=tmp_path / "model")
    model, X, y = cv.load(tmp_path / "model"), table.drop("kind").to_numpy(), table["kind"]
    plain = LDA(priors="equal").fit(np.log10(X), y)
    close(clone(model).fit(X, y).predict_proba(X), plain.predict_proba(np.log10(X)))
    close(
        cv.evaluate(model, table, y, 5).probabilities.max(1).mean(),
        cv.evaluate(plain, np.log10(X), y, 5).probabilities.max(1).mean(),
        0.03,
    )
