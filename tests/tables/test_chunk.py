"""Damaged files end in a table or in a clear error, never in another exception."""

import contextlib
import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from covaria.core.errors import InputError
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.table import ReadOptions, read_table

VALUES = np.random.default_rng(0).uniform(1, 9, (12, 3)).round(2)
FRAME = pl.DataFrame(VALUES, schema=["x", "y", "z"]).with_columns(kind=pl.Series(list("ab" * 6)))
SCRAPS = [*b'",;\t\n\r#<-. \0\xff']
CELLS = [
    "",
    "kind",
    "x",
    "1",
    "2.5",
    "1,234",
    "1,5",
    "NA",
    "<5",
    "n.d.",
    "#",
    '"',
    "Total",
    "^a$",
    "*",
    "ID",
    "-1e308",
    "0",
]


def saved(form):
    file = io.BytesIO()
    if form == "npy":
        np.save(file, VALUES)
    elif form == "excel":
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            # By default the file holds the time, and the edits would hit other bytes in each run.
            book.set_properties({"created": datetime.datetime(2020, 1, 2)})
            FRAME.write_excel(book)
    else:
        getattr(FRAME, f"write_{'csv' if form == 'gzip' else form}")(file)
    return gzip.compress(file.getvalue(), mtime=0) if form == "gzip" else file.getvalue()


def read_in_every_way(path, **options):
    with contextlib.suppress(InputError):
        read_table(path, **options)
    for selection in (Selection("kind"), Selection()):
        with contextlib.suppress(InputError):
            data = open_dataset(path, selection, ReadOptions(**options), unknown=path)
            assert np.isfinite(next(data.reference()).values).any(axis=1).all()
            list(data.unknowns())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "table"


@pytest.mark.parametrize("form", ["csv", "gzip", "excel", "parquet", "npy"])
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 0.999), st.sampled_from(SCRAPS) | st.integers(0, 255)), max_size=6
    ),
    kept=st.just(1.0) | st.floats(0, 1),
)
def test_changed_and_cut_bytes_give_only_clear_errors(path, form, edits, kept):
    content = bytearray(saved(form))
    for place, byte in edits:
        content[int(place * len(content))] = byte
    path.write_bytes(content[: int(kept * len(content))])
    read_in_every_way(path)


@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=8),
    delimiter=st.sampled_from(",; \t"),
    transpose=st.booleans(),
    header=st.none() | st.integers(0, 3),
)
def test_any_jumble_of_cells_gives_only_clear_errors(path, rows, delimiter, transpose, header):
    path.write_text("\n".join(map(delimiter.join, rows)))
    read_in_every_way(path, transpose=transpose, header=header)


@pytest.mark.parametrize("form", ["gzip", "excel", "parquet", "npy"])
def test_a_cut_file_is_never_read_in_part(path, form):
    path.write_bytes(saved(form)[:-20])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)
