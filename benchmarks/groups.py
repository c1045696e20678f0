"""`python -m benchmarks.groups`: how well the groups that are found agree with known classes."""

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import covaria
from benchmarks.misfits import DATA

PANEL = ["olive-areas", "oslo-plants", "wine27", "vessels", "diabetes", "fish"]
TABLES = {
    "pottery": ("pottery/INAA_test.csv", "CORE"),
    "obsidian": ("obsidian/sources.csv", "Code"),
    **{name: (f"panel/{name}.csv.gz", "label") for name in PANEL},
}


def main():
    print(f"{'':<14}classes  groups  adjusted Rand index")
    indices = []
    for name, (path, label) in TABLES.items():
        known = pl.read_csv(DATA / path, infer_schema_length=None)[label]
        found = covaria.group(DATA / path, ignore=[label]).rows["nearest"]
        indices.append(adjusted_rand_score(known, found))
        print(f"{name:<14}{known.n_unique():>7}{found.n_unique():>8}{indices[-1]:>21.2f}")
    print(f"{'mean':<14}{np.mean(indices):>36.2f}")


if __name__ == "__main__":
    main()
