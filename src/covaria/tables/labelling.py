"""Finding the labels: in one column or several, in sheet or file names, or in another table."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.tables import hints, names
from covaria.tables.chunk import Chunk, account
from covaria.tables.columns.labels import NO_LABEL
from covaria.tables.formats.files import TableLike
from covaria.tables.layout.grid import NOT_READ
from covaria.tables.layout.parts import FILE, FOLDER, SHEET, OpenTable
from covaria.tables.ledger import USED, Ledger
from covaria.tables.opening import open_table
from covaria.tables.options import ReadOptions

Labelled = tuple[OpenTable, str]  # A table, and the name of its label column.


def label_names(label: str | None) -> list[str]:
    """The column names in a label, which may list several between commas."""
    return [] if label is None else [part.strip() for part in label.split(",")]


def find_label(table: OpenTable, label: str) -> Labelled:
    if found := names.match([label], table.names):
        return table, found[label]
    hint = ""
    if NOT_READ in table.unread.values():
        hint = f"If each sheet holds one class, give {Option('label', SHEET)}."
    elif len(table.paths) > 1:
        place = FOLDER if len({path.parent for path in table.paths}) > 1 else FILE
        hint = f"If each {place} holds one class, give {Option('label', place)}."
    columns = table.require(label_names(label), hint)
    name = ",".join(columns)
    return table.with_column(name, partial(_joined, columns), columns), name


def _joined(columns: list[str], chunk: Chunk) -> pl.Series:
    """Join the parts of a label. The label is null if its first part says "unknown"."""
    parts = pl.DataFrame([chunk.text(name) for name in columns])
    is_unknown = parts.to_series(0).fill_null("").str.contains(f"^(?:{NO_LABEL})$")
    joined = pl.concat_str(pl.all(), separator=" / ", ignore_nulls=True)
    return parts.select(pl.when(~is_unknown).then(joined)).to_series()


def join_labels(
    table: OpenTable, label: str, labels: TableLike, id: str | None, options: ReadOptions
) -> Labelled:
    """Take the labels from another table: by a column that both have, or else row by row."""
    reading = ReadOptions(encoding=options.encoding)
    other = open_table(labels, reading, label_names(label))
    is_list, name = len(other.names) == 1, label
    if is_list and not names.match([label], other.names):
        other = open_table(labels, replace(reading, header=0))
        column = other.names[0]
    else:
        other, name = find_label(other, label)
        column = name
    if names.match([name], table.names):
        raise InputError(f"Both {table.where} and {other.where} have {name!r}. Rename one.")
    key, given = () if is_list else _key(table, other, id), list(other.chunks(other.names))
    classes = pl.concat(chunk.text(column) for chunk in given)
    places = pl.concat(
        pl.DataFrame({"line": c.lines, "where": c.where, "key": c.text(key[0]) if key else None})
        for c in table.chunks(key[:1])
    )
    used = np.ones(len(classes), bool)
    if key:
        theirs = pl.concat(chunk.text(key[1]) for chunk in given)
        pairs = pl.DataFrame({"key": theirs, "class": classes}).drop_nulls("key").unique()
        if len(twice := pairs["key"].filter(pairs["key"].is_duplicated()).unique().sort()):
            raise InputError(f"{other.where} gives more than one label to {listing(twice)}.")
        used = theirs.is_in(places["key"].implode()).fill_null(False).to_numpy()
        classes = places["key"].replace_strict(pairs["key"], pairs["class"], default=None)
    elif len(classes) != len(places):
        raise InputError(
            f"{other.where} has {len(classes):,} labels, but {table.where} has {len(places):,} "
            "rows. Give both a column of the same name that identifies the rows."
        )
    said = f"The labels are those of {other.where}, by {key[0] if key else 'order'}."
    ledger = account(given, {USED: used, "a label for no row": ~used}) + Ledger(remarks=(said,))
    table = table.with_column(name, partial(_by_line, places.with_columns(label=classes)))
    return replace(table, ledger=ledger, inputs=table.inputs + other.inputs), name


def _key(table: OpenTable, other: OpenTable, id: str | None) -> tuple[str, ...]:
    """The column that identifies the rows, as each table names it."""
    if id is not None:
        return (*table.require([id]), *other.require([id]))
    if not (shared := names.match(table.names, other.names)):
        raise InputError(
            f"{other.where} shares no column with {table.where}, so its labels cannot be matched "
            "to rows. Give the column that identifies the rows the same name in both."
        )
    return min(shared.items(), key=lambda pair: hints.hint(pair[0]) != "sample")


def _by_line(places: pl.DataFrame, chunk: Chunk) -> pl.Series:
    rows = places.filter(where=chunk.where)
    return rows["label"].gather(np.searchsorted(rows["line"].to_numpy(), chunk.lines))
