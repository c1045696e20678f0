"""Manual edits, applied as a table is read: leaving rows out, and relabelling them.

A row is identified by its file or sheet and its line, so the files are never changed. A left-out
row is only marked, so that the others keep their numbers.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option, in_words
from covaria.tables.chunk import Chunk, TablePart, reading
from covaria.tables.layout.parts import Changed, OpenTable, conform
from covaria.tables.ledger import FOUND, RELABELLED, Ledger
from covaria.tables.options import Edit, ReadOptions

_EDIT = re.compile(r"(?:(.+?):)?(\d{1,15}(?:-\d{1,15})?(?:,\d{1,15}(?:-\d{1,15})?)*)(?:=(.*))?")

LineLabels = dict[str, dict[int, str]]  # For each file or sheet, a label for some of its lines.


def edited(
    tables: Sequence[OpenTable], options: ReadOptions, label: str | None = None
) -> list[OpenTable]:
    """The references, and any table of unknowns, with the edits of `options` applied."""
    if options.relabel and label is None:
        raise InputError(f"{Option('relabel')} goes with {Option('label')}.")
    _check_codes(tables[0], options.codes)
    parts = [part for table in tables for part in table.parts]
    if dropped := _named_rows(options.leave_out, parts, "leave_out"):
        tables = [table.changed(partial(_omitted, dropped)) for table in tables]
    first, *others = tables
    if label is None or not (labels := _named_rows(options.relabel, parts, "relabel")):
        return [first, *others]
    # An unknown that is given a label moves to the references.
    moved, borrowed = {}, []
    for part in (part for table in others for part in table.parts):
        named = {line: name for line, name in labels.get(part.where, {}).items() if name}
        if named and all(part.where != own.where for own in first.parts):
            moved[part.where], change = named, partial(_borrowed, named, part, first)
            borrowed.append(Changed.of(part, first.header, change, [label]))
    first = replace(first, parts=(*first.parts, *borrowed))
    first = first.changed(partial(_relabelled, labels, label), needs=[label])
    return [first, *(table.changed(partial(_omitted, moved)) for table in others)]


def _check_codes(table: OpenTable, codes: Sequence[str]) -> None:
    """Check that `Rb=0` names a column, and that `Rb,Sr=0` is not read as the code `Rb`."""
    columns = table.require(filter(None, (code.rpartition("=")[0] for code in codes)))
    if columns and (bare := [code for code in codes if code in table.names]):
        example = Option("missing", f"{bare[0]}=0,{columns[0]}=0")
        raise InputError(f"Give each column a code of its own, as in {example}.")


def read_edits(edits: str | Sequence[str | Edit], option: str, label: str = "") -> Iterator[Edit]:
    """Parse edits such as `ref.csv:3,7-9=North`. `@FILE` reads them from a file."""
    for edit in [edits] if isinstance(edits, str) else edits:
        if isinstance(edit, Edit):
            yield edit
            continue
        with reading((text := str(edit))[1:], "a list of edits"):
            text = Path(text[1:]).read_text("utf-8-sig") if text.startswith("@") else text
        for line in filter(None, map(str.strip, text.splitlines())):
            found = _EDIT.fullmatch(line)
            if not found or (found[3] is None) != (option == "leave_out"):
                example = "ref.csv:3,7-9" + ("=North" if option == "relabel" else "")
                raise InputError(f"{Option(option)} names lines as in {example}, not {line!r}.")
            place, group = (found[1] or "").replace(os.sep, "/"), (found[3] or "").strip()
            for first, _, last in (span.partition("-") for span in found[2].split(",")):
                yield Edit(place, int(first), "", label, group, int(last or 0))


def _named_rows(
    edits: str | Sequence[str | Edit], parts: Sequence[TablePart], option: str
) -> LineLabels:
    @cache
    def sample_lines(place: str) -> tuple[str, set[int]]:
        ending = rf"(?:^|/){re.escape(place or parts[0].where.replace(os.sep, '/'))}$"
        meant = {p.where: p for p in parts if re.search(ending, p.where.replace(os.sep, "/"))}
        if len(meant) != 1:
            places = in_words(dict.fromkeys(part.where for part in parts), 4)
            raise InputError(f"{Option(option)} {place!r} must name exactly one of {places}.")
        [(where, part)] = meant.items()
        return where, {line for chunk in part.chunks(()) for line in chunk.lines.tolist()}

    rows: LineLabels = {}
    for edit in read_edits(edits, option):
        (where, lines), last = sample_lines(edit.place), edit.last or edit.line
        if not {edit.line, last} <= lines or edit.line > last:
            raise InputError(
                f"{where} has no sample at {edit.lines}, which {Option(option)} names."
            )
        chosen = lines.intersection(range(edit.line, last + 1))
        rows.setdefault(where, {}).update(dict.fromkeys(chosen, edit.group))
    return rows


def _omitted(rows: LineLabels, chunk: Chunk) -> Chunk:
    named = np.isin(chunk.lines, list(rows.get(chunk.where, ())))
    return replace(chunk, omitted=named | chunk.omitted)


def _borrowed(lines: Mapping[int, str], part: TablePart, table: OpenTable, chunk: Chunk) -> Chunk:
    chunk = chunk.filter(np.isin(chunk.lines, list(lines)) & chunk.is_kept)
    chunk = conform(chunk, part.header, table.header, part.where)
    found = Ledger.of(chunk.where, chunk.noun, FOUND, chunk.frame.height)
    return replace(chunk, ledger=found, omitted=False)


def _relabelled(labels: LineLabels, column: str, chunk: Chunk) -> Chunk:
    given = labels.get(chunk.where, {})
    rows = np.flatnonzero(np.isin(chunk.lines, list(given)))
    lines = chunk.lines[rows].tolist()
    cells = chunk.text(column).scatter(rows, pl.Series([given[n] for n in lines], dtype=pl.String))
    told = Ledger.listing(chunk.where, chunk.noun, RELABELLED, lines)
    return chunk.with_columns([cells]).noting(told)
