import numpy as np
import polars as pl

import covaria as cv
from tests.samples import close


def test_the_command_gives_the_estimators_answer_and_saves_it(run, wine):
    wine.iloc[3, 2:] = np.nan
    wine.to_csv("wine.csv", index=False)
    X = wine.iloc[:, 2:].dropna()
    options = ("--scale", "--components", "0.8", "--save", "model", "--out", "first.csv", "--json")
    summary, model = run("pca", "wine.csv", *options), cv.PCA(0.8, scale=True).fit(X)
    assert (summary["rows"], summary["features"]) == (177, list(X))
    close(summary["variances"], model.explained_variance_)
    close(summary["components"], model.components_)
    scores = pl.read_csv("first.csv")
    assert scores["t_squared"].is_null().arg_true().to_list() == [3]
    close(scores.drop_nulls("t_squared")[:, 1:6], model.transform(X))
    assert run("predict", "model", "wine.csv", "--out", "second.csv", "--json")["rows"] == 178
    assert pl.read_csv("second.csv").equals(scores)


def test_a_column_that_dominates_by_its_unit_is_pointed_out(run, wine):
    assert "proline alone has" in run("pca", "wine.csv").out
    assert "alone has" not in run("pca", "wine.csv", "--scale").out


def test_a_model_without_names_takes_the_measurements_in_order(run, wine):
    X = wine.iloc[:, 2:].to_numpy()
    cv.save(cv.PCA(1).fit(X), "model")
    run("predict", "model", "wine.csv", "--out", "scores.csv")
    close(pl.read_csv("scores.csv")["PC1"], cv.PCA(1).fit_transform(X)[:, 0])
    cv.save(cv.PCA(1).fit(X[:, :3]), "model")
    assert "3 unnamed columns" in run("predict", "model", "wine.csv", status=2).err
