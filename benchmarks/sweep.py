"""`python -m benchmarks.sweep [SEED] [COUNT]`: every method on random inputs, worst first."""

import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import decomposition, discriminant_analysis, model_selection

import covaria
from benchmarks import peers, rows_commands, rows_lines
from benchmarks.harness import Case, measure
from benchmarks.inputs import classes, describe, optional

TheirLDA = discriminant_analysis.LinearDiscriminantAnalysis
TheirQDA = discriminant_analysis.QuadraticDiscriminantAnalysis
FORMS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "pandas": lambda X: pd.DataFrame(X).add_prefix("c"),
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
}


def draw_table(random):
    def between(low, high):
        return int(np.exp(random.uniform(np.log(low), np.log(high))))

    kind = random.choice(["tiny", "middling", "tall", "wide", "square"])
    width = between(
        *{"tiny": (2, 10), "wide": (1000, 20_000), "square": (200, 1500)}.get(kind, (2, 300))
    )
    count = {
        "tiny": between(60, 400),
        "middling": between(1000, 20_000),
        "tall": between(2e6, 2e7) // width,
        "wide": between(40, 400),
        "square": between(width, 2 * width),
    }[kind]
    class_count = between(2, max(3, min(5000, count // 12, 3e7 // count)))
    X, y = classes(count, width, random.choice([np.float32, np.float64]), class_count, random)
    form, text = random.choice(list(FORMS)), random.random() < 0.4
    labels = np.char.add("class ", y.astype(str)) if text else y
    labels = {"pandas": pd.Series, "Polars": pl.Series}.get(form, np.asarray)(labels)
    name = describe(X, form, f"{class_count} {'named' if text else 'numbered'}")
    return FORMS[form](X), labels, name, count / class_count > 3 * width


def whatever(ours, theirs):
    """The rows of `python -m benchmarks` and the tests check answers; shrinkage differs here."""
    return True


def estimator_cases(X, y, random, is_ample):
    """Each is a name, our call, and the peers' calls. A method with no twin meets its nearest."""
    count, width = X.shape
    solvers = ["svd"] if width > 600 else ["svd", "lsqr"]
    wanted = min(count, width, int(random.choice([2, 10, 50])))
    routes = ["full", "randomized"] if width > 600 else ["covariance_eigh", "randomized"]
    weights = random.uniform(0.5, 2, count) if random.random() < 0.25 else None
    weighted = "" if weights is None else ", weighted"
    pca, lda = covaria.PCA(wanted), covaria.LinearDiscriminantAnalysis()
    their_pca = decomposition.PCA(wanted).fit(X)
    their_lda = TheirLDA().fit(X, y)
    yield (
        f"PCA({wanted}).fit{weighted}",
        lambda: pca.fit(X, None, weights),
        peers.pca_fits(X, wanted, routes),
    )
    yield f"LDA.fit{weighted}", lambda: lda.fit(X, y, weights), peers.lda_fits(X, y, solvers)
    scores = pca.fit(X).transform(X)
    pairs = [
        (pca, their_pca, "transform", X),
        (pca, their_pca, "inverse_transform", scores),
        *(
            (lda.fit(X, y), their_lda, name, X)
            for name in ("predict", "predict_proba", "transform")
        ),
    ]
    if is_ample:
        qda, their_qda = covaria.QuadraticDiscriminantAnalysis(), TheirQDA(solver="eigen").fit(X, y)
        sebestyen = covaria.SebestyenClassifier()
        for model in (qda, sebestyen):
            yield (
                f"{_short(model)}.fit{weighted}",
                lambda m=model: m.fit(X, y, weights),
                peers.qda_fits(X, y),
            )
        pairs += [(qda.fit(X, y), their_qda, name, X) for name in ("predict", "predict_proba")]
        pairs.append((sebestyen.fit(X, y), their_qda, "predict", X))
    for ours, theirs, name, rows in pairs:
        calls = (
            lambda m=model, name=name, rows=rows: getattr(m, name)(rows) for model in (ours, theirs)
        )
        yield f"{_short(ours)}.{name}", next(calls), {"scikit-learn": next(calls)}
    folds = {
        "cross_val_predict": lambda: model_selection.cross_val_predict(
            TheirLDA(solver=solvers[-1]), X, y, method="predict_proba"
        )
    }
    yield "evaluate(LDA, cv=5)", lambda: covaria.evaluate(lda, X, y, cv=5), folds
    if max(count, 10 * width) * width**2 < 1e9:  # Beyond this, the peer takes minutes.
        search = model_selection.GridSearchCV(
            TheirLDA(solver="lsqr"), {"shrinkage": np.linspace(0.01, 1, 20)}
        )
        tuned = {"GridSearchCV": lambda: search.fit(X, y)}
        for kind in ("Regularized", "Grouped"):
            model = getattr(covaria, f"{kind}DiscriminantAnalysis")()
            yield f"{kind}.fit", lambda m=model: m.fit(X, y), tuned
        yield "Prototypes.fit", lambda: covaria.PrototypeClassifier().fit(X, y), tuned


def _short(model):
    return "".join(letter for letter in type(model).__name__ if letter.isupper())


def draw_case(random, folder):
    """A name, a case, and the arguments if it is a command."""
    kind = random.choice(["estimator", "line", "command"], p=[0.9, 0.06, 0.04])
    if kind == "line" and optional("cv2") and optional("skimage"):
        size, width = int(10 ** random.uniform(0.7, 3)), int(random.integers(2, 4))
        if random.random() < 0.5:
            return "fit_line", rows_lines.track_case((500_000 // size, size, width)), None
        clumped = random.random() < 0.5
        return "fit_line(robust)", rows_lines.robust_case(30 * size, width, clumped), None
    if kind == "command":
        rows_commands.write_table(
            table := Path(folder, "table.csv"), size := int(10 ** random.uniform(0, 2))
        )
        command = str(random.choice(["classify", "discriminant", "pca"]))
        peer = {
            "script": lambda: rows_commands.run(
                "-c", rows_commands.LARGE_SCRIPT, table, f"{table}.out"
            )
        }
        options = ["--method", "lda", "--cv", "none"] if command == "classify" else []
        arguments = [command, table, "--label", "kind", "--json", *options]
        ours = partial(rows_commands.run, "-m", "covaria", *arguments)
        return f"covaria {command}", Case(f"{size} MB or more", ours, peer, whatever), arguments
    X, y, shape, is_ample = draw_table(random)
    cases = list(estimator_cases(X, y, random, is_ample))
    name, ours, theirs = cases[random.integers(len(cases))]
    return name, Case(shape, ours, theirs, whatever), None


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(seed=0, count=60):
    warnings.simplefilter("ignore")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            name, case, command = draw_case(np.random.default_rng([seed, number]), folder)
            timing = measure(case, rounds=2, budget=0.04)
            peak = (
                rows_commands.command_megabytes(*command) if command else peak_megabytes(case.ours)
            )
            line = f"{timing.ours * 1e3:9.2f} ms {peak:7.1f} MB"
            line += f"  #{number:<3} {name:<26} {case.shape}"
            results.append((timing.ratio, f"{line}  ({timing.peer})"))
            print(f"{timing.ratio:7.2f}x {line}", file=sys.stderr)  # The peers can take minutes.
    print("Ratio to the fastest peer, Covaria's time and peak memory, case, method, input")
    for ratio, line in sorted(results):
        print(f"{ratio:7.2f}x {line}")
    print(f"Geometric mean: {np.exp(np.log([ratio for ratio, _ in results]).mean()):.2f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
