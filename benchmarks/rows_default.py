"""The default classifier: its whole command, its estimator, and its verdicts on new rows."""

import gzip
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

import covaria
from benchmarks.accuracy import panel_tables
from benchmarks.harness import Case, Row, Timed
from benchmarks.inputs import classes
from benchmarks.releases import releases
from benchmarks.rows_commands import command_megabytes
from benchmarks.sweep import peak_megabytes

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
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


def run(*arguments, timeout=None):
    """What a new Python process prints, as JSON."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True, timeout=timeout)
    return json.loads(done.stdout)


def command(package, table):
    return (
        "-m",
        package.__name__,
        "classify",
        table,
        "--label",
        "label",
        "--priors",
        "shares",
        "--json",
    )


def accuracy(package, table):
    return lambda: run(*command(package, table))["accuracy"]


def megabytes(table):
    return lambda: command_megabytes(*command(covaria, table)[2:])


def is_as_accurate(ours, theirs):
    """The folds differ, and in the smallest tables a row is nearly two points."""
    return ours > theirs - 0.06


def panel():
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        peers = {"nested scikit-learn": lambda: run("-c", NESTED_SCRIPT, table)}
        for name, path in panel_tables().items():
            table.write_bytes(gzip.decompress(path.read_bytes()))
            yield Case.of(name, lambda each: accuracy(each, table), peers, is_as_accurate)


def many_columns_and_classes():
    with tempfile.TemporaryDirectory() as folder:
        X, y = classes(600, 500, class_count=20)
        pl.DataFrame(X).with_columns(label=y).write_csv(table := Path(folder, "table.csv"))
        if first := releases().get("0.1.0"):
            peers, shape = {"Covaria 0.1.0": accuracy(first, table)}, "600 x 500, 20 classes"
            yield Case.of(shape, lambda each: accuracy(each, table), peers, is_as_accurate)


def fashion(part):
    def read(name, offset):
        content = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    pixels = read("images-idx3", 16).reshape(-1, 784)[:10_000]
    return pixels / np.float32(255), read("labels-idx1", 8)[:10_000]


def images():
    if FASHION.is_dir():
        warnings.simplefilter("ignore")  # The peer stops at its limit of steps.
        (X, y), test = fashion("train"), fashion("t10k")
        yield Case(
            "Fashion-MNIST, 10,000 x 784",
            lambda: covaria.AutoClassifier().fit(X, y),
            {"logistic regression": lambda: LogisticRegression().fit(X, y)},
            lambda ours, theirs: ours.score(*test) > theirs.score(*test),
            memory=(lambda: peak_megabytes(lambda: covaria.AutoClassifier().fit(X, y)), 400),
        )


def nearest(package, table, y):
    model = package.classify(table[:1000].with_columns(label=y[:1000]), label="label", cv="none")
    return lambda: package.predict(model, table[1000:]).rows["nearest"]


def verdicts():
    for width, class_count in ((6, 3), (20, 8)) if "0.2.0" in releases() else ():
        X, y = classes(101_000, width, class_count=class_count)
        ours, theirs = (
            nearest(each, pl.DataFrame(X), y) for each in (covaria, releases()["0.2.0"])
        )
        shape = f"100,000 x {width}, {class_count} classes"
        yield Case(shape, ours, {"Covaria 0.2.0": theirs}, lambda a, b: (a == b).mean() > 0.8)


def measured_once(package, table):
    """A run is cut off after five minutes, and the ratio is then a lower bound."""
    start = time.perf_counter()
    try:
        answer = run(*command(package, table), timeout=300)["accuracy"]
    except subprocess.TimeoutExpired:
        answer = 0
    return Timed(time.perf_counter() - start, answer)


def long_file():
    if "0.3.0" not in releases():
        return
    with tempfile.TemporaryDirectory() as folder:
        X, y = classes(2_600_000, 20)
        part, table = pl.DataFrame(X).with_columns(label=y), Path(folder, "table.csv")
        with table.open("wb") as file:
            for copy in range(10):
                # Each part is moved a little, so that no row is a copy of another.
                moved = part.with_columns(pl.exclude("label") + copy * 1e-3)
                moved.write_csv(file, include_header=not copy, float_precision=6)
        ours, theirs = (measured_once(each, table) for each in (covaria, releases()["0.3.0"]))
        peers = {"Covaria 0.3.0": lambda: theirs}
        yield Case("5 GB", lambda: ours, peers, is_as_accurate, memory=(megabytes(table), 400))


ROWS = [
    Row("Default classifier, the command on each table of the panel", 7, 15, panel),
    Row("Default classifier, the command on many columns", 8, 20, many_columns_and_classes),
    Row("Default classifier, the estimator on images", 1, 2, images),
    Row("Default classifier, verdicts on a frame", 3, 10, verdicts),
    Row("Default classifier, the command on a long file", 1.5, 3, long_file),
]
