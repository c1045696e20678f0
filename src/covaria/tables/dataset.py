"""A table as the commands see it: reference rows, unknowns, and an account of what was left out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables.batches import (
    Batch,
    ColumnParts,
    Losses,
    Outcome,
    Parsed,
    Pass,
    ahead,
    reference_rows,
)
from covaria.tables.columns import names, roles
from covaria.tables.columns.facts import Facts
from covaria.tables.columns.features import Features, Preparation, choose_features
from covaria.tables.columns.labels import merge_spellings
from covaria.tables.formats.files import OpenTable, TableLike, is_path, open_table
from covaria.tables.formats.grid import Held
from covaria.tables.layout.header import no_rows
from covaria.tables.notes import Notes, make_notes
from covaria.tables.options import ReadOptions
from covaria.tables.unknowns import name_columns, read_unknowns, unknown_batches

__all__ = ["Batch", "Dataset", "Notes", "Preparation", "Selection", "open_dataset", "read_unknowns"]

T = TypeVar("T")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Progress = Callable[[int, int], None]

NO_REPLICATES = "none"
MEMORY_CELLS = 6_500_000
_WIDE_CELLS = 100_000_000
_MOST_BYTES_IN_CELL = 30


@dataclass(frozen=True)
class Selection:
    """Which columns play which part. Without a `label`, every complete row is a reference row."""

    label: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    replicates: str | None = None


def open_dataset(
    table: TableLike,
    selection: Selection,
    options: ReadOptions,
    unknown: TableLike | None = None,
    progress: Progress | None = None,
) -> "Dataset":
    """Open a table, and perhaps one of unknowns. `progress` gets bytes read and bytes in all."""
    is_same = is_path(table) and is_path(unknown) and str(table) == str(unknown)
    if is_same and str(table) == "-":
        raise InputError("Standard input can hold the table or the unknowns, not both.")
    parts = (selection.label, selection.id, selection.replicates, *(selection.columns or ()))
    opened = open_table(
        table, options, [name for name in parts if name not in (None, NO_REPLICATES)]
    )
    others = None
    if unknown is not None:
        wanted = [name for name in opened.names if not names.is_unnamed(name)]
        is_same_file = opened.paths and is_same
        others = open_table(unknown, options if is_same_file else _for_another(options), wanted)
    return Dataset(opened, selection, options, others, progress)


def _for_another(options: ReadOptions) -> ReadOptions:
    """A sheet's name or a header's line says nothing about a second file."""
    return replace(options, sheet=None, header=0 if options.header == 0 else None)


class Dataset:
    """Small tables are read once and held. Large ones are read anew, in chunks, for each pass."""

    def __init__(
        self,
        table: OpenTable,
        selection: Selection,
        options: ReadOptions,
        unknown: OpenTable | None,
        progress: Progress | None,
    ) -> None:
        self.paths = table.paths + (() if unknown is None else unknown.paths)
        self._table, self._unknown, self._progress = table, unknown, progress
        self._selection, self._stored_bytes = selection, table.stored_bytes
        self._parts, self._set_aside = _parts(table, selection, options)
        self._absent: set[str] = set()
        # Without a header, a missing column means that the others have moved.
        if unknown is not None and not all(map(names.is_unnamed, table.names)):
            columns = self._parts.columns
            unknown.require(columns if selection.columns else ())
            self._absent = set(columns) - set(names.match(columns, unknown.names))
        sample, self.in_memory = self._read_start()
        self._held = sample if self.in_memory else None
        self._settled: tuple[Facts, Losses] | None = None
        self._pieces: list[Any] | None = None

        facts = self._facts_of(Pass(self._parts, None, True, len, max).over(sample))
        self._find_names(sample, facts)
        self._features: Features | None = None
        try:
            self._features = self._features_for(facts)
        except InputError:
            # The start of a large file proves nothing: its labelled rows may come later.
            if self.in_memory:
                raise
        if self.in_memory:
            self._settle(
                facts, Pass(self._parts, self._features, False, len, max).over(sample).losses
            )

    @property
    def preparation(self) -> Preparation:
        """For a streamed table, this is a forecast until the first `summarise`."""
        chosen = self._features or self._final()[0]
        return replace(chosen.preparation, id=self._parts.id, codes=self._parts.codes)

    @property
    def notes(self) -> Notes:
        detected = self._selection.replicates is None
        return make_notes(*self._final(), self._parts, self._set_aside, detected=detected)

    @property
    def classes(self) -> list[str]:
        chosen, facts, losses = self._final()
        return sorted({chosen.respell.get(k, k) for k in facts.labels - losses.classes})

    def summarise(
        self,
        measure: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        mapper: Mapper | None = None,
    ) -> T:
        """Measure each batch of reference rows, and merge the results in the rows' order.

        `mapper(function, pieces)` may run the pieces anywhere, and returns their results in order.
        """
        if self.in_memory:
            return measure(next(self.reference()))
        if self._settled:
            return self._run(
                Pass(self._parts, self._features, False, measure, merge), mapper
            ).total[0]
        forecast = self._features
        outcome = self._run(Pass(self._parts, forecast, True, measure, merge), mapper)
        facts = self._facts_of(outcome)
        self._features = self._features_for(facts)
        if forecast is None or not forecast.prepares_like(self._features, facts):
            outcome = self._run(Pass(self._parts, self._features, False, measure, merge), mapper)
        self._settle(facts, outcome.losses)
        return outcome.total[0]

    def reference(self) -> Iterator[Batch]:
        """The complete, labelled rows."""
        chosen = self._final()[0]
        return self._gathered(reference_rows(*pair, chosen)[0] for pair in self._batches())

    def every_row(self) -> Iterator[Batch]:
        return self._gathered(batch for batch, _ in self._batches())

    def unknowns(self) -> Iterator[Batch]:
        """The rows without a label, then those of the table of unknowns."""
        facts = self._final()[1]
        if facts.reference_rows < facts.rows:
            yield from self._gathered(
                replace(batch.filter(parsed.labels.codes < 0), labels=None, replicates=None)
                for batch, parsed in self._batches()
                if parsed.labels is not None
            )
        if self._unknown is not None:
            batches = unknown_batches(self._unknown, self.preparation)
            is_small = self._unknown.stored_bytes < MEMORY_CELLS * 2
            yield from Batch.joined(batches) if is_small else batches

    def _read_start(self) -> tuple[list[Parsed], bool]:
        """All chunks and True if the table is small, else its first rows and False."""
        table, width = self._table, len(self._table.names)
        # A table with more columns than rows is smaller than its own covariance matrix.
        most = max(MEMORY_CELLS, min(width**2, _WIDE_CELLS))
        if len(table.sources) == 1 and isinstance(table.sources[0], Held):
            most = _WIDE_CELLS
        chunks, cells, done = [], 0, 0
        for chunk in table.chunks(self._parts.text):
            chunks.append(self._parts.parse(chunk))
            cells, done = cells + chunk.frame.height * width, done + chunk.stored_bytes
            forecast = cells * self._stored_bytes / done if done else 0
            is_wordy = self._stored_bytes > _MOST_BYTES_IN_CELL * most
            if cells > most or forecast > 1.5 * most or is_wordy:
                return chunks, False
        return chunks, True

    def _facts_of(self, outcome: Outcome[Any]) -> Facts:
        if outcome.facts is None or not outcome.rows:
            raise no_rows(self._table.where)
        return outcome.facts

    def _find_names(self, sample: list[Parsed], facts: Facts) -> None:
        """Look for the id and the replicates column, where the user has not named them."""
        parts = self._parts
        chunks = [parsed.chunk for parsed in sample]
        text, counters = name_columns(chunks, parts.columns, facts, self._set_aside)
        if self._selection.columns:
            text = {name: cells for name, cells in text.items() if name not in parts.columns}
        if parts.id is None:
            parts = replace(parts, id=roles.find_id(text, counters))
        if parts.label is not None and self._selection.replicates is None:
            respell = merge_spellings(facts.labels)
            labels = pl.concat([p.labels.series(respell) for p in sample if p.labels])
            column, by_class = roles.find_replicates(text, labels, self._selection.id and parts.id)
            parts = replace(parts, replicates=column, replicates_by_class=by_class)
        self._parts = parts

    def _features_for(self, facts: Facts) -> Features:
        parts, chosen = self._parts, bool(self._selection.columns)
        blank = Preparation((), np.empty(0), parts.label)
        where = self._table.where
        return choose_features(
            parts.columns, facts, blank, where, chosen=chosen, absent=self._absent
        )

    def _settle(self, facts: Facts, losses: Losses) -> None:
        if losses.rows == facts.reference_rows:
            raise InputError(f"{self._table.where} has no reference row with a measurement.")
        self._settled = facts, losses

    def _final(self) -> tuple[Features, Facts, Losses]:
        if self._settled is None:
            self.summarise(len, max)
        assert self._features is not None
        assert self._settled is not None
        return self._features, *self._settled

    def _run(self, work: Pass[T], mapper: Mapper | None) -> Outcome[T]:
        if mapper is None:
            return work.over(self._parsed())
        if self._pieces is None:
            self._pieces = [piece for source in self._table.sources for piece in source.split()]
        sources, expected = zip(*self._pieces, strict=True)
        outcome: Outcome[T] = Outcome()
        counts, done = [], accumulate(source.stored_bytes for source in sources)
        pieces = list(zip(sources, accumulate(expected, initial=0), strict=False))
        for result in mapper(work, pieces):
            outcome = work.join(outcome, result)
            counts.append(result.rows)
            self._report(next(done))
        self._pieces = list(zip(sources, counts, strict=True))
        # An empty line or a comment puts the positions in all later pieces out.
        return outcome if tuple(counts[:-1]) == expected[:-1] else self._run(work, mapper)

    def _parsed(self) -> Iterator[Parsed]:
        if self._held is not None:
            yield from self._held
            return
        done = 0
        for chunk in ahead(self._table.chunks(self._parts.text)):
            yield self._parts.parse(chunk)
            done += chunk.stored_bytes
            self._report(done)

    def _report(self, done: int) -> None:
        if self._progress is not None:
            total = self._stored_bytes
            self._progress(min(done, total), total)

    def _batches(self) -> Iterator[tuple[Batch, Parsed]]:
        chosen, offset = self._final()[0], 0
        for parsed in self._parsed():
            yield self._parts.batch(parsed, chosen, offset), parsed
            offset += parsed.chunk.frame.height

    def _gathered(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        filled = (batch for batch in batches if len(batch))
        return Batch.joined(filled) if self.in_memory else filled


def _parts(
    table: OpenTable, selection: Selection, options: ReadOptions
) -> tuple[ColumnParts, dict[str, str]]:
    """What to read, and why each other column is set aside."""
    samples = None if selection.replicates == NO_REPLICATES else selection.replicates
    label, id, replicates = (
        None if name is None else table.require([name])[0]
        for name in (selection.label, selection.id, samples)
    )
    chosen = dict.fromkeys(table.require(selection.columns or ()))
    if label in chosen:
        raise InputError(
            f"{label!r} is the label, so it cannot be among the {Option('columns')} too."
        )
    aside = dict.fromkeys(table.names if chosen else (), "not among the chosen columns")
    aside |= roles.results(table.names)
    aside |= {name: roles.IDENTIFIER for name in (id, replicates) if name is not None}
    aside = {name: why for name, why in aside.items() if name not in chosen}
    aside |= dict.fromkeys(table.require(selection.ignore or ()), "ignored as asked")
    aside.pop(label or "", None)
    columns = [name for name in chosen or table.names if name not in aside and name != label]
    text = {*aside, *filter(names.names_tag, columns), *([] if label is None else [label])}
    parts = ColumnParts(columns, frozenset(text), label, options.na_label, id, replicates)
    return replace(parts, codes=options.codes), aside
