"""The public reader: any table as a clean data frame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covaria.tables import hints, names
from covaria.tables.batches import ColumnPlan, start_of
from covaria.tables.cells import GAP
from covaria.tables.chunk import Chunk
from covaria.tables.columns.features import Preparation, stray_word
from covaria.tables.columns.labels import merge_spellings
from covaria.tables.columns.roles import COUNTER, DATE, IDENTIFIER
from covaria.tables.edits import edited
from covaria.tables.formats import files
from covaria.tables.formats.files import TableLike
from covaria.tables.formats.frame import frame_of
from covaria.tables.formats.workbook import Workbook
from covaria.tables.labelling import find_label, label_names
from covaria.tables.layout.parts import OpenTable
from covaria.tables.opening import open_table
from covaria.tables.options import ReadOptions

__all__ = ["ReadOptions", "as_written", "open_table", "read_table", "read_whole", "sheet_names"]


def read_table(
    path: TableLike,
    *,
    label: str | None = None,
    text: Sequence[str] = (),
    **options: Any,
) -> pl.DataFrame:
    """Read a table as a lab saved it, by the rules of the command line.

    Parameters
    ----------
    path : path, or pandas or Polars frame
        A file, a folder, a glob or "-" for standard input. Spectra, one to a file, become rows.
    label : str, optional
        A column of classes; or "sheet", "file" or "folder". It comes back as text, with one
        spelling for each class and null for an unknown.
    text : list of str, optional
        Columns to keep as they are written.
    **options
        These settle an ambiguous file. Whatever is not given is found from the file.

        - `sheet`: a workbook's sheet, by name or number from 1; "A,B"; or "all".
        - `transpose`: True if the samples are in columns.
        - `header`: the line with the names, or 0 for none.
        - `decimal`, `delimiter`, `encoding`: such as ",", "tab" and "cp1250".
        - `missing`: codes for "not measured", such as -999, or "Rb=0" for one column.
        - `na_label`: "class" or "missing", for a label that reads NA.
        - `ragged`: True if short lines lack only their last cells.
        - `signal`: the column to use, where each spectrum's file has several.
        - `leave_out`, `relabel`: edits such as "a.csv:3,7-9" and "a.csv:4=North".

    Returns
    -------
    polars.DataFrame
        Every column, and a row for each sample. Numbers are Float64, with null for "not
        measured". A value below detection is half of the column's highest limit or, where none is
        stated, half of its smallest positive value.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways. It names the option that helps.

    Examples
    --------
    >>> import polars as pl
    >>> import covaria
    >>> typed = pl.DataFrame({"Site": ["Baca", "baca", "?"], "Rb": ["12,5", "<5", "NA"]})
    >>> covaria.read_table(typed, label="Site").rows()
    [('Baca', 12.5), ('Baca', 2.5), (None, None)]
    """
    reading = ReadOptions(**options)
    table = open_table(path, reading, [*label_names(label), *text])
    whole = read_whole(table, reading, label=label, text=text)
    return whole.frame.filter(np.concatenate([chunk.is_kept for chunk in whole.chunks]))


def as_written(table: TableLike, options: ReadOptions, wanted: Sequence[str] = ()) -> list[Chunk]:
    """The table's chunks with all cells as text, including rows left out by hand."""
    opened = open_table(table, options, wanted)
    return list(opened.chunks(opened.names))


def sheet_names(path: Path) -> list[str]:
    """The visible sheets, if the file is a workbook."""
    if not path.is_file() or files.format_of(path, str(path)) != files.WORKBOOK:
        return []
    return Workbook(path, str(path)).visible


class Whole(NamedTuple):
    frame: pl.DataFrame
    roles: dict[str, str]  # The role of each counter, identifier, date or uncertainty.
    chunks: list[Chunk]
    kinds: dict[str, list[int]]  # Each numeric column's count of cells of each kind.


def read_whole(
    table: OpenTable,
    options: ReadOptions,
    *,
    label: str | None = None,
    text: Sequence[str] = (),
    only: Sequence[str] = (),
) -> Whole:
    """Read a table into memory. If `only` names columns, no others are parsed as numbers."""
    if label is not None:
        table, label = find_label(table, label)
    [table], only = edited([table], options, label), table.require(only)
    kept = {*table.require(text), *table.header.set_aside, label} - {*only}
    columns = [name for name in dict.fromkeys(only) or table.names if name not in kept]
    spelled = frozenset(table.names) - {*columns} | {*filter(hints.names_tag, columns)}
    plan = ColumnPlan(columns, spelled, label, options.na_label, codes=options.codes)
    parsed = list(map(plan.parse, table.chunks(spelled)))
    facts, all_roles = start_of(plan, parsed, table.where)
    roles = {n: r.what for n, r in all_roles.items() if r.what in (COUNTER, DATE, IDENTIFIER)}
    roles |= dict.fromkeys(hints.uncertainties(columns), "an uncertainty")

    numeric, blank = [], set()
    for at, name in enumerate(columns):
        if names.is_unnamed(name) and facts.all_kinds[GAP, at] == facts.rows:
            blank.add(name)
        elif name in roles and hints.hint(name) == "sample" and not only:
            continue  # A sample called 007 keeps its name.
        elif at not in facts.first_word:
            numeric.append(at)
        elif only or (facts.is_numeric[at] and name not in roles):
            raise stray_word(facts.first_word[at])
    preparation = Preparation.of(columns, numeric, facts)
    parts = [preparation.apply(part.numbers.take(numeric)) for part in parsed]
    values = np.concatenate(parts) if parts[1:] else parts[0]
    frame = frame_of(values, preparation.features)
    frame = frame.fill_nan(None) if facts.all_kinds[GAP:, numeric].any() else frame
    chunks = [part.chunk for part in parsed]
    for name in {*table.names} - {*frame.columns, *blank, label}:
        frame.insert_column(0, pl.concat([chunk.text(name) for chunk in chunks]))
    if label is not None:
        respell = merge_spellings(facts.labels)
        labels = pl.concat(part.labels.series(respell) for part in parsed if part.labels)
        frame.insert_column(0, labels.alias(label))
    frame = frame[[name for name in table.names if name not in blank]]
    return Whole(frame, roles, chunks, dict(zip(columns, facts.all_kinds.T.tolist(), strict=True)))
