"""`python -m benchmarks.rates [WORD ...]`: how often new true members get p below 0.05 and 0.01.

Each line is a p-value by one route. It fails if a rate at 0.05 is not from 2% to 9%.
"""

import sys
import tempfile
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl

import covaria as cv

CLASS_COUNT, NEW_ROWS = 3, 600
# Rows, columns, and how many such tables are averaged.
SHAPES = {"tall": (3000, 12, 3), "square": (120, 100, 6), "wide": (60, 400, 8)}
TAILS = ["Gaussian", "heavy"]
CLASSIFIERS = {
    "lda": cv.LinearDiscriminantAnalysis,
    "qda": cv.QuadraticDiscriminantAnalysis,
    "sebestyen": cv.SebestyenClassifier,
    "grouped": cv.GroupedDiscriminantAnalysis,
    "rda": cv.RegularizedDiscriminantAnalysis,
    "prototypes": cv.PrototypeClassifier,
    "auto": cv.AutoClassifier,
}


def table(count, width, tail, seed):
    """Correlated columns. Heavy tails are Student's t(4), in classes of unlike spread."""
    random, y = np.random.default_rng(seed), np.arange(count + NEW_ROWS) % CLASS_COUNT
    axes = np.linalg.qr(random.standard_normal((width, width)))[0]
    X = random.standard_normal((len(y), width)) / np.sqrt(np.arange(1, width + 1)) @ axes
    if tail == "heavy":
        X *= (np.array([0.7, 1, 1.4])[y] / np.sqrt(random.chisquare(4, len(y)) / 4))[:, None]
    X += 3 * np.eye(CLASS_COUNT, width)[y]
    return X[:count], y[:count], X[count:], y[count:]


def estimator(name):
    return cv.PCA(0.9) if name == "pca" else CLASSIFIERS[name]()


def by_fit(name, X, y):
    return estimator(name).fit(X, y)


def by_partial_fit(name, X, y):
    model = estimator(name)
    for part in np.array_split(np.arange(len(y)), 5):
        model.partial_fit(X[part], y[part])
    return model


def by_dask(name, X, y):
    return estimator(name).fit(da.from_array(X, chunks=(len(X) // 4, -1)), y)


def by_file(name, X, y):
    """Through the command's workflow, and a saved model."""
    with tempfile.TemporaryDirectory() as folder:
        path, saved = Path(folder, "table.parquet"), Path(folder, "model")
        pl.DataFrame(X).with_columns(kind=np.array(["a", "b", "c"])[y]).write_parquet(path)
        if name == "pca":
            result = cv.pca(path, components=0.9)
        else:
            result = cv.classify(path, label="kind", method=name, cv=None)
        cv.save(result.model, saved)
        return cv.load(saved)


ROUTES = {"fit": by_fit, "partial_fit": by_partial_fit, "Dask": by_dask, "file": by_file}


def p_values(name, model, X, y):
    if name != "pca":
        return {name: model.typicality(X)[np.arange(len(y)), y]}
    found = model.diagnostics(X)
    return {"t_squared_p": found.t_squared_p, "q_p": found.q_p}


def rates(name, route, shape, tail):
    """For each of the method's p-values, the shares below 0.05 and 0.01."""
    count, width, trials = SHAPES[shape]
    tables = (table(count, width, tail, seed) for seed in range(trials))
    found = [p_values(name, ROUTES[route](name, X, y), *new) for X, y, *new in tables]
    every = {key: np.concatenate([each[key] for each in found]) for key in found[0]}
    return {key: (np.mean(p < 0.05), np.mean(p < 0.01)) for key, p in every.items()}


def main():
    cases, held = [(shape, tail) for shape in SHAPES for tail in TAILS], True
    print("| p-value | Route |", " | ".join(map(", ".join, cases)), "|")
    print("|---" * (2 + len(cases)) + "|")
    for name in [*CLASSIFIERS, "pca"]:
        for route in ROUTES:
            if not {*sys.argv[1:]} <= {name, route}:
                continue
            if route == "partial_fit" and (name in ("rda", "prototypes", "auto")):
                continue  # Tuning reads the rows.
            found = [rates(name, route, *case) for case in cases]
            for key in found[0]:
                cells = (f"{100 * each[key][0]:.1f}, {100 * each[key][1]:.1f}" for each in found)
                print(f"| {key} | {route} |", " | ".join(cells), "|", flush=True)
                held &= all(0.02 <= each[key][0] <= 0.09 for each in found)
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
