"""`python -m benchmarks.accuracy [panel|check]` prints the default's error beside its peers'.

A number after the folders is another seed for the folds.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

DATA = Path(__file__).parents[2] / "shared" / "data"


def panel_tables(folder="panel"):
    paths = sorted((DATA / folder).glob("*.csv.gz"))
    return {path.name.removesuffix(".csv.gz"): path for path in paths}


def read(path):
    table = pl.read_csv(path, infer_schema_length=None)
    return table.drop("label").to_numpy().astype(float), table["label"].to_numpy()


def peers(width):
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [0.1 / width, 1 / width]}
    return {
        "lda": LinearDiscriminantAnalysis(),
        "logit": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "svm": GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=3),
        "forest": RandomForestClassifier(100, random_state=0),
    }


def measure(model, X, y, seed):
    """Percent wrong, Brier's score, and the seconds that five fits and predictions take."""
    wrong = brier = seconds = 0.0
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        start = time.perf_counter()
        fitted = clone(model).fit(X[train], y[train])
        wrong += np.count_nonzero(fitted.predict(X[test]) != y[test])
        seconds += time.perf_counter() - start
        truth = y[test, None] == fitted.classes_
        # An SVM has no probabilities.
        chances = fitted.predict_proba(X[test]) if hasattr(fitted, "predict_proba") else np.nan
        brier += np.square(chances - truth).sum()
    return 100 * wrong / len(y), brier / len(y), seconds


def line(name, results):
    cells = "".join(
        f"{wrong:>8.1f}{brier:>6.3f}{seconds:>6.2f}" for wrong, brier, seconds in results
    )
    return f"{name:<14}{cells}"


def compare(folder, seed):
    import covaria

    if not (tables := panel_tables(folder)):
        sys.exit(f"There are no tables in {DATA / folder}.")
    warnings.simplefilter("ignore")
    ours = {"default": covaria.AutoClassifier(), "rda": covaria.RegularizedDiscriminantAnalysis()}
    print("For each classifier: percent wrong, Brier's score and seconds, on five folds")
    print(f"{folder:<14}" + "".join(f"{name:>20}" for name in (*ours, *peers(1))))
    results = []
    for name, path in tables.items():
        X, y = read(path)
        results.append(
            [measure(model, X, y, seed) for model in (ours | peers(X.shape[1])).values()]
        )
        print(line(name, results[-1]), flush=True)
    print(line("mean", np.mean(results, axis=0)))
    errors = np.array(results)[:, :, 0]
    print(f"The best peer for each table, with hindsight, errs {errors[:, 2:].min(1).mean():.1f}%.")
    print(f"At worst, the default is {(errors[:, 0] - errors[:, 1]).max():.1f} points behind rda.")


if __name__ == "__main__":
    seed = int(sys.argv.pop()) if sys.argv[-1].isdigit() else 0
    for folder in sys.argv[1:] or ("panel", "check"):
        compare(folder, seed)
