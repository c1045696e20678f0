"""`python -m benchmarks.misfits` measures how often the default catches a missing source."""

from pathlib import Path

import numpy as np
import polars as pl

import covaria

DATA = Path(__file__).parents[2] / "shared" / "data"


def without_each_class(X, y, share):
    """The shares of true members, and of each missing class's rows, that fit none."""
    random, members, strangers = np.random.default_rng(0), [], []
    for missing in np.unique(y):
        fitted = np.zeros(len(y), bool)
        for label in np.unique(y[y != missing]):
            own = random.permutation(np.flatnonzero(y == label))
            fitted[own[: round(share * len(own))]] = True
        model = covaria.AutoClassifier(priors="equal").fit(X[fitted], y[fitted])
        misfits = ~model.assign(X).fits
        members.extend(misfits[~fitted & (y != missing)])
        strangers.append(misfits[y == missing])
    return members, strangers


def main():
    pottery = pl.read_csv(DATA / "pottery" / "INAA_test.csv", infer_schema_length=None)
    X, y = pottery[:, 8:].to_numpy(), pottery["CORE"].to_numpy()
    passed = (~np.concatenate(without_each_class(X, y, 1)[1])).sum()
    held_out = covaria.evaluate(covaria.AutoClassifier(priors="equal"), X, y, cv=10)
    rejected = held_out.confusion_with_none[:, -1].sum()
    print(f"Pottery: of {len(y)} rows, {passed} pass for another group, {rejected} are rejected")

    train, genuine, others = (
        pl.read_csv(DATA / "oregano" / f"{name}.csv")[:, 2:]
        for name in ("Target_Train", "Target_Test", "NonTarget_Non_Or")
    )
    detector = covaria.NoveltyDetector().fit(train)
    for name, rows in (("genuine samples", genuine), ("other herbs", others)):
        print(f"Oregano: {(detector.predict(rows) < 0).sum()} of {len(rows)} {name} fit none")

    print(f"\n{'Fits none':<14}true members  missing class")
    rates = []
    for path in sorted((DATA / "panel").glob("*.csv.gz")):
        table = pl.read_csv(path, infer_schema_length=None)
        if table["label"].n_unique() > 2:
            X, y = table.drop("label").to_numpy(), table["label"].to_numpy()
            members, strangers = without_each_class(X, y, 2 / 3)
            rates.append((np.mean(members), np.mean([each.mean() for each in strangers])))
            print(f"{path.name.split('.')[0]:<14}{rates[-1][0]:>12.1%}{rates[-1][1]:>15.1%}")
    print("{:<14}{:>12.1%}{:>15.1%}".format("mean", *np.mean(rates, axis=0)))


if __name__ == "__main__":
    main()
