"""`python -m benchmarks.planning [panel|check|advice|noise|time]` checks what `plan` foretells."""

import sys
import time

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold

import covaria
from benchmarks.accuracy import panel_tables

DRAWS, LEAST_ROWS = 20, 150


def accuracy(references, unknowns, **settings):
    result = covaria.classify(references, label="label", unknown=unknowns, cv="none", **settings)
    return result.summary["test"]["accuracy"]


def forecasts(folder):
    """Plan on one third. Then fit to it and a second, and test on the last."""
    print(f"{folder:<14} now foretold  low high true")
    results, losses = [], []
    for name, path in panel_tables(folder).items():
        table = pl.read_csv(path, infer_schema_length=None)
        if len(table) < LEAST_ROWS:
            continue
        splits = [*StratifiedKFold(3, shuffle=True, random_state=0).split(table, table["label"])]
        for (_, pilot), (doubled, test) in zip(splits, splits[1:] + splits[:1], strict=True):
            plan = covaria.plan(table[pilot], label="label").summary
            figures = plan["accuracy"], plan["accuracy_if_doubled"], *plan["range_if_doubled"]
            results.append(100 * np.array([*figures, accuracy(table[doubled], table[test])]))
            print(f"{name:<14}", *(f"{each:5.1f}" for each in results[-1]), flush=True)
            if 0 < len(plan["fewest_columns"]) < int([*plan["accuracy_by_count"]][-1]):
                few = accuracy(table[pilot], table[test], columns=plan["fewest_columns"])
                losses.append(100 * (accuracy(table[pilot], table[test]) - few))
    now, foretold, low, high, true = np.transpose(results)
    print(
        f"Off by {np.abs(foretold - true).mean():.1f} points ({np.abs(now - true).mean():.1f} "
        f"with no forecast). The gain was foretold as {np.mean(foretold - now):.1f} and was "
        f"{np.mean(true - now):.1f}. The range, {np.mean(high - low):.0f} points wide, held "
        f"{np.sum((low <= true) & (true <= high))} of {len(true)} times. The {len(losses)} plans "
        f"that dropped measurements lost {np.mean(losses):.1f} points on new rows, and at worst "
        f"{max(losses):.1f}."
    )


def drawn(random, means, counts):
    codes = np.repeat(np.arange(len(means)), counts)
    values = means[codes] + random.normal(size=(len(codes), means.shape[1]))
    return pl.DataFrame(values).with_columns(label=np.array([*"ABCDEF"])[codes])


def advice():
    """Six classes in 12 measurements, three of them close. Sizes are equal, or from 5 to 30."""
    for kind in ("equal", "unequal"):
        results = []
        for random in map(np.random.default_rng, range(DRAWS)):
            means = random.normal(size=(6, 12)) * np.repeat([0.55, 1.5], 3)[:, None]
            counts = np.full(6, 12) if kind == "equal" else random.integers(5, 31, 6)
            pilot, test = drawn(random, means, counts), drawn(random, means, 500)
            advised = covaria.plan(pilot, label="label").rows.sort("class")["add"]
            even = np.diff(np.linspace(0, advised.sum(), 7).round()).astype(int)
            # Both take the first of the same new samples.
            more = drawn(random, means, advised.sum() + 1).partition_by("label")
            tables = (
                pl.concat([pilot, *(part[:count] for part, count in zip(more, added, strict=True))])
                for added in ([0] * 6, advised, random.permutation(even))
            )
            results.append([100 * accuracy(table, test) for table in tables])
        before, advised, even = np.transpose(results)
        print(
            f"Pilots of {kind} classes gain {np.mean(advised - before):.2f} points as advised, and "
            f"{np.mean(even - before):.2f} evenly. The difference has a standard error of "
            f"{np.std(advised - even, ddof=1) / DRAWS**0.5:.2f}."
        )


def noise():
    tables = (drawn(np.random.default_rng(seed), np.zeros((3, 40)), 20) for seed in range(DRAWS))
    plans = [covaria.plan(table, label="label").summary for table in tables]
    promises = sum(
        bool(p["sample_next"] or p["fewest_columns"] or p["accuracy_if_doubled"] > p["accuracy"])
        for p in plans
    )
    scores = [each for plan in plans for each in [*plan["accuracy_by_count"].values()][:-1]]
    print(
        f"On noise, {promises} of {DRAWS} plans promise or advise anything. The chosen "
        f"measurements score {np.mean(scores):.1%}, where chance is 33.3%."
    )


def times():
    def seconds(job, path):
        start = time.process_time()
        str(job(path, label="label"))
        return time.process_time() - start

    tables, ratios = panel_tables(), []
    seconds(covaria.plan, tables["salmon"])  # for the imports
    for name, path in tables.items():
        plan, classify = seconds(covaria.plan, path), seconds(covaria.classify, path)
        ratios.append(plan / classify)
        print(f"{name:<14}plan {plan:5.1f} s, classify {classify:5.1f} s: {ratios[-1]:.1f}")
    print(
        f"The median ratio of CPU time is {np.median(ratios):.1f}, and the worst {max(ratios):.1f}."
    )


if __name__ == "__main__":
    parts = {"advice": advice, "noise": noise, "time": times}
    for part in sys.argv[1:] or ("panel", "check", *parts):
        parts[part]() if part in parts else forecasts(part)
