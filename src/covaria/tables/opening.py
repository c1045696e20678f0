"""The first two stages, for each file of a table: open it, and find its body.

Spectra, one to a file, are stacked as the rows of one table, on one axis.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from statistics import mode
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats
from covaria.core.wording import Option, count_of, natural_order
from covaria.tables import hints, limits, names
from covaria.tables.cells import CODED
from covaria.tables.chunk import Chunk, HeldPart, NoRowsError, TablePart
from covaria.tables.formats import files
from covaria.tables.formats.arff import open_arff
from covaria.tables.formats.binary import Binary, open_binary
from covaria.tables.formats.delimited import Delimited, open_delimited
from covaria.tables.formats.files import TableLike
from covaria.tables.formats.frame import frame_of, open_frame, open_labelled
from covaria.tables.formats.spectra import (
    LEAST_POINTS,
    Spectrum,
    check_no_data,
    read_spectra,
    spectrum_of,
)
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.formats.workbook import Workbook
from covaria.tables.header import Header
from covaria.tables.layout.grid import Expected, TextTable, find_body, find_sheets
from covaria.tables.layout.line import runs_as_axis
from covaria.tables.layout.parts import FILE, FOLDER, SHEET, OpenTable, place_of, under_one_header
from covaria.tables.options import Input, ReadOptions, inputs_of

__all__ = ["Expected", "open_table", "place_of_all", "readable"]

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
LEAST_OVERLAP = 0.8
_SAME_POINT = 1e-3  # As a share of the step. Rounding errors are smaller.


Texts = Sequence[str]
Found = Sequence[tuple[Path, str, Spectrum]]


def stacked(found: Found, where: str, points: Texts, expected: Expected) -> HeldPart:
    """A table with a row for each spectrum, and a column for each point of a common axis.

    For unknowns, `points` are the references'. Otherwise the axis is that of the median
    file, cut to the range that all files cover.
    """
    spectra, is_unknown = [spectrum for _, _, spectrum in found], bool(points)
    if points:
        axis = np.array(points, float)
    else:
        by_axis = sorted(spectra, key=lambda each: (each.axis[0], each.axis[-1], len(each.axis)))
        axis = by_axis[len(by_axis) // 2].axis
    limits.check_columns(len(axis), where)
    limits.check(len(axis) * len(found), limits.WIDE_CELLS, "values", where, "Read fewer at once.")
    units = _common_units(found, expected.axis_units)
    step = float(np.median(abs(np.diff(axis))))
    values, moved = np.empty((len(found), len(axis)), order="F"), 0
    for row, (path, _, spectrum) in enumerate(found):
        own = spectrum.axis
        if len(own) == len(axis) and abs(own - axis).max() <= _SAME_POINT * step:
            values[row] = spectrum.values
        else:
            values[row], moved = _interpolated(spectrum, axis, path), moved + 1
    said = f"{where}: read {count_of(len(found), 'spectrum', 'spectra')}, each as a row."
    if moved:
        said += f" Interpolated {moved:,} of them linearly to the references' axis."
    if not points:
        low, high = max(each.axis[0] for each in spectra), min(each.axis[-1] for each in spectra)
        if not (is_shared := (axis >= low - step / 2) & (axis <= high + step / 2)).all():
            axis, values = axis[is_shared], values[:, is_shared]
            said += f" Only {axis[0]:g} to {axis[-1]:g} is used, which every file covers."
        points = [f"{point:.15g}" for point in axis.round(4 - int(np.floor(np.log10(step))))]
    frame = frame_of(values, names.column_names(points))
    for kind in {FILE, FOLDER}.intersection(expected.wanted):
        frame.insert_column(0, pl.Series(kind, [place_of(path, kind) for path, _, _ in found]))
    if moved and not is_unknown:  # Different axes suggest different instruments.
        axes = [f"{len(each.axis)} from {each.axis[0]:g} to {each.axis[-1]:g}" for each in spectra]
        frame.insert_column(0, pl.Series("spectrum axis", axes))
    frame.insert_column(0, pl.Series("id", [id for _, id, _ in found]))
    header = replace(Header(tuple(frame.columns), frozenset(points)), axis_units=units)
    return HeldPart.of(header, Chunk.found(frame, where, "spectrum").remarking(said))


def _common_units(found: Found, given: Texts) -> tuple[str, ...]:
    """The references' units, or else the commonest. A file that states none matches any."""
    units = []
    for stated, wanted in zip_longest(zip(*(each.units for *_, each in found), strict=True), given):
        units.append(usual := wanted or mode([*filter(None, stated)] or [""]))
        for (path, *_), own in zip(found, stated, strict=True):
            if own not in ("", usual):
                raise InputError(f"{path} is in {own}, but others in {usual}. Convert it.")
    return tuple(units)


def _interpolated(spectrum: Spectrum, axis: Floats, path: Path) -> Floats:
    """Interpolate linearly. A point outside the range, or in a gap of the axis, is NaN."""
    own, spacing = spectrum.axis, abs(np.gradient(axis))
    after = np.searchsorted(own, axis).clip(1, len(own) - 1)
    distance = np.minimum(abs(own[after] - axis), abs(own[after - 1] - axis))
    is_inside = (axis >= own[0]) & (axis <= own[-1])
    is_covered = distance <= np.where(is_inside, 2.01, 1.01) * spacing
    if is_covered.mean() < LEAST_OVERLAP:
        raise InputError(
            f"{path} has {len(own):,} points from {own[0]:g} to {own[-1]:g}, too unlike the other "
            f"spectra's {len(axis):,} from {axis.min():g} to {axis.max():g}. Export it on their "
            "axis, or move it away."
        )
    return np.where(is_covered, np.interp(axis, own, spectrum.values), np.nan)


def open_table(
    table: TableLike, options: ReadOptions, wanted: Texts = (), expected: Expected | None = None
) -> OpenTable:
    """Open the files of a table. The `wanted` column names help to find its header and sheet."""
    expected, inputs = replace(expected or Expected(), wanted=wanted), inputs_of(table)
    if not files.is_path(inputs[0].source):
        options = inputs[0].options(options)
        body = find_body(open_frame(inputs[0].source, options.transpose), options, wanted)
        return OpenTable(body.where, (), (body,), {}, inputs=inputs)
    if not inputs[0].is_file:
        return _tables([(inputs[0], [Path("-")])], "-", options, expected)
    # Like the files of a folder, several are read in the order of their names.
    inputs = tuple(replace(each, source=files.expanded(each.source)) for each in inputs)
    inputs = tuple(inputs[at] for at in natural_order(each.name for each in inputs))
    roots, where = dict.fromkeys(Path(each.source) for each in inputs), place_of_all(inputs)
    found = {root: files.find_files(root) for root in roots}
    named = {root: readable(root, found[root]) for root in roots}
    paths = [path for root in roots for path in named[root]]
    opened = None
    if paths[0].is_file():
        opened = _spectra(paths, where, inputs[0].options(options), expected)
    if opened is None:
        # Plain text files are skipped in a folder that has tables.
        tables = {r: readable(r, named[r], files.TABLE_FILE, named[r]) for r in roots}
        sources = [(each, tables[Path(each.source)]) for each in inputs]
        opened = _tables(sources, where, options, expected)
    read = {*opened.paths}
    others = {str(p): "not a table's file type" for r in roots for p in found[r] if p not in read}
    return replace(opened, unread={**others, **opened.unread}, inputs=opened.inputs or inputs)


def place_of_all(inputs: Sequence[Input]) -> str:
    """The name, in messages and edits, of the table that these inputs form together."""
    names = [*dict.fromkeys(each.name for each in inputs)]
    return " + ".join(sorted(names)) if names[1:] else str(inputs[0].source)


def readable(
    root: Path,
    found: list[Path],
    pattern: re.Pattern[str] = files.READ_FILE,
    otherwise: Sequence[Path] = (),
) -> list[Path]:
    """The files of a folder whose extensions are those of tables or spectra."""
    paths = [path for path in found if pattern.fullmatch(path.name)] if root.is_dir() else found
    if not (paths := paths or [*otherwise]):
        raise InputError(
            f"There is no table at {root}: no file has a table's extension. Use a glob."
        )
    return paths


def _spectra(
    paths: list[Path], where: str, options: ReadOptions, expected: Expected
) -> OpenTable | None:
    """The files as one table, if most of them hold a spectrum.

    A two-column text file counts as a spectrum if there are several, or if the wanted columns are
    points of an axis.
    """
    points = [name for name in expected.wanted if names.is_number(name)]
    points = points if len(points) >= LEAST_POINTS else []
    may_be_text = options.signal or (options.header is None and (points or paths[1:]))
    probes, least = paths[:: max(1, len(paths) // 5)], 2 if points else LEAST_POINTS

    def read(paths: list[Path]) -> Iterator[list[Spectrum]]:
        for path, spectra in zip(paths, read_spectra(paths, least), strict=True):
            yield spectra or _signal_of(path, options)

    if may_be_text and expected.may_be_spectra:
        count = sum(map(bool, read(probes)))
    else:
        count = sum(files.format_of(path, str(path)) in files.SPECTRA for path in probes)
    if 2 * count <= len(probes):
        return None
    found, unread = [], {}
    for path, spectra in zip(paths, read(paths), strict=True):
        # OPUS numbers the readings of a sample by their extensions.
        name = path.name if path.suffix[1:].isdecimal() else place_of(path, FILE)
        ids = [f"{name} {at + 1}" for at in range(len(spectra))] if spectra[1:] else [name]
        found += [(path, id, spectrum) for id, spectrum in zip(ids, spectra, strict=False)]
        if not spectra:
            check_no_data(path)
            unread[str(path)] = "no spectrum"
    held = stacked(found, where, points, expected)
    return OpenTable(where, tuple(paths), (held,), unread)


def _signal_of(path: Path, options: ReadOptions) -> list[Spectrum]:
    """The spectrum in the chosen column, if the file is a table that starts with an axis."""
    if options.signal is None or files.format_of(path, str(path)) in files.SPECTRA:
        return []
    try:
        table = open_table(path, options, [options.signal], Expected(may_be_spectra=False))
    except NoRowsError:
        return []
    if not _has_axis(table.parts[0]):
        return []
    columns, parts = [table.names[0], *table.require([options.signal])], []
    for chunk in table.chunks():
        parts.append((numbers := chunk.numbers(columns, options.codes)).values)
        for row, at in np.argwhere(numbers.kinds > CODED)[:1]:
            raise InputError(f"{chunk.cite(row, columns[at])} is not a number. Correct it.")
    words = ",".join(f"{name} {table.header.units.get(name, '')}".strip() for name in columns)
    axis, values = np.concatenate(parts).T
    return [spectrum_of(axis, values, words, path)]


def _tables(
    sources: Sequence[tuple[Input, list[Path]]], name: str, shared: ReadOptions, expected: Expected
) -> OpenTable:
    parts: list[tuple[TablePart, dict[str, str | None]]] = []
    unread: dict[str, str] = {}
    wanted, every_sheet = expected.wanted, expected.every_sheet or SHEET in expected.wanted
    known = [name for name in wanted if name not in (SHEET, FILE, FOLDER)]
    paths, inputs = tuple(dict.fromkeys(path for _, own in sources for path in own)), []
    books: dict[Path, Workbook] = {}
    for given, own, path in ((*source, path) for source in sources for path in source[1]):
        root, options = Path(given.source), given.options(shared)
        where = str(path) if given.is_file else "standard input"
        try:
            stored = books.get(path) or open_file(files.seekable(path, where), where, options)
            if isinstance(stored, Workbook):
                books = {path: stored}
                rule = replace(expected, wanted=known, every_sheet=every_sheet)
                bodies, others = find_sheets(stored, options, rule)
            else:
                bodies, others = {"": find_body(stored, options, known)}, {}
        except NoRowsError:
            if path == paths[-1] and not parts:
                raise
            bodies, others = {}, {where: "no rows"}
        unread |= others
        if own == [root] and bodies:
            is_chosen = bool(others) or len(bodies) > 1
            inputs += [_as_read(given, options, stored, *b, is_chosen) for b in bodies.items()]
        elif path == own[0]:
            inputs.append(given)
        # Spark, Dask and Polars keep a partition's value in its folder's name, not in its files.
        folders = path.relative_to(root).parent.parts if root.is_dir() else ()
        pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
        partition = {name: None if value == _NO_PARTITION else value for name, value in pairs}
        for sheet, body in bodies.items():
            places = {FILE: place_of(path, FILE), FOLDER: place_of(path, FOLDER), SHEET: sheet}
            made = {name: text for name, text in places.items() if text and name in wanted}
            parts.append((body, made | partition))
        known = list(parts[0][0].header.names) if parts else known
    (first, _), is_unheaded = parts[0], sources[0][0].options(shared).header is None
    is_wide = len(names.match(wanted, first.header.names)) >= LEAST_POINTS
    may_be_spectra = expected.may_be_spectra and (parts[1:] or expected.axis_units) and not is_wide
    if may_be_spectra and is_unheaded and _has_axis(first):
        columns = first.header.names[1:]
        raise InputError(
            f"{name} seems to hold spectra, but not as two columns in each file. Name the column "
            f"to use, of {listing(columns)}, as in {Option('signal', next(iter(columns), None))}. "
            f"If each line is a sample, add {Option('header', first.header.line or 0)}."
        )
    read = {part.where for part, _ in parts}
    unread = {place: why for place, why in unread.items() if place not in read}
    where = parts[0][0].where if len(parts) == 1 else name
    return OpenTable(where, paths, tuple(under_one_header(parts)), unread, inputs=tuple(inputs))


def _as_read(
    given: Input, options: ReadOptions, stored: object, sheet: str, body: TablePart, is_chosen: bool
) -> Input:
    """The input for one file or sheet, with the detected options written into it."""
    found: dict[str, Any] = {"sheet": sheet if is_chosen else None, "header": body.header.line}
    if isinstance(stored, Delimited):
        # No option can express a run of tabs or spaces.
        mark = stored.delimiter if len(stored.delimiter) == 1 else ""
        delimiter = {"\t": "tab", " ": "space"}.get(mark, mark)
        found |= {"encoding": stored.stream.encoding, "delimiter": delimiter}
    if isinstance(body, TextTable) and {*body.decimals.values()} == {","}:
        found["decimal"] = ","
    if is_chosen and options.sheet is not None:
        given = replace(given, reading={**given.reading, "sheet": sheet})
    return given.found({k: v for k, v in found.items() if v and getattr(options, k) is None})


def _has_axis(part: TablePart) -> bool:
    """Whether the first column is a spectral axis, by its name or its even spacing."""
    name = part.header.names[0]
    values = next(part.chunks(())).numbers([name]).values[:, 0]
    return hints.hint(name) == "axis" or runs_as_axis(name, values.tolist())


def open_file(
    path: Path, where: str, options: ReadOptions
) -> Workbook | Delimited | Binary | HeldPart:
    """Stage 1. The content decides the format, and not the extension."""
    form = files.format_of(path, where)
    if form == files.WORKBOOK:
        return Workbook(path, where)
    if form in ("SPSS", "Stata"):
        return open_labelled(path, where, form, options.encoding)
    if form in ("Parquet", "npy"):
        return open_binary(path, where, form, options.decimal)
    if form in files.SPECTRA:
        raise InputError(f"{where} is a spectrum. Give it as a file, and with other spectra only.")
    stream = TextStream.open(path, where, options.encoding)
    return open_arff(stream) if form == "ARFF" else open_delimited(stream, options)
