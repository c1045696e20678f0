"""`python -m benchmarks.mixtures`: unmix, compare and standards on real tables that are split.

It reads the public tables in ../shared/data.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import nnls

import covaria

DATA = Path(__file__).parents[2] / "shared" / "data"
TABLES = ("sediment", "pottery", "oslo-plants", "olive-areas", "vessels", "wine27", "olitos")
SPLITS, MIXTURES = 20, 200
CORN_SPLITS = 100  # The accuracies on 30 unknowns differ by 10 points from split to split.


def sources(name, most=4):
    """The largest classes, under the column `label`."""
    if name == "sediment":
        table = pl.read_csv(DATA / "sediment/example_geo_3s_raw.csv")[:-1, 1:]
    elif name == "pottery":
        table = pl.read_csv(DATA / "pottery/INAA_test.csv", infer_schema_length=None)[:, 7:]
    else:
        table = pl.read_csv(DATA / f"panel/{name}.csv.gz", infer_schema_length=None)
    table = table.rename({table.columns[0]: "label"}).cast({"label": pl.String})
    largest = table["label"].value_counts().sort("count", "label", descending=True)["label"][:most]
    return table.filter(pl.col("label").is_in(largest.to_list()))


def blends(random, size, count=MIXTURES):
    """The shares of `count` blends of all sources, and then of as many blends of two."""
    pairs = np.pad(random.dirichlet([1, 1], count), [(0, 0), (0, size - 2)])
    return np.vstack([random.dirichlet(np.ones(size), count), random.permuted(pairs, axis=1)])


def mixed(table, seed):
    """Two thirds of the rows; mixtures of single rows of the other third; and their shares."""
    random, labels = np.random.default_rng(seed), table["label"].to_numpy()
    members = {
        name: random.permutation(np.flatnonzero(labels == name)) for name in sorted({*labels})
    }
    held = [rows[: len(rows) // 3] for rows in members.values()]
    truth, values = blends(random, len(held)), table.drop("label")
    drawn = np.array([values.to_numpy()[random.choice(rows, len(truth))] for rows in held])
    mixtures = pl.DataFrame(np.einsum("nk,knd->nd", truth, drawn), values.columns, orient="row")
    known = table[np.setdiff1d(np.arange(len(table)), np.concatenate(held))]
    return known, mixtures, pl.DataFrame(truth, [*members], orient="row")


def scores(rows, truth):
    """Blends of all: error and coverage. Of two: error, and the main share's bias and coverage."""
    share, low, high = (
        rows.select(f"{kind}_{name}" for name in truth.columns).to_numpy()
        for kind in ("share", "low", "high")
    )
    truth, half = truth.to_numpy(), len(truth) // 2
    errors, is_held = share - truth, (low <= truth) & (truth <= high)
    main = np.arange(half, len(truth)), truth[half:].argmax(axis=1)
    of_all = np.abs(errors[:half]).mean(), is_held[:half].mean()
    return *of_all, np.abs(errors[half:]).mean(), errors[main].mean(), is_held[main].mean()


def usual_error(known, mixtures, truth):
    """Of least squares of relative errors. A heavy last equation holds the sum at 1."""
    means, found = known.group_by("label").mean().sort("label").drop("label").to_numpy(), []
    for row in mixtures.to_numpy():
        ratios = np.vstack([(means[:, row != 0] / row[row != 0]).T, np.full(len(means), 1e4)])
        found.append(nnls(ratios, np.append(np.ones(len(ratios) - 1), 1e4))[0])
    return np.abs(np.array(found) - truth.to_numpy()).mean()


def statistics(known):
    others = pl.exclude("label")
    return known.group_by("label", maintain_order=True).agg(
        others.mean(), others.std().name.suffix("_sd"), pl.len().alias("n")
    )


def nested(specimens, seed, readings=6, width=8):
    """As `mixed`, for three made-up sources whose specimens differ more than their readings."""
    random = np.random.default_rng(seed)
    centres = random.lognormal(3, 0.3, (3, 1, width))
    known, new = (
        (centres * random.lognormal(0, 0.15, (3, count, width))).repeat(times, axis=1)
        * random.lognormal(0, 0.05, (3, count * times, width))
        for count, times in ((specimens, readings), (2 * MIXTURES, 1))
    )
    truth, rows = blends(random, 3), np.arange(3 * specimens * readings)
    table = pl.DataFrame(known.reshape(-1, width)).with_columns(
        label=np.repeat([*"ABC"], specimens * readings), specimen=rows // readings
    )
    mixtures = pl.DataFrame(np.einsum("nk,knd->nd", truth, new))
    return table, mixtures, pl.DataFrame(truth, [*"ABC"], orient="row")


def show(name, figures):
    print(f"{name:<14}", *(f"{100 * figure:6.1f}" for figure in np.mean(figures, axis=0)))


def unmixing():
    print("In percent. Blends of all sources: error and coverage. Blends of two: error, and the")
    print("main share's bias and coverage. The same five from means and deviations alone. Fit")
    print("none, from each; the stated error; and that of least squares for blends of all.")
    for name, most in [*((name, 4) for name in TABLES), ("olive-areas", 9)]:
        table, figures = sources(name, most), []
        for seed in range(SPLITS):
            known, mixtures, truth = mixed(table, seed)
            found = covaria.unmix(known, label="label", unknown=mixtures, columns=mixtures.columns)
            brief = covaria.unmix(statistics(known), label="label", unknown=mixtures)
            others = [each.summary["unexplained"] / len(truth) for each in (found, brief)]
            others += [found.summary["mean_error"]]
            others += [usual_error(known, mixtures[:MIXTURES], truth[:MIXTURES])]
            figures.append([*scores(found.rows, truth), *scores(brief.rows, truth), *others])
        show(f"{name} {truth.width}", figures)
    print("Repeat readings of so many specimens a source: the first five figures, and fit none.")
    for specimens in (3, 5, 10, 20):
        figures = []
        for seed in range(SPLITS):
            known, mixtures, truth = nested(specimens, seed)
            found = covaria.unmix(known, label="label", unknown=mixtures, replicates="specimen")
            figures.append([*scores(found.rows, truth), found.summary["unexplained"] / len(truth)])
        show(specimens, figures)


def glass_costs(seed=0):
    """Cllr and the misleading rates, for two fragments against two of items in no background."""
    table = pl.read_csv(DATA / "glass/glass.csv")
    items, rows = np.random.default_rng(seed).permutation(table["item"].unique().sort()), []
    half = pl.col("fragment").is_in(["f1", "f2"]).cast(pl.Int8)
    for fold in range(5):
        is_held = pl.col("item").is_in(items[fold::5].tolist())
        unknown = table.filter(is_held).with_columns(item=pl.format("{}-{}", "item", half))
        rows.append(covaria.compare(table.filter(~is_held), label="item", unknown=unknown).rows)
    pairs = pl.concat(rows)
    is_same = (pairs["first"].str.head(-2) == pairs["second"].str.head(-2)).to_numpy()
    ratios = 10 ** pairs["log10_lr"].to_numpy()
    same, different = ratios[is_same], ratios[~is_same]
    cllr = (np.log2(1 + 1 / same).mean() + np.log2(1 + different).mean()) / 2
    return cllr, (same < 1).mean(), (different > 1).mean()


def corn_rates(seed):
    """Shares right and fitting none: on the first instrument, on the second, and corrected."""
    first, second = (pl.read_csv(DATA / f"corn/instrument{n}.csv.gz") for n in (1, 2))
    rich = pl.when(pl.col("oil") > pl.col("oil").median()).then(pl.lit("rich"))
    first = first.with_columns(oil=rich.otherwise(pl.lit("lean")))
    order, second = np.random.default_rng(seed).permutation(80), second.drop("oil")
    known, held, rates = order[:50], order[50:], []
    for table, standards in (
        (first.drop("oil"), None),
        (second, None),
        (second, second[known[:5]]),
    ):
        given = {"unknown": table[held], "standards": standards, "cv": "none"}
        rows = covaria.classify(first[known], label="oil", **given).rows
        rates += [
            (rows["nearest"] == first["oil"][held]).mean(),
            (rows["verdict"] == "none").mean(),
        ]
    return rates


if __name__ == "__main__":
    unmixing()
    print("Glass: Cllr; misleading same-source and other pairs:", np.round(glass_costs(), 3))
    print("Corn: right and none on the first instrument, the second, and with 5 standards:")
    print(np.mean([corn_rates(seed) for seed in range(CORN_SPLITS)], axis=0).round(3))
