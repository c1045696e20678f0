"""`python -m benchmarks.misfits [panel|check]` tests the default's verdicts on new real rows.

A third of each table is held out, several times over. Each class is also left out in turn.
A file `NAME.npz`, of embeddings X and classes y, is compared with the nearest neighbour.
"""

import sys

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import covaria
from benchmarks.accuracy import DATA, panel_tables, read

JUDGED_ROWS, MOST_SPLITS = 1000, 12


def split(y, random):
    """Two thirds of each class."""
    fitted = np.zeros(len(y), bool)
    for label in np.unique(y):
        own = random.permutation(np.flatnonzero(y == label))
        fitted[own[: round(2 * len(own) / 3)]] = True
    return fitted


def default(X, y, replicates=None):
    return covaria.AutoClassifier(priors="equal").fit(X, y, replicates=replicates)


def own_and_verdicts(model, X, y):
    """Each row's typicality for its own class, whether it has `one`, and whether it is right."""
    found = model.assign(X)
    own = found.typicalities[np.arange(len(y)), model.classes_.searchsorted(y)]
    return np.array([own, found.verdict == "one", found.nearest == y])


def on_new_rows(X, y):
    random, parts = np.random.default_rng(0), []
    for _ in range(min(MOST_SPLITS, -(-3 * JUDGED_ROWS // len(y)))):
        fitted = split(y, random)
        parts.append(own_and_verdicts(default(X[fitted], y[fitted]), X[~fitted], y[~fitted]))
    return np.hstack(parts)


def strangers_against_members(X, y):
    """The mean area under the curve of a row's greatest typicality."""
    random, areas = np.random.default_rng(0), []
    for missing in np.unique(y):
        fitted = split(y, random) & (y != missing)
        greatest = default(X[fitted], y[fitted]).typicality(X[~fitted]).max(axis=1)
        areas.append(roc_auc_score(y[~fitted] != missing, greatest))
    return np.mean(areas)


def print_line(name, found, area=np.nan):
    own, is_one, is_right = found
    figures = (own < 0.01).mean(), (own < 0.05).mean(), is_right @ is_one / max(is_one.sum(), 1)
    print(f"{name:<15}" + "".join(f"{each:>14.1%}" for each in figures) + f"{area:>8.3f}")
    return *figures[:2], is_right @ is_one, is_one.sum(), area


def tables(folder):
    print(f"\n{folder:<15}{'out at 0.01':>14}{'out at 0.05':>14}{'one is right':>14}{'area':>8}")
    lines = []
    for name, path in panel_tables(folder).items():
        X, y = read(path)
        area = strangers_against_members(X, y) if len(np.unique(y)) > 2 else np.nan
        lines.append(print_line(name, on_new_rows(X, y), area))
    strict, loose, right, ones, area = np.nanmean(lines, axis=0)
    print(f"{'mean':<15}{strict:>14.1%}{loose:>14.1%}{right / ones:>14.1%}{area:>8.3f}")


def studies():
    glass = pl.read_csv(DATA / "glass" / "glass.csv")
    X, y = glass.select(pl.col(pl.Float64)).to_numpy(), glass["item"].to_numpy()
    print_line("glass, by row", on_new_rows(X, y))
    fitted = glass["fragment"].is_in(["f1", "f2"]).to_numpy()
    model = default(X[fitted], y[fitted], (glass["item"] + glass["fragment"]).to_numpy()[fitted])
    print_line("glass, by piece", own_and_verdicts(model, X[~fitted], y[~fitted]))

    ores, new = (pl.read_csv(DATA / "lead" / name) for name in ("ores.csv", "held-out.csv"))
    ratios = pl.col(pl.Float64)
    model = default(ores.select(ratios), ores["Region"])
    print_line("lead", own_and_verdicts(model, new.select(ratios), new["Region"].to_numpy()))

    pottery = pl.read_csv(DATA / "pottery" / "INAA_test.csv", infer_schema_length=None)
    X, y = pottery[:, 8:].to_numpy(), pottery["CORE"].to_numpy()
    print_line("pottery", on_new_rows(X, y))
    passed = sum(default(X[y != k], y[y != k]).assign(X[y == k]).fits.sum() for k in np.unique(y))
    print(f"\nPottery: {passed} of {len(y)} sherds pass for another group once theirs is gone.")

    train, genuine, others = (
        pl.read_csv(DATA / "oregano" / f"{name}.csv")[:, 2:]
        for name in ("Target_Train", "Target_Test", "NonTarget_Non_Or")
    )
    detector = covaria.NoveltyDetector().fit(train)
    for alpha in (0.01, 0.05):
        caught, lost = ((detector.typicality(rows) < alpha).sum() for rows in (others, genuine))
        print(
            f"Oregano at {alpha}: {caught} of {len(others)} caught, {lost} of {len(genuine)} lost."
        )


def embeddings(path):
    """A fifth of the classes are strangers in turn."""
    stored, random, areas = np.load(path), np.random.default_rng(0), []
    X, y = stored["X"].astype(float), np.unique_inverse(stored["y"])[1]
    for fifth in range(5):
        is_known = y % 5 != fifth
        fitted = split(y, random) & is_known
        typical = covaria.NoveltyDetector().fit(X[fitted], y[fitted]).typicality(X[~fitted])
        near = -NearestNeighbors(n_neighbors=1).fit(X[fitted]).kneighbors(X[~fitted])[0][:, 0]
        areas.append([roc_auc_score(is_known[~fitted], each) for each in (typical, near)])
    print("Area: {:.3f}, and by the nearest neighbour {:.3f}.".format(*np.mean(areas, axis=0)))


def main():
    for name in sys.argv[1:] or ("panel", "check", "studies"):
        if name.endswith(".npz"):
            embeddings(name)
        else:
            studies() if name == "studies" else tables(name)


if __name__ == "__main__":
    main()
