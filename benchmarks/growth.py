"""`python -m benchmarks.growth`: time and working memory for ten times the rows."""

import sys
import tempfile
import time
from pathlib import Path

import covaria
from benchmarks.harness import best_time
from benchmarks.inputs import classes
from benchmarks.rows_commands import command_megabytes, write_table
from benchmarks.sweep import peak_megabytes

ESTIMATORS = [
    covaria.PCA,
    covaria.LinearDiscriminantAnalysis,
    covaria.QuadraticDiscriminantAnalysis,
    covaria.SebestyenClassifier,
    covaria.GroupedDiscriminantAnalysis,
    covaria.RegularizedDiscriminantAnalysis,
]


def main(megabytes=500):
    tables = [classes(count, 20) for count in (400_000, 4_000_000)]
    print(f"{'Fits':<44}{'400,000 x 20':>22}{'4,000,000 x 20':>22}")
    for kind in ESTIMATORS:
        fits = [lambda kind=kind, table=table: kind().fit(*table) for table in tables]
        cells = (
            f"{best_time(fit, 1).seconds:10.3f} s {peak_megabytes(fit):6.0f} MB" for fit in fits
        )
        print(f"{kind.__name__:<44}" + "".join(cells), flush=True)
    print(f"{'Commands':<44}{megabytes:>19,} MB{10 * megabytes:>19,} MB")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{size}.csv") for size in (megabytes, 10 * megabytes)]
        for file in files:
            write_table(file, int(file.stem))
        for command in ("classify --method lda --cv none", "classify", "pca"):
            print(f"{command:<44}", end="")
            for file in files:
                start = time.perf_counter()
                peak = command_megabytes(*command.split(), file, "--label", "kind")
                print(f"{time.perf_counter() - start:10.1f} s {peak:6.0f} MB", end="", flush=True)
            print()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
