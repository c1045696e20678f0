"""What a report adds to a study, in a new process, beside release 0.3.0."""

import tempfile
from pathlib import Path

import covaria
from benchmarks.harness import Case, Row, Timed
from benchmarks.releases import PROJECT, releases
from benchmarks.rows_commands import run

DATA = PROJECT.parent / "shared" / "data"
# The references, their label, and any unknowns.
STUDIES = {
    "pottery": ("INAA_test.csv", "CORE"),
    "toolstone": ("sources.csv", "Locality", "unknowns.csv"),
    "lead": ("ores.csv", "Region", "held-out.csv"),
}
# The time includes importing Matplotlib. Validation is cut short, since it is not timed.
# Garbage is collected as rarely as the command of either release does it.
SCRIPT = """
import gc, importlib, sys, time
gc.set_threshold(200_000)
package, page, table, label, *unknown = sys.argv[1:]
classify = importlib.import_module(package).classify
result = classify(table, label=label, unknown=(unknown or [None])[0], cv=2)
repr(result)
start = time.perf_counter()
result.report(page)
print(time.perf_counter() - start)
"""


def reporting(package, name):
    table, label, *unknown = STUDIES[name]
    arguments = DATA / name / table, label, *(DATA / name / each for each in unknown)

    def timed():
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            seconds = float(run("-c", SCRIPT, package.__name__, page, *arguments))
            return Timed(seconds, page.read_text("utf-8").count("<figure"))

    return timed


def reports():
    for name in STUDIES if DATA.is_dir() and "0.3.0" in releases() else ():
        peers = {"0.3.0": reporting(releases()["0.3.0"], name)}
        yield Case(name, reporting(covaria, name), peers, lambda ours, theirs: ours >= theirs / 2)


ROWS = [Row("What --report adds", 2, 4, reports)]
