"""Every face and every source of rows gives the answers of the one fit."""

import dask.array as da
import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.core.arrays.rows import Rows
from covaria.fitting.fit import HashedFolds, fit_without, summaries_by_fold
from covaria.fitting.sources import Source
from covaria.models.method import complete, together
from covaria.models.pipeline import Pipeline
from covaria.models.rda import RDAMethod
from covaria.steps.log import Log
from covaria.steps.projections import Components
from covaria.tables import dataset
from covaria.tables.formats import delimited
from tests.samples import LDA, QDA, RDA, Grouped, Prototypes, Sebestyen, blobs, close

METHODS = {
    "auto": cv.AutoClassifier(priors="equal"),
    "lda": LDA(priors="equal"),
    "lda --shrinkage 0.3": LDA(priors="equal", shrinkage=0.3),
    "qda": QDA(priors="equal"),
    "qda --log --pca 3": QDA(priors="equal", preprocess=[Log(), Components(3)]),
    "rda": RDA(priors="equal"),
    "grouped": Grouped(priors="equal"),
    "sebestyen": Sebestyen(),
    "prototypes": Prototypes(),
}
SHAPES = {"ample": (40, 4), "scarce": (15, 25), "wide": (6, 40), "sampled": (900, 4)}


def heavy_tailed(size, width, seed=0):
    X, y = blobs(size, width, seed=seed)
    spreads = np.random.default_rng(seed).chisquare(4, (len(y), 1)) / 4
    return X / np.sqrt(spreads) + 100, np.array(["a", "b", "c"])[y]


def answers(estimator, new):
    found = estimator.assign(new)
    return found.nearest.tolist(), found.probability, found.typicality


def answers_in(rows):
    numbers = rows.select(pl.col("probability", "typicality").cast(pl.Float64)).to_numpy().T
    return rows["nearest"].to_list(), *numbers


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("method", METHODS)
def test_every_face_and_source_gives_the_same_answers(run, monkeypatch, method, shape):
    (X, y), new = heavy_tailed(*SHAPES[shape]), heavy_tailed(10, SHAPES[shape][1], seed=1)[0]
    frame, unknown = pl.DataFrame(X).with_columns(kind=y), pl.DataFrame(new)
    frame.write_csv("table.csv")
    unknown.write_csv("new.csv")
    name, *flags = method.split()
    command = ["classify", "table.csv", "--label", "kind", "--unknown", "new.csv", "--cv", "none"]
    keywords = {"shrinkage": 0.3} if "0.3" in flags else {"log": True, "pca": 3} if flags else {}

    expected = answers(METHODS[method].fit(X, y), new)
    chunked = da.from_array(X[::-1], chunks=(len(X) // 4, -1))
    routes = [answers(METHODS[method].fit(chunked, y[::-1]), new)]
    result = cv.classify(frame, label="kind", unknown=unknown, method=name, cv=None, **keywords)
    routes += [answers_in(result.rows), answers(result.model, new)]
    run(*command, "--method", name, *flags, "--out", "held.csv", "--save", "model")
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 50)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", X.size * 4)
    run(*command, "--method", name, *flags, "--out", "streamed.csv")
    routes += [answers_in(pl.read_csv(f"{route}.csv")) for route in ("held", "streamed")]
    routes.append(answers_in(cv.predict("model", unknown).rows))
    for nearest, probability, typicality in routes:
        assert nearest == expected[0]
        close(probability, expected[1], 1e-6)
        close(typicality, expected[2], 1e-6)


def test_the_discriminant_command_saves_the_model_that_classify_would():
    X, y = heavy_tailed(15, 25)
    frame = pl.DataFrame(X).with_columns(kind=y)
    expected = cv.classify(frame, label="kind", method="lda", cv=None).model.typicality(X * 1.01)
    close(cv.discriminant(frame, label="kind").model.typicality(X * 1.01), expected)


class Batches(Source):
    def __init__(self, X, y, count):
        self.parts, self.passes = [Rows.of(X[at::count], y[at::count]) for at in range(count)], 0

    def total(self, measure):
        self.passes += 1
        first, *rest = map(measure, self.parts)
        return sum(rest, first)


@pytest.mark.parametrize(("steps", "passes"), [((), 1), ((Log(),), 2)])
def test_the_folds_share_their_passes_and_each_equals_a_fit_without_its_rows(
    monkeypatch, steps, passes
):
    monkeypatch.setattr("covaria.models.method.TUNING_ROWS", 100)
    monkeypatch.setattr("covaria.models.pipeline.TUNING_ROWS", 100)
    (X, y), folds = heavy_tailed(1500, 3), HashedFolds(3, seed=0)
    source = Batches(X, y, 4)
    pipeline = Pipeline(RDAMethod(), steps)
    parts = summaries_by_fold(pipeline, source, folds)
    fits = (fit_without(pipeline, parts, folds, fold) for fold in range(folds.count))
    refits = complete(together(*fits), source.total)
    assert source.passes == passes
    for fold, refit in enumerate(refits):
        kept = folds.of(Rows.of(X, y)) != fold
        expected = RDA(preprocess=steps).fit(X[kept], y[kept]).predict_proba(X)
        close(refit.model.probabilities(refit.transformed(X)), expected, 1e-7)
