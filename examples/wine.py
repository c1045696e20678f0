"""Write a table of real wines, a few of them without their label: `python examples/wine.py FILE`.

The data are Forina's 178 Italian wines of three cultivars, as scikit-learn ships them.
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.datasets import load_wine


def write_wines(path):
    wine, row = load_wine(), pl.int_range(1, pl.len() + 1)
    cultivars = pl.Series([f"cultivar {code + 1}" for code in wine.target])
    table = pl.DataFrame(wine.data, wine.feature_names).select(
        pl.format("wine {}", row).alias("sample"),
        pl.when(row % 15 != 0).then(cultivars).alias("cultivar"),
        pl.all(),
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(path)


if __name__ == "__main__":
    write_wines(sys.argv[1] if len(sys.argv) > 1 else "wine.csv")
