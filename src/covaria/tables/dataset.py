"""A table as the jobs use it: reference rows, unknowns, and notes on what was left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import replace
from itertools import accumulate, chain, repeat
from operator import add
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import hints, names
from covaria.tables.batches import Batch, Outcome, Parsed, Pass, ahead, reference_rows, start_of
from covaria.tables.chunk import HeldPart
from covaria.tables.columns import roles
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.features import (
    NO_CODES,
    Clues,
    Features,
    Preparation,
    check_zeros,
    choose_features,
)
from covaria.tables.columns.labels import UNLABELLED, is_spelling_of
from covaria.tables.formats.files import TableLike
from covaria.tables.formats.frame import INDEX
from covaria.tables.ledger import REFERENCE, Ledger
from covaria.tables.limits import WIDE_CELLS
from covaria.tables.notes import Notes
from covaria.tables.options import ReadOptions
from covaria.tables.selection import Opened, Selection, open_selection
from covaria.tables.unknowns import NO_ID, UnknownRows, held_by_unknowns, read_unknowns

__all__ = ["Batch", "Dataset", "Notes", "Preparation", "Selection", "open_dataset", "read_unknowns"]

T = TypeVar("T")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Merge = Callable[[T, T], T]
Choice = Callable[[Batch, Parsed], NDArray[np.bool_]]
BatchChange = Callable[[Batch], Batch]
Settled = tuple[Features, Notes, Counter[str]]  # With the rows of each class.
Progress = Callable[[int, int], None]

MEMORY_CELLS = 6_500_000
# A wider table is held to as many rows as one of this width, since only a table in memory is
# searched for repeat readings, which spectra mostly have.
_MEMORY_COLUMNS = 260
_MOST_BYTES_IN_CELL = 30


def open_dataset(
    table: TableLike,
    selection: Selection,
    options: ReadOptions,
    unknown: TableLike | None = None,
    progress: Progress | None = None,
) -> "Dataset":
    """Open the references and any unknowns. `progress` is called with bytes read and in total."""
    opened = open_selection(table, selection, options, unknown)
    return Dataset(opened, selection, progress)


class Dataset:
    """A small table is read once and kept. A large one is streamed in chunks on each pass."""

    def __init__(
        self,
        opened: Opened,
        asked: Selection,
        progress: Progress | None,
        held: Sequence[Parsed] = (),
    ) -> None:
        """`held` are all the table's chunks, if they are parsed already."""
        self._table, self._unknown, self._plan = table, unknown, plan = opened
        self.replicates = plan.replicates  # The columns that the user named for the samples.
        self.inputs = table.inputs + (() if unknown is None else unknown.inputs)
        self._progress, self._stored_bytes = progress, table.stored_bytes
        self._unknown_rows: UnknownRows | None = None
        sample, self.in_memory = ([*held], True) if held else self._read_start()
        self._held = sample if self.in_memory else []
        self._settled: Settled | None = None
        self._pieces: list[Any] | None = None
        self._references: Batch | None = None  # Of a table in memory.
        # One function for its own rows, and one for the table of unknowns.
        self._changes: tuple[BatchChange, BatchChange] | None = None
        facts, found = start_of(self._plan, sample, table.where)
        self._clues = None
        if not asked.columns:
            constant = [plan.columns[at] for at in facts.by_class]
            filled = held_by_unknowns(unknown, plan.label, constant)
            # Without a header, columns match by position, so a missing one is an error later.
            needed = [] if unknown is None or table.header.is_bare else plan.columns
            absent = {*needed} - {*names.match(needed, (unknown or table).names)}
            self._clues = Clues(found, absent, filled)
        if asked.id is None:
            self._plan = replace(plan, id=self._find_id(sample, facts, found))
        self._features: Features | None = None
        # In a large file, the labelled rows may come after the first chunks.
        with nullcontext() if self.in_memory else suppress(InputError):
            self._features = self._features_for(facts)
        may_ask = NO_CODES not in plan.codes and not all(p.numbers.values.all() for p in sample)
        if self._features and (self.in_memory or may_ask):
            outcome = Pass(self._plan, self._features, False, lambda b: [b], add).over(sample)
            for rows in Batch.joined(chain(*outcome.total)):
                if may_ask:
                    check_zeros(rows.values, rows.features, rows.labels, table.where)
                if self.in_memory:
                    self._references = replace(rows, ids=rows.ids.cast(pl.String))
            if self.in_memory:
                self._settle(facts, outcome)

    def using(self, columns: Sequence[str]) -> "Dataset":
        """The same table, with these columns as the features. One in memory is not read again."""
        if self._changes is not None:
            raise InputError("The runs were aligned in other columns.")
        kept, plan = {*columns}, self._plan
        aside = {name: "not chosen" for name in plan.columns if name not in kept}
        indices = [at for at, name in enumerate(plan.columns) if name in kept]
        columns = [plan.columns[at] for at in indices]
        held = [replace(each, numbers=each.numbers.take(indices)) for each in self._held]
        plan = replace(plan, columns=columns, undetected=(), set_aside={**plan.set_aside, **aside})
        return Dataset(
            (self._table, self._unknown, plan), Selection(columns=columns, id=NO_ID), None, held
        )

    def adjusted(self, control: str, own: BatchChange, unknown: BatchChange) -> "Dataset":
        """A copy whose batches pass through these functions, which drop the class `control`."""
        (features, notes, classes), other = self._final(), copy(self)
        rows = next(self.reference())
        assert rows.labels is not None
        rows, ledger = rows.filter((rows.labels == control).to_numpy()), notes.ledger
        for where, count in Counter(rows.wheres).items():
            ledger += Ledger.of(where, rows.place(0).noun, REFERENCE, -count)
            ledger += Ledger.of(where, rows.place(0).noun, "a control", count)
        kept = {k: n for k, n in classes.items() if features.respell.get(k, k) != control}
        other._settled = features, replace(notes, ledger=ledger), Counter(kept)
        other._changes, other._references = (own, unknown), None
        return other

    def unlike_measurements(self) -> list[str]:
        """The features that may be codes or ids. None are, if the user named the features."""
        if self._clues is None:
            return []
        return roles.unlike_measurements(self.notes.features, next(self.reference()).values)

    @property
    def preparation(self) -> Preparation:
        """For a streamed table, this is provisional until the first `summarise`."""
        preparation, plan = (self._features or self._final()[0]).preparation, self._plan
        header = self._table.header
        units = tuple(map(header.units.get, preparation.features, repeat("")))
        return replace(
            preparation, id=plan.id, codes=plan.codes, units=units, axis_units=header.axis_units
        )

    @property
    def notes(self) -> Notes:
        return self._final()[1]

    @property
    def unknown_notes(self) -> Notes | None:
        """The notes on the table of unknowns, once it has been read to the end."""
        return None if self._unknown_rows is None else self._unknown_rows.notes

    @property
    def classes(self) -> list[str]:
        features, _, measured = self._final()
        return sorted({features.respell.get(label, label) for label in measured})

    def summarise(
        self, measure: Callable[[Batch], T], merge: Merge[T], mapper: Mapper | None = None
    ) -> T:
        """Measure each batch of reference rows, and merge the results in the rows' order.

        `mapper(function, pieces)` may run the pieces anywhere, and returns their results in order.
        """
        if self.in_memory:
            return measure(next(self.reference()))
        if self._settled:
            work = Pass(self._plan, self._features, False, measure, merge)
            return self._run(work, mapper).total[0]
        # The first pass uses the provisional features, and checks them on the whole table.
        forecast = self._features
        outcome = self._run(Pass(self._plan, forecast, True, measure, merge), mapper)
        facts = outcome.facts
        assert facts is not None
        self._features = self._features_for(facts)
        if forecast is None or not forecast.prepares_like(self._features, facts):
            outcome = self._run(Pass(self._plan, self._features, False, measure, merge), mapper)
        self._settle(facts, outcome)
        return outcome.total[0]

    def reference(self) -> Iterator[Batch]:
        """The labelled rows that have a measurement."""
        return iter([self._references]) if self._references else self._rows(reference_rows)

    def first_references(self) -> Batch:
        """The first batch of references, without reading a streamed table to the end."""
        return self._references or next(self._rows(reference_rows, self._features))

    def every_row(self) -> Iterator[Batch]:
        """All rows except those of unused classes and those left out by hand."""
        return self._rows(lambda _, parsed: parsed.codes >= UNLABELLED)

    def unknowns(self) -> Iterator[Batch]:
        """The rows without a label, then those of the table of unknowns."""
        if self.notes.unlabelled_rows:
            batches = self._rows(lambda _, parsed: parsed.codes == UNLABELLED)
            yield from (replace(batch, labels=None, replicates=None) for batch in batches)
        batches = self.unknown_table()
        yield from filter(len, map(self._changes[1], batches)) if self._changes else batches

    def unknown_table(self) -> Iterator[Batch]:
        """The rows of the table of unknowns, as they were read."""
        if (table := self._unknown) is not None:
            rows = self._unknown_rows = self._unknown_rows or UnknownRows(table, self.preparation)
            yield from Batch.joined(rows) if table.stored_bytes < MEMORY_CELLS * 2 else rows

    def _read_start(self) -> tuple[list[Parsed], bool]:
        """The parsed chunks, and whether they are the whole table. Of a large one, the first."""
        table, width = self._table, len(self._table.names)
        # A table with more columns than rows is smaller than its own covariance matrix.
        wide = max(width**2, MEMORY_CELLS * width // _MEMORY_COLUMNS)
        most = max(MEMORY_CELLS, min(wide, WIDE_CELLS))
        if all(isinstance(part, HeldPart) for part in table.parts):
            most = WIDE_CELLS
        is_wordy = self._stored_bytes > _MOST_BYTES_IN_CELL * most
        chunks, cell_count, done = [], 0, 0
        for chunk in table.chunks(self._plan.text):
            chunks.append(self._plan.parse(chunk))
            cell_count, done = cell_count + chunk.frame.height * width, done + chunk.stored_bytes
            forecast = cell_count * self._stored_bytes / done if done else 0
            if cell_count > most or forecast > 1.5 * most or is_wordy:
                return chunks, False
        return chunks, True

    def _find_id(
        self, sample: list[Parsed], facts: Facts, found: dict[str, roles.Reason]
    ) -> str | None:
        columns, aside = self._plan.columns, self._plan.set_aside
        named = [n for n, why in aside.items() if why == INDEX or hints.hint(n) == "sample"]
        numeric = [n for n, role in found.items() if role.what in (roles.COUNTER, roles.IDENTIFIER)]
        if self._clues is not None:
            text = {columns[at] for at in facts.first_word if not facts.is_numeric[at]}
            named += filter({*text, *numeric}.__contains__, columns)
        return roles.find_id([parsed.chunk for parsed in sample], named, numeric)

    def _features_for(self, facts: Facts) -> Features:
        plan, where = self._plan, self._table.where
        for name in plan.classes:
            if not any(is_spelling_of(name, label) for label in facts.labels):
                raise InputError(f"{where} has no class {name!r}, which {Option('classes')} names.")
        return choose_features(plan.columns, facts, plan.label, where, self._clues, plan.undetected)

    def _settle(self, facts: Facts, outcome: Outcome[Any]) -> None:
        table, plan, features = self._table, self._plan, self._features
        assert features is not None
        if not outcome.ledger.count(REFERENCE):
            raise InputError(f"{table.where} has no reference row with a measurement.")
        notes = Notes(
            table.where,
            table.header,
            features.preparation.features,
            {name: role.what for name, role in features.left_out.items()} | {**plan.set_aside},
            outcome.ledger + table.ledger,
            table.unread,
            facts.all_kinds[:, features.indices],
            label=plan.label,
            merged_labels=features.respell,
            id=plan.id,
            replicates=",".join(plan.replicates) or None,
            doubts=tuple(name for name, role in features.left_out.items() if not role.is_sure),
            ends=outcome.ends,
        )
        self._settled = features, notes, outcome.classes

    def _final(self) -> Settled:
        if self._settled is None:
            self.summarise(len, max)
        assert self._settled is not None
        return self._settled

    def _run(self, work: Pass[T], mapper: Mapper | None) -> Outcome[T]:
        if mapper is None:
            return work.over(self._streamed())
        if self._pieces is None:
            self._pieces = [piece for source in self._table.parts for piece in source.split()]
        sources, expected = zip(*self._pieces, strict=True)
        outcome: Outcome[T] = Outcome()
        counts, done = [], accumulate(source.stored_bytes for source in sources)
        pieces = list(zip(sources, accumulate(expected, initial=0), strict=False))
        for result in mapper(work, pieces):
            outcome = work.join(outcome, result)
            counts.append(result.rows)
            self._report(next(done))
        self._pieces = list(zip(sources, counts, strict=True))
        # A skipped line shifts the row numbers of all later pieces, so run those again.
        return outcome if tuple(counts[:-1]) == expected[:-1] else self._run(work, mapper)

    def _streamed(self) -> Iterator[Parsed]:
        done = 0
        for chunk in ahead(self._table.chunks(self._plan.text)):
            yield self._plan.parse(chunk)
            done += chunk.stored_bytes
            self._report(done)

    def _report(self, done: int) -> None:
        if self._progress is not None:
            self._progress(min(done, self._stored_bytes), self._stored_bytes)

    def _rows(self, chosen: Choice, forecast: Features | None = None) -> Iterator[Batch]:
        def batches() -> Iterator[Batch]:
            features, offset = forecast or self._final()[0], 0
            for parsed in self._held or self._streamed():
                batch = self._plan.batch(parsed, features, offset)
                offset += len(batch)
                if (rows := chosen(batch, parsed)).any():
                    yield batch.filter(rows)

        joined = Batch.joined(batches()) if self.in_memory else batches()
        return map(self._changes[0], joined) if self._changes else joined
