"""`python -m benchmarks.jobs [WORD...]`: each whole job at the usual size, and at ten times that.

The tables have repeat readings, dates of runs and gaps. Each command runs in a process of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.rows_studies import spectra


def readings(specimens, seed, width=20, gaps=0.0):
    """Three readings of each specimen, of eight sources, with 15 specimens to a day."""
    centres = np.random.default_rng(0).normal(3, 0.25, (8, width))
    random, specimen = np.random.default_rng(seed), np.arange(specimens).repeat(3)
    source, day = random.integers(8, size=specimens)[specimen], specimen // 15
    logs = centres[source] + 0.15 * random.standard_t(6, (specimens, width))[specimen]
    logs += random.normal(0, 0.03, (specimens, width))[day] + random.normal(0, 0.03, logs.shape)
    values = np.where(random.random(logs.shape) < gaps, np.nan, np.exp(logs).round(3))
    return pl.DataFrame(values, [f"m{at}" for at in range(width)], nan_to_null=True).with_columns(
        Specimen=pl.Series([f"S{seed}-{number}" for number in specimen]),
        Date=np.datetime64("2020-01-01") + day.astype("timedelta64[D]"),
        source=pl.Series([f"C{code}" for code in source]),
    )


def write_files(folder, scale):
    readings(200 * scale, 1).write_csv(folder / "whole.csv")
    readings(200 * scale, 1, gaps=0.03).write_csv(folder / "gaps.csv")
    readings(50 * scale, 2, gaps=0.03).drop("source").write_csv(folder / "new.csv")
    readings(200 * scale, 1, 6).drop("source").write_csv(folder / "items.csv")
    readings(10 * scale, 2, 6).drop("source").write_csv(folder / "case.csv")
    table = spectra(35 * scale, 3, 800)
    axis = np.array(table.columns[:-2], float)
    for number, (*values, label, sample) in enumerate(table.iter_rows()):
        (folder / "spectra" / label).mkdir(parents=True, exist_ok=True)
        path = folder / "spectra" / label / f"{sample}_{number % 3 + 1}.csv"
        pl.DataFrame({"x": axis, "y": values}).write_csv(path)


JOBS = {
    "classify": "classify whole.csv --label source --unknown new.csv",
    "classify, gaps, report": "classify gaps.csv --label source --unknown new.csv --report r.html",
    "classify, folder": "classify spectra --label folder",
    "group": "group gaps.csv --ignore source",
    "unmix": "unmix gaps.csv --label source --unknown new.csv",
    "compare": "compare items.csv --label Specimen --unknown case.csv",
    "plan": "plan gaps.csv --label source",
}


def measured(command, folder):
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    arguments = [sys.executable, "-m", "covaria", *command.split()]
    _, status, usage = os.wait4(subprocess.Popen(arguments, cwd=folder, stdout=quiet).pid, 0)
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return "failed" if status else f"{seconds:.1f} s ({cpu:.1f} of CPU), {usage.ru_maxrss >> 10} MB"


if __name__ == "__main__":
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), scale)
            for name, command in JOBS.items():
                if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
                    print(f"{name:<24}x{scale:<4}{measured(command, folder)}", flush=True)
