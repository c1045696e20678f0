"""Whole commands, each beside the script that a user would otherwise write."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import covaria
from benchmarks.harness import Case, Row
from benchmarks.inputs import classes

SMALL_SCRIPT = """
import sys, pandas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
table = pandas.read_csv(sys.argv[1])
X, y = table.drop(columns="kind"), table["kind"]
LinearDiscriminantAnalysis().fit(X, y)
print(cross_val_score(LinearDiscriminantAnalysis(), X, y).mean())
"""
LARGE_SCRIPT = """
import pickle, sys, polars
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
table = polars.read_csv(sys.argv[1])
X, y = table.drop("kind").to_numpy(), table["kind"].to_numpy()
model = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
open(sys.argv[2], "wb").write(pickle.dumps(model))
print(model.means_.tolist())
"""
# A child's peak memory starts from its parent's, so a small process stands between.
WATCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "covaria", *sys.argv[1:]], capture_output=True, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


def run(*arguments):
    """What a new Python process prints."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def command_megabytes(*arguments):
    """The peak memory of the whole process of a Covaria command."""
    return float(run("-c", WATCHER, *arguments))


def write_table(path, megabytes, width=20):
    X, y = classes(
        100_000 if megabytes else 100, width if megabytes else 5, class_count=10 if megabytes else 3
    )
    frame = pl.DataFrame(X).with_columns(kind=y)
    with path.open("wb") as file:
        frame.write_csv(file, float_precision=6)
        body = frame.write_csv(include_header=False, float_precision=6).encode()
        while file.tell() < megabytes * 1e6:
            file.write(body)


def classify(table, *options, package=covaria):
    return run("-m", package.__name__, "classify", table, "--label", "kind", *options)


def command(table, *options):
    return lambda package: lambda: classify(table, *options, package=package)


def accuracy_in(summary):
    return float(re.search(r"([\d.]+)%", summary)[1]) / 100


def small_table():
    with tempfile.TemporaryDirectory() as folder:
        write_table(table := Path(folder, "small.csv"), 0)
        for method in ("auto", "lda"):
            yield Case.of(
                f"100 x 5, --method {method}",
                command(table, "--method", method),
                {"pandas and scikit-learn": lambda: run("-c", SMALL_SCRIPT, table)},
                lambda ours, theirs: abs(accuracy_in(ours) - float(theirs)) < 0.1,
            )


def large_table():
    with tempfile.TemporaryDirectory() as folder:
        write_table(table := Path(folder, "large.csv"), 500)
        model = Path(folder, "model")
        yield Case.of(
            f"{table.stat().st_size / 1e6:.0f} MB, 20 columns",
            command(table, "--method", "lda", "--cv", "none", "--save", model),
            {"Polars and scikit-learn": lambda: run("-c", LARGE_SCRIPT, table, f"{model}.pickle")},
            lambda _, theirs: np.allclose(covaria.load(model).means_, json.loads(theirs)),
        )


ROWS = [
    Row("Command, a 100-row CSV to its summary", 2.2, 3, small_table),
    Row("Command, a 500 MB CSV to a saved LDA model", 2.2, 3.5, large_table),
]
