"""`python -m benchmarks.jobs [WORD...]`: each whole job at the usual size, and at ten times that.

The tables have repeat readings, dates of runs and gaps, and the folders a file for each spectrum.
Each job runs as a command, as a function and in the app's server.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import covaria
from benchmarks.rows_commands import command_megabytes
from benchmarks.rows_studies import spectra
from covaria.app import views
from covaria.app.work import Work
from covaria.app.workbench import Workbench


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
    (folder / "mixed").mkdir()
    for number, pair in enumerate(table[: 60 * scale : 3, :-2].iter_slices(2)):
        mixture = pl.DataFrame({"x": axis, "y": pair.mean().row(0)})
        mixture.write_csv(folder / "mixed" / f"M{number}.csv")


REFERENCES, SPECTRA = {"table": "gaps.csv", "label": "source"}, {"table": "spectra"}
JOBS = {
    "classify": {**REFERENCES, "table": "whole.csv", "unknown": "new.csv"},
    "classify, gaps": {**REFERENCES, "unknown": "new.csv"},
    "classify, folder": {**SPECTRA, "label": "folder"},
    "group, gaps": {"table": "gaps.csv", "ignore": "source"},
    "group, folder": SPECTRA,
    "unmix, gaps": {**REFERENCES, "unknown": "new.csv"},
    "unmix, folder": {**SPECTRA, "label": "folder", "unknown": "mixed"},
    "compare": {"table": "items.csv", "label": "Specimen", "unknown": "case.csv"},
    "plan, gaps": REFERENCES,
    "plan, folder": {**SPECTRA, "label": "folder"},
}


def command(job, table, **settings):
    return command_megabytes(job, table, *(f"--{name}={value}" for name, value in settings.items()))


def function(job, **settings):
    return repr(getattr(covaria, job)(**settings))


def app(job, **settings):
    """The server's work, from a change of the study to the answer's text."""
    bench = Workbench(Path.cwd())
    bench.work = Work(covaria.Study.of(job, **settings))
    bench.work.finished()
    return views.panels(bench), views.answer(bench.work, pictures=0)


def measured(face, name):
    start = time.perf_counter()
    answer = face(name.partition(",")[0], **JOBS[name])
    seconds = f"{time.perf_counter() - start:9.1f} s"
    return f"{seconds} {answer:5.0f} MB" if face is command else seconds


if __name__ == "__main__":
    print(f"{'':<24}{'command':>20}{'function':>11}{'app':>11}")
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_files(Path(folder), scale)
            for name in JOBS:
                if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
                    cells = (measured(face, name) for face in (command, function, app))
                    print(f"{name:<20}x{scale:<3}" + "".join(cells), flush=True)
