"""`python -m benchmarks.dependence [PART...]`: stated against true figures, on dependent rows.

The parts are `classify`, `compare`, `controls` and `columns`. The simulated ones take 20 draws.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import covaria

DATA = Path(__file__).parents[2] / "shared" / "data"
DRAWS, WIDTH, CLASSES = 20, 8, 3
CENTRES = 100 + 2.2 * np.eye(CLASSES, WIDTH)


def table_of(values, codes, **columns):
    return pl.DataFrame(values, [f"m{at}" for at in range(values.shape[1])]).with_columns(
        source=np.array([*"ABCQ"])[codes],
        **{name: pl.Series([f"{name}{n}" for n in keys]) for name, keys in columns.items()},
    )


def specimens(random, count, readings, noise, is_named=True):
    """So many specimens of each class, whose spread is 1."""
    specimen = np.arange(CLASSES * count).repeat(readings)
    values = CENTRES[specimen % CLASSES] + random.normal(size=(CLASSES * count, WIDTH))[specimen]
    values += random.normal(0, noise, values.shape)
    return table_of(values, specimen % CLASSES, **({"Specimen": specimen} if is_named else {}))


def runs(random, count, rows, shift, controls=0):
    """Each run has so many rows of each class."""
    codes = np.tile(np.repeat(range(CLASSES + 1), [rows] * CLASSES + [controls]), count)
    run = np.arange(count).repeat(len(codes) // count)
    values = np.vstack([CENTRES, np.full(WIDTH, 100)])[codes] + random.normal(
        size=(len(run), WIDTH)
    )
    return table_of(values + shift * random.normal(size=(count, WIDTH))[run], codes, Run=run)


def classify():
    designs = {
        f"{count} specimens a class, {readings} readings": lambda random, c=count, r=readings: (
            specimens(random, c, r, 0.3),
            specimens(random, 100, 1, 0.3, False),
        )
        for count, readings in ((3, 12), (5, 6), (10, 3), (20, 3))
    }
    for count, rows in ((4, 10), (10, 4)):
        designs[f"{count} runs"] = lambda random, c=count, r=rows: (
            runs(random, c, r, 1.5),
            runs(random, 100, 1, 1.5).drop("Run"),
        )
    designs["unnamed triplicates"] = lambda random: (
        specimens(random, 6, 3, 0.1, False),
        specimens(random, 100, 1, 0.1, False),
    )
    print(f"{'':<36}ruled out: stated, true   right: stated, true")
    for name, draw in designs.items():
        figures = []
        for seed in range(DRAWS):
            references, new = draw(np.random.default_rng(seed))
            stated = covaria.classify(references, label="source", unknown=new).summary
            keys = "own_class_excluded", "accuracy"
            figures.append([each[key] for key in keys for each in (stated, stated["test"])])
        print(f"{name:<36}" + "".join(f"{each:>11.1%}" for each in np.mean(figures, axis=0)))


def items(random, count, visits, readings, spread, column):
    """Each item is read several times on each of its visits: fragments, or shared days."""
    item, visit, _ = np.indices((count, visits, readings)).reshape(3, -1)
    shifts = random.normal(0, spread, (count, visits, 5))[item, visit]
    values = 3 * random.normal(size=(count, 5))[item] + shifts + random.normal(0, 0.2, shifts.shape)
    table = pl.DataFrame(values).with_columns(item=pl.Series([f"i{n}" for n in item]))
    names = {"Fragment": item * visits + visit, "Date": visit + 10}.get(column)
    if names is not None:
        form = "2024-03-{}" if column == "Date" else "f{}"
        table = table.with_columns(pl.Series(column, [*map(form.format, names)]))
    return table, visit


def compare():
    print(f"{'':<12}same source misleads: stated, true   different: stated, true")
    for column in ("Fragment", "Date", "unnamed"):
        figures = []
        for seed in range(DRAWS):
            random = np.random.default_rng(seed)
            background = items(random, 40, 3, 3, 1.2, column)[0].sample(
                fraction=1, shuffle=True, seed=0
            )
            case, visit = items(random, 40, 2, 3, 1.2, None)
            case = case.with_columns(pl.col("item") + pl.Series([f"-{n}" for n in visit]))
            result = covaria.compare(background, label="item", unknown=case)
            first, second = (result.rows[side].str.head(-2) for side in ("first", "second"))
            ratios, stated = result.rows["log10_lr"], result.summary
            same = stated["misleading_same_source"], (ratios.filter(first == second) < 0).mean()
            others = (ratios.filter(first != second) > 0).mean()
            figures.append([*same, stated["misleading_different_sources"], others])
        print(f"{column:<12}" + "".join(f"{each:>14.1%}" for each in np.mean(figures, axis=0)))


def controls():
    figures = []
    for seed in range(DRAWS):
        row = []
        for shift, control in ((0, None), (3, None), (3, "Q")):
            random = np.random.default_rng(seed)
            tables = [runs(random, 8, 10, shift, 5) for _ in range(2)]
            if control is None:
                tables = [table.remove(source="Q") for table in tables]
            result = covaria.classify(
                tables[0], label="source", unknown=tables[1], controls=control, cv=None
            )
            row.append(result.summary["test"]["accuracy"])
        figures.append(row)
    print(
        "right without shifts {:.1%}, with them {:.1%}, and aligned {:.1%}".format(
            *np.mean(figures, 0)
        )
    )


def columns(method="auto"):
    """Added columns that are neither samples nor runs, but go with the values as real ones do."""
    for path in sorted([*DATA.glob("panel/*.gz"), *DATA.glob("check/*.gz")]):
        table, random = pl.read_csv(path, infer_schema_length=None), np.random.default_rng(0)
        size = pl.col(table.drop("label").columns[0]).rank("ordinal").over("label") / pl.len().over(
            "label"
        )
        noisy = size + pl.Series(random.normal(0, 0.2, len(table)))
        added = {
            "Sex": pl.when(noisy > 0.5).then(pl.lit("M")).otherwise(pl.lit("F")),
            "Site": pl.format("{} {}", "label", (noisy.clip(0, 0.99) * 3).cast(int)),
            "Comment": pl.when(size < 0.8, pl.col("label") == pl.col("label").first()).then(
                pl.lit("ok")
            ),
            "Row": pl.int_range(1, pl.len() + 1),
        }
        is_new, found = random.random(len(table)) < 0.1, {}
        for name, cells in {"": None, **added}.items():
            given = table.with_columns(cells.alias(name)) if name else table
            new = given.filter(is_new).drop("label")
            result = covaria.classify(
                given.filter(~is_new), label="label", unknown=new, method=method
            )
            found[name] = result.summary["accuracy"], result.summary["samples"] is not None
        plain = found.pop("")[0]
        gains = (
            f"{n} {100 * (a - plain):+.1f}{' MERGED' * merged}" for n, (a, merged) in found.items()
        )
        print(f"{path.name:<22}{plain:.1%}", *gains, sep="  ", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("classify", "compare", "controls", "columns"):
        {"classify": classify, "compare": compare, "controls": controls, "columns": columns}[part]()
