"""The files of statistics programs, which declare their columns: SPSS, Stata and Weka's ARFF."""

import csv
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from covaria.core.errors import InputError, import_extra
from covaria.tables import limits
from covaria.tables.columns.cells import as_text
from covaria.tables.columns.header import Header
from covaria.tables.columns.names import column_names
from covaria.tables.formats.binary import simplified
from covaria.tables.formats.grid import Held, hold_typed, typed_header
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.layout.chunk import Chunk, reading
from covaria.tables.layout.head import no_rows
from covaria.tables.ledger import EMPTY, NAMES, Ledger
from covaria.tables.options import ReadOptions

_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""")
_MOST_ARFF_BYTES = 256 * limits.MEGABYTE


def open_labelled(
    path: Path, where: str, form: str, options: ReadOptions, wanted: Collection[str]
) -> Held:
    """SPSS or Stata. A column whose codes all have labels becomes those, and missing codes gaps."""
    library = import_extra("pyreadstat", "stats")
    read = library.read_sav if form == "SPSS" else library.read_dta
    with reading(where, form):
        about = read(path, metadataonly=True, output_format="polars")[1]
        limits.check_held((about.number_rows or 0) * about.number_columns, where)
        frame, about = read(path, output_format="polars")
    for name, labels in about.variable_value_labels.items():
        if labels.keys() >= set(frame[name].drop_nulls()):
            frame = frame.with_columns(
                pl.Series(name, [labels.get(v) for v in frame[name]], pl.String)
            )
    frame = simplified(frame)
    frame.columns = list(column_names(frame.columns))
    return hold_typed(frame, typed_header(frame), where, options, wanted)


def open_arff(stream: TextStream) -> Held:
    where = stream.where
    lines = stream.whole(_MOST_ARFF_BYTES).removesuffix("\n").split("\n")
    start = next((i + 1 for i, line in enumerate(lines) if line.strip().lower() == "@data"), 0)
    declared = [found for line in lines[:start] if (found := _ATTRIBUTE.fullmatch(line.strip()))]
    if not declared:
        raise no_rows(where, named=False)
    numeric = [i for i, d in enumerate(declared) if re.match("(?i)numeric|real|integer", d[2])]
    header = Header.of([found[1].strip("'\"") for found in declared], numeric)
    limits.check_held(len(lines) * len(declared), where)
    rows = [
        _arff_row(line, len(declared), f"{where}, line {start + i}")
        for i, line in enumerate(lines[start:], 1)
    ]
    frame = pl.DataFrame(rows, dict.fromkeys(header.names, pl.String), orient="row")
    chunk = Chunk.found(frame, where, "line", start + 1)
    above = Chunk.found(pl.DataFrame({"line": range(start)}), where, "line")
    chunk = chunk.noting(above.ledger + Ledger.listing(where, "line", NAMES, range(1, start + 1)))
    is_blank = as_text(frame.to_series(0)).is_null().to_numpy()
    chunk = chunk.leave_out(is_blank, f"{EMPTY}, or a comment", holds_numbers=False)
    chunk = replace(chunk.noting(stream.ledger), decimals=dict.fromkeys(header.names, "."))
    categories = [name for name in header.names if name not in header.numeric]
    return Held(header.setting_aside(categories, "declared as no number"), (chunk,))


def _arff_row(line: str, width: int, place: str) -> list[str | None]:
    line = line.strip()
    if not line or line.startswith("%"):
        return [None] * width
    if line.startswith("{"):
        raise InputError(f"{place} is sparse ARFF, which is not read. Save the table as CSV.")
    quote = min("'\"", key=lambda mark: (line + mark).find(mark))
    cells = next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
    if len(cells) != width:
        raise InputError(f"{place} has {len(cells)} values, but {width} attributes are declared.")
    return [cell or "?" for cell in cells]
