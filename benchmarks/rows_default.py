"""The default classifier's whole command, with its tuning and validation."""

import compileall
import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import polars as pl

import covaria
from benchmarks.accuracy import panel_tables
from benchmarks.harness import Case, Row
from benchmarks.inputs import classes

PROJECT = Path(__file__).parents[1]
FIRST_RELEASE = "8362d13"
# Three inner folds choose, five outer ones validate, and then all the rows are fitted.
NESTED_SCRIPT = """
import sys, warnings, pandas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
warnings.simplefilter("ignore")
table = pandas.read_csv(sys.argv[1])
X, y = table.drop(columns="label").to_numpy(), table["label"].to_numpy()
width = X.shape[1]
grid = [
    {"model": [LinearDiscriminantAnalysis(), LogisticRegression(), RandomForestClassifier()]},
    {"model": [SVC()], "model__C": [1, 10, 100], "model__gamma": [0.1 / width, 1 / width]},
]
folds = StratifiedKFold(3, shuffle=True, random_state=0)
search = GridSearchCV(Pipeline([("scale", StandardScaler()), ("model", SVC())]), grid, cv=folds)
print(cross_val_score(search, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean())
search.fit(X, y)
"""


def run(*arguments, **environment):
    """What a new Python process prints, as JSON."""
    command, variables = [sys.executable, *map(str, arguments)], os.environ | environment
    return json.loads(
        subprocess.run(command, capture_output=True, check=True, env=variables).stdout
    )


def accuracy(table, **environment):
    options = ("--label", "label", "--priors", "shares", "--json")
    return run("-m", "covaria", "classify", table, *options, **environment)["accuracy"]


def is_as_accurate(ours, theirs):
    """The folds differ, and in the smallest tables a row is nearly two points."""
    return ours > theirs - 0.06


def panel():
    # An installed package is compiled, as the peers are.
    compileall.compile_dir(Path(covaria.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for name, path in panel_tables().items():
            (table := Path(folder, "table.csv")).write_bytes(gzip.decompress(path.read_bytes()))
            yield Case(
                name,
                lambda table=table: accuracy(table),
                {"nested scikit-learn": lambda table=table: run("-c", NESTED_SCRIPT, table)},
                is_as_accurate,
            )


def many_columns_and_classes():
    archive = ["git", "-C", PROJECT, "archive", FIRST_RELEASE, "src"]
    if not (source := subprocess.run(archive, capture_output=True, check=False).stdout):
        return
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(source)) as files:
        files.extractall(folder, filter="data")
        X, y = classes(600, 500, class_count=20)
        pl.DataFrame(X).with_columns(label=y).write_csv(table := Path(folder, "table.csv"))
        yield Case(
            "600 x 500, 20 classes",
            lambda: accuracy(table),
            {"Covaria 0.1.0": lambda: accuracy(table, PYTHONPATH=str(Path(folder, "src")))},
            is_as_accurate,
        )


ROWS = [
    Row("Default classifier, the command on each table of the panel", 4, 15, panel),
    Row("Default classifier, the command on many columns", 3, 10, many_columns_and_classes),
]
