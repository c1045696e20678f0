"""The large studies that users wait for: spectra with repeat readings, and very many classes."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import covaria
from benchmarks.harness import Case, Row
from benchmarks.releases import releases
from benchmarks.rows_default import accuracy, is_as_accurate, measured_once, megabytes, run

# Five inner folds choose among four ranks, five outer ones validate, and all the rows are fitted.
GROUPED_SCRIPT = """
import sys, pandas, sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
table = pandas.read_csv(sys.argv[1])
X, y, groups = table.drop(columns=["label", "sample"]).to_numpy(), table["label"], table["sample"]
folds = StratifiedGroupKFold(5, shuffle=True, random_state=0)
steps = Pipeline([("pca", PCA(random_state=0)), ("lda", LinearDiscriminantAnalysis())])
search = GridSearchCV(steps, {"pca__n_components": [5, 10, 20, 40]}, cv=folds)
scores = cross_val_score(search, X, y, groups=groups, cv=folds, params={"groups": groups}, n_jobs=2)
search.set_params(n_jobs=2).fit(X, y, groups=groups)
print(scores.mean())
"""


def spectra(samples, readings, points, sharpness=1, class_count=7, seed=0):
    """Bands whose heights are lognormal. Each reading has its own gain, baseline and noise."""
    random, axis = np.random.default_rng(seed), np.linspace(600, 1800, points)
    centres, widths = random.uniform(650, 1750, 30), random.uniform(8, 60, 30) / sharpness
    bands = np.exp(-0.5 * ((axis - centres[:, None]) / widths[:, None]) ** 2)
    classes, sample = np.arange(samples) % class_count, np.arange(samples).repeat(readings)
    logs = random.normal(0, 0.09, (class_count, 30))[classes] + random.normal(0, 0.1, (samples, 30))
    values = np.exp(logs[sample] + random.normal(0, 0.02, (len(sample), 30))) @ bands
    gain, offset, slope = random.normal(0, 0.04, (3, len(sample), 1))
    values = values * (1 + gain) + offset + slope * np.linspace(-1, 1, points) + 1
    values += 0.01 * random.standard_t(6, values.shape)
    return table_of(values, axis, classes, sample)


def random_walks(samples, readings, points, class_count=5, seed=0):
    """Curves with detail above the noise at every point, so that none can be binned."""
    random = np.random.default_rng(seed)

    def walks(count):
        return random.normal(0, points**-0.5, (count, points)).cumsum(axis=1)

    classes, sample = np.arange(samples) % class_count, np.arange(samples).repeat(readings)
    values = (0.12 * walks(class_count)[classes] + walks(samples))[sample]
    values += 0.3 * walks(len(sample)) + random.normal(0, 0.01, values.shape)
    return table_of(values, np.linspace(600, 1800, points), classes, sample)


def table_of(values, axis, classes, sample):
    return pl.DataFrame(values.round(5), [f"{point:.2f}" for point in axis]).with_columns(
        label=pl.Series([f"C{code}" for code in classes[sample]]),
        sample=pl.Series([f"S{number}" for number in sample]),
    )


def spectra_studies(*shapes, most=None, simulate=spectra):
    """Peak memory may be `most` MB, or else 300 MB and fifteen times the table's."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        peers = {"grouped scikit-learn": lambda: run("-c", GROUPED_SCRIPT, table)}
        for samples, readings, points, *sharpness in shapes:
            simulate(samples, readings, points, *sharpness).write_csv(table)
            shape = f"{samples} samples x {readings} x {points:,}" + ", sharp" * len(sharpness)
            memory = megabytes(table), most or 300 + 15 * 8e-6 * samples * readings * points
            yield Case(shape, accuracy(covaria, table), peers, is_as_accurate, memory=memory)


def many_classes():
    if "0.3.0" not in releases():
        return
    with tempfile.TemporaryDirectory() as folder:
        random, y = np.random.default_rng(0), np.arange(99_999).repeat(2)
        X = np.exp(random.normal(0, 0.5, (99_999, 8))[y] + random.normal(0, 0.05, (len(y), 8)))
        table = pl.DataFrame(X).with_columns(label=pl.Series([f"C{code}" for code in y]))
        table.write_csv(path := Path(folder, "table.csv"), float_precision=5)
        ours, theirs = (measured_once(each, path) for each in (covaria, releases()["0.3.0"]))
        yield Case(
            "99,999 x 2 x 8", lambda: ours, {"Covaria 0.3.0": lambda: theirs}, is_as_accurate
        )


SIZES = [
    *((100, 5, points) for points in (200, 1000, 4000)),
    *((500, 10, points) for points in (255, 2000)),
    *((2000, 10, points) for points in (200, 4000)),
]
# Bands that are a few points wide, so that only the points between them can be binned.
SHARP = [(100, 5, 4000, 30), (70, 25, 1000, 10), (500, 10, 2000, 20)]

ROWS = [
    Row(
        "Spectra with repeat readings, the command",
        1.5,
        5,
        lambda: spectra_studies((70, 25, 1000), most=500),
    ),
    Row("Spectra with repeat readings, other sizes", 1, 5, lambda: spectra_studies(*SIZES, *SHARP)),
    Row(
        "Spectra with repeat readings, and detail at every point",
        1,
        5,
        lambda: spectra_studies((100, 5, 500), (70, 25, 1000), simulate=random_walks),
    ),
    Row("Very many classes, the command", 2.5, 6, many_classes),
]
