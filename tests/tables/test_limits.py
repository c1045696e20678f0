"""Each limit is met in a process of its own, with a cap on its memory and its time."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from covaria.tables import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")

CAPPED = """
import operator, os, re, resource, sys
os.environ.update(POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1")
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from covaria.core.errors import InputError
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.table import ReadOptions
try:
    data = open_dataset(sys.argv[1], Selection("kind"), ReadOptions())
    print(data.summarise(len, operator.add), "rows")
except InputError as error:
    print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def capped(path):
    """What reading the file says, and the most megabytes that it took."""
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, path], capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    said, kilobytes = run.stdout.splitlines()
    return said, int(kilobytes) / 1024


def many_columns(path):
    path.write_text("1," * limits.COLUMNS + "1\n")


def endless_line(path):
    path.write_bytes(gzip.compress(b"1" * 2**22) * 1000)


def gzip_bomb(path):
    rows = gzip.compress((b"a," + b"1" * 200 + b"\n") * 20_000)
    path.write_bytes(gzip.compress(b"kind,x\n") + rows * 1000)


def many_classes(path):
    path.write_text("kind,x\n" + "".join(f"s{i},1.5\n" for i in range(limits.CLASSES + 1)))


def short_rows(path):
    names = ",".join(f"x{i}" for i in range(5000))
    path.write_text(f"kind,{names}\n" + f"a{',1' * 5000}\n" * 50 + "a,1\n" * 1_000_000)


def far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "kind")
        sheet.write("XFD1048576", 1)


def repeated_cell(path):
    cell = '<table:table-cell office:value-type="float" table:number-columns-repeated="90"/>'
    with zipfile.ZipFile(path, "w") as book:
        row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
        book.writestr("content.xml", row)


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", " " * 1000)
        book.filelist[0].file_size = limits.WORKBOOK_BYTES + 1


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (many_columns, "250,000 columns"),
        (endless_line, "bytes in a line"),
        (gzip_bomb, "bytes unpacked"),
        (many_classes, "100,000 different labels"),
        (short_rows, "has 2 cells"),
        (far_cell, "30,000,000 cells"),
        (repeated_cell, "30,000,000 cells"),
        (zip_bomb, "bytes unpacked"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, write, cause):
    write(tmp_path / "table")
    said, megabytes = capped(tmp_path / "table")
    assert cause in said
    assert megabytes < 500


def test_memory_does_not_grow_with_the_rows(tmp_path):
    values = np.random.default_rng(0).normal(size=(20_000, 20)).round(4)
    frame = pl.DataFrame(values).with_columns(kind=pl.lit("a"))
    rows, peaks = frame.write_csv(include_header=False).encode(), []
    for repeats in (30, 120):
        with (tmp_path / "table").open("wb") as file:
            file.writelines([frame[:0].write_csv().encode(), *[rows] * repeats])
        said, megabytes = capped(tmp_path / "table")
        assert said == f"{repeats * 20_000} rows"
        peaks.append(megabytes)
    (tmp_path / "table").unlink()
    assert peaks[1] < peaks[0] + 80
