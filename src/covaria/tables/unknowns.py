"""Rows to classify, read with the columns and the preparation of a fitted model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.tables import hints, names
from covaria.tables.batches import Batch, ColumnPlan, ahead
from covaria.tables.cells import GAP, KINDS, LOW, NUMBER, WORD
from covaria.tables.chunk import Chunk, account, no_rows
from covaria.tables.columns import roles
from covaria.tables.columns.facts import count_kinds
from covaria.tables.columns.features import Features, Preparation, stray_word
from covaria.tables.columns.labels import UNLABELLED, read_labels
from covaria.tables.edits import edited
from covaria.tables.formats.files import TableLike
from covaria.tables.formats.frame import open_frame
from covaria.tables.header import Header
from covaria.tables.labelling import find_label, label_names
from covaria.tables.layout.parts import OpenTable, convert
from covaria.tables.ledger import BY_HAND, UNKNOWN, Ledger
from covaria.tables.notes import EMPTY_COLUMN, Notes
from covaria.tables.opening import Expected, open_table
from covaria.tables.options import ReadOptions

NO_ID = "none"


def read_unknowns(
    table: TableLike, preparation: Preparation, options: ReadOptions, id: str | None = None
) -> "UnknownRows":
    """Every row of a table, with the model's features matched by name and unit, in any order."""
    wanted = [*preparation.features, *([id] if id and id != NO_ID else [])]
    expected = Expected(every_sheet=True, axis_units=preparation.axis_units)
    [opened] = edited([open_unknowns(table, options, wanted, preparation.label, expected)], options)
    preparation = replace(preparation, codes=preparation.codes + options.codes)
    return UnknownRows(opened, preparation, id)


def open_unknowns(
    table: TableLike,
    options: ReadOptions,
    wanted: Sequence[str],
    label: str | None,
    expected: Expected,
) -> OpenTable:
    """Open a table of unknowns, and join the parts of its label if it has them all."""
    parts = label_names(label)
    wanted = [name for name in wanted if not names.is_unnamed(name)]
    opened = open_table(table, options, [*wanted, *parts], expected)
    has_parts = len(parts) > 1 and len(names.match(parts, opened.names)) == len(parts)
    return find_label(opened, label)[0] if label and has_parts else opened


def held_by_unknowns(
    table: OpenTable | None, label: str | None, columns: Sequence[str]
) -> set[str]:
    """Those of the columns that hold a number in one of the first rows without a label."""
    if table is None or not columns:
        return set()
    chunk, found = next(table.chunks()), names.match(columns, table.names)
    kinds = chunk.numbers([*found.values()]).kinds
    for own in names.match([label or ""], table.names).values():
        kinds = kinds[read_labels(chunk, own, "missing").codes == UNLABELLED]
    return {name for name, cells in zip(found, kinds.T, strict=True) if NUMBER in cells}


class UnknownRows:
    """The unknowns' batches, read again on each iteration. `notes` is set at the end."""

    def __init__(self, table: OpenTable, preparation: Preparation, id: str | None = None) -> None:
        # If neither table has a header, the unknowns may hold just the features, in order.
        is_bare = table.header.is_bare and all(map(names.is_unnamed, preparation.features))
        is_bare = is_bare and len(table.names) == len(preparation.features)
        features = table.names if is_bare else tuple(table.require(preparation.features))
        self._table, self._preparation = table, replace(preparation, features=features)
        taken = {*features, *names.match([preparation.label or ""], table.names).values()}
        self._others = [name for name in table.names if name not in taken]
        usual = names.match([preparation.id or ""], self._others).values()
        self._id = table.require([id])[0] if id and id != NO_ID else next(iter(usual), None)
        self._id, self._has_id = (None, False) if id == NO_ID else (self._id, True)
        self.notes: Notes | None = None
        self.inputs = table.inputs

    def __iter__(self) -> Iterator[Batch]:
        return self.reporting(lambda done, total: None)

    def reporting(self, progress: Callable[[int, int], None]) -> Iterator[Batch]:
        """Iterate, calling `progress` with the bytes read and the total."""
        table, preparation, columns = self._table, self._preparation, self._preparation.features
        units = {name: unit for name, unit in zip(columns, preparation.units, strict=False) if unit}
        plan = ColumnPlan(columns, frozenset(table.names) - {*columns}, codes=preparation.codes)
        features = Features(preparation, range(len(columns)), {}, {})
        offset, done, ledger, ends = 0, 0, Ledger(), tuple[str, ...]()
        counts = np.zeros((len(KINDS), len(columns)), np.int64)
        for chunk in ahead(table.chunks({*plan.text, self._id or ""})):
            if done:
                progress(done, table.stored_bytes)
            done += chunk.stored_bytes
            chunk = convert(chunk, table.header, Header(columns, units=units), table.where)
            if self._has_id and not offset and chunk.frame.height:
                self._id = self._id or self._find_id(chunk)
            parsed = plan.parse(chunk)
            batch = replace(plan, id=self._id).batch(parsed, features, offset)
            [(_, chunk)] = batch.chunks
            ledger += account([chunk], {UNKNOWN: chunk.is_kept, BY_HAND: ~chunk.is_kept})
            if (kinds := parsed.numbers.kinds).any():
                for row, column in np.argwhere(kinds >= WORD)[:1]:
                    raise stray_word(chunk.cite(row, columns[column]))
                counts += count_kinds(np.where((kinds == LOW) & np.isnan(batch.values), GAP, kinds))
            offset += len(batch)
            if own := batch.ends(chunk.is_kept):
                ends = (ends or own)[0], own[1]
                yield batch.filter(chunk.is_kept)
        progress(done, done)
        if not offset:
            raise no_rows(table.where)
        reasons = {name: self._reason(name) for name in table.names if name in plan.text}
        read = table.where, table.header, columns, reasons, ledger, table.unread, counts
        self.notes = Notes(*read, id=self._id, ends=ends)

    def _find_id(self, chunk: Chunk) -> str | None:
        numeric = self._table.header.numeric
        named = [n for n in self._others if n not in numeric or hints.hint(n) in hints.NUMBERING]
        return roles.find_id([chunk], named, numeric)

    def _reason(self, name: str) -> str:
        if names.is_unnamed(name) and name not in self._table.header.numeric and name != self._id:
            return EMPTY_COLUMN
        return roles.IDENTIFIER if name == self._id else "not among the features"


def detected(batch: Batch, columns: Preparation) -> NDArray[np.str_]:
    """For each row, the first column of `columns.undetected` above its ceiling, or "".

    Such columns are detected in few references or none, so that row fits no class.
    """
    return np.concatenate([_detected(chunk, columns) for _, chunk in batch.chunks])[batch.index]


def detected_in(frame: Any, columns: Preparation) -> NDArray[np.str_]:
    """`detected` for a pandas or Polars frame, which may lack those columns."""
    return _detected(open_frame(frame, transpose=False).held[0], columns)


def _detected(chunk: Chunk, columns: Preparation) -> NDArray[np.str_]:
    ceilings = dict(zip(columns.undetected, columns.ceilings, strict=False))
    found = np.zeros(chunk.frame.height, np.array([*ceilings, ""]).dtype)
    for name, spelling in reversed(names.match(ceilings, chunk.frame.columns).items()):
        numbers = chunk.numbers([spelling], columns.codes)
        found[((numbers.kinds == NUMBER) & (numbers.values > ceilings[name]))[:, 0]] = name
    return found
