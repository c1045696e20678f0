"""Prepared rows, and the work that one piece of a table gets in a pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.tables.columns import names
from covaria.tables.columns.cells import Numbers
from covaria.tables.columns.facts import Facts, survey
from covaria.tables.columns.features import Features
from covaria.tables.columns.labels import LabelCodes, check_classes, read_labels
from covaria.tables.layout.chunk import Chunk, TablePart

T = TypeVar("T")

LISTED_IDS = 8


class Place(NamedTuple):
    """Where a row was read. `unit` is "line", a sheet's "row" or, if transposed, "column"."""

    where: str
    unit: str
    line: int

    def __str__(self) -> str:
        return f"{self.where}, {self.unit} {self.line}"


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of prepared values. NaN means not measured."""

    values: NDArray[np.float64]
    labels: pl.Series | None
    ids: pl.Series
    replicates: pl.Series | None
    position: NDArray[np.int64]
    features: tuple[str, ...]
    chunks: tuple[tuple[int, Chunk], ...]  # where the rows were read, by first position

    def __len__(self) -> int:
        return len(self.values)

    @property
    def complete(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.values).any(axis=1))

    def filter(self, rows: NDArray[np.bool_]) -> "Batch":
        if rows.all():
            return self
        labels, replicates = (s if s is None else s.filter(rows) for s in self._optional)
        ids = self.ids.filter(rows)
        rest = (self.position[rows], self.features, self.chunks)
        return Batch(self.values[rows], labels, ids, replicates, *rest)

    def place(self, row: int) -> Place:
        chunk, index = self._origin(row)
        return Place(chunk.where, chunk.unit, int(chunk.lines[index]))

    @property
    def lines(self) -> NDArray[np.int64]:
        """Each row's line in its own file or sheet."""
        firsts, chunks = zip(*self.chunks, strict=True)
        starts = np.cumsum([0, *(len(chunk.lines) for chunk in chunks)])
        which = np.searchsorted(firsts, self.position, side="right") - 1
        index = self.position - np.array(firsts)[which] + starts[which]
        return np.asarray(np.concatenate([chunk.lines for chunk in chunks])[index])

    def _origin(self, row: int) -> tuple[Chunk, int]:
        position = int(self.position[row])
        first, chunk = next(pair for pair in reversed(self.chunks) if pair[0] <= position)
        return chunk, position - first

    def cite(self, row: int, column: int) -> str:
        """A cell's place in its file, and its text, to open a message."""
        (chunk, index), name = self._origin(row), self.features[column]
        return chunk.cite(index, names.match([name], chunk.frame.columns).get(name, name))

    @property
    def _optional(self) -> tuple[pl.Series | None, pl.Series | None]:
        return self.labels, self.replicates

    @staticmethod
    def joined(batches: Iterable["Batch"]) -> Iterator["Batch"]:
        """The batches as one, if there are any."""
        parts = list(batches)
        if len(parts) <= 1:
            yield from parts
            return
        labels, replicates = (
            None if series[0] is None else pl.concat(series)
            for series in zip(*(part._optional for part in parts), strict=True)
        )
        values, ids = np.concatenate([p.values for p in parts]), pl.concat([p.ids for p in parts])
        position, chunks = (
            np.concatenate([p.position for p in parts]),
            [c for p in parts for c in p.chunks],
        )
        yield Batch(values, labels, ids, replicates, position, parts[0].features, tuple(chunks))


@dataclass(frozen=True, eq=False)
class Parsed:
    chunk: Chunk
    numbers: Numbers
    labels: LabelCodes | None


@dataclass(frozen=True)
class Losses:
    """The reference rows without any measurement."""

    ids: tuple[str, ...] = ()
    classes: Counter[str] = field(default_factory=Counter)
    rows: int = 0

    def __add__(self, other: "Losses") -> "Losses":
        ids = (self.ids + other.ids)[:LISTED_IDS]
        return Losses(ids, self.classes + other.classes, self.rows + other.rows)


def row_ids(chunk: Chunk, column: str | None, position: NDArray[np.int64]) -> pl.Series:
    """The id column as text, with the row's number where there is none."""
    ids = None if column is None else chunk.text(column)
    if ids is None or ids.has_nulls():
        numbers = pl.Series(position + 1).cast(pl.String)
        ids = numbers if ids is None else ids.fill_null(numbers)
    return ids.alias("id")


@dataclass(frozen=True)
class ColumnParts:
    """Which columns a pass reads, and as what."""

    columns: Sequence[str]
    text: frozenset[str]
    label: str | None
    na_label: str | None
    id: str | None = None
    replicates: str | None = None
    replicates_by_class: bool = False
    codes: tuple[str, ...] = ()

    def parse(self, chunk: Chunk) -> Parsed:
        labels = None if self.label is None else read_labels(chunk, self.label, self.na_label)
        return Parsed(chunk, chunk.numbers(self.columns, self.codes), labels)

    def survey(self, parsed: Parsed) -> Facts:
        return survey(parsed.chunk, self.columns, parsed.numbers, parsed.labels)

    def batch(
        self, parsed: Parsed, chosen: Features, offset: int, *, text_ids: bool = True
    ) -> Batch:
        """Every row of a chunk. Without `text_ids`, row numbers are left as integers."""
        chunk = parsed.chunk
        values = chosen.preparation.apply(parsed.numbers.take(chosen.indices))
        position = np.arange(offset, offset + len(values))
        labels = None if parsed.labels is None else parsed.labels.series(chosen.respell)
        as_text = text_ids or self.id is not None
        ids = row_ids(chunk, self.id, position) if as_text else pl.Series("id", position + 1)
        samples = None if self.replicates is None else chunk.text(self.replicates)
        if samples is not None and labels is not None and self.replicates_by_class:
            samples = labels + " " + samples
        if samples is not None and samples.has_nulls():
            samples = samples.fill_null("row " + pl.Series(position + 1).cast(pl.String))
        return Batch(
            values, labels, ids, samples, position, chosen.preparation.features, ((offset, chunk),)
        )


def reference_rows(batch: Batch, parsed: Parsed, chosen: Features) -> tuple[Batch, Losses]:
    """The labelled rows that have a measurement, and an account of those that have none."""
    keep = np.ones(len(batch), bool) if parsed.labels is None else parsed.labels.codes >= 0
    if not parsed.numbers.kinds.any():
        return batch.filter(keep), Losses()
    lost = keep & np.isnan(batch.values).all(axis=1)
    classes = Counter() if parsed.labels is None else parsed.labels.counts(lost)
    ids = tuple(map(str, batch.ids.filter(lost).head(LISTED_IDS)))
    losses = Losses(ids, classes, int(lost.sum()))
    return batch.filter(keep & ~lost), losses


@dataclass
class Outcome(Generic[T]):
    """What a pass has gathered so far. `total` is empty until a row has been measured."""

    rows: int = 0
    facts: Facts | None = None
    losses: Losses = field(default_factory=Losses)
    total: tuple[T, ...] = ()


@dataclass(frozen=True)
class Pass(Generic[T]):
    """One reading of a table: it surveys, measures by a chosen, or does both at once."""

    parts: ColumnParts
    chosen: Features | None
    surveys: bool
    measure: Callable[[Batch], T]
    merge: Callable[[T, T], T]

    def __call__(self, piece: tuple[TablePart, int]) -> Outcome[T]:
        source, offset = piece
        return self.over(map(self.parts.parse, source.chunks(self.parts.text)), offset)

    def over(self, chunks: Iterable[Parsed], offset: int = 0) -> Outcome[T]:
        outcome: Outcome[T] = Outcome()
        for parsed in chunks:
            step: Outcome[T] = Outcome(parsed.chunk.frame.height)
            if self.surveys:
                step.facts = self.parts.survey(parsed)
            if self.chosen is not None:
                batch = self.parts.batch(parsed, self.chosen, offset + outcome.rows, text_ids=False)
                batch, step.losses = reference_rows(batch, parsed, self.chosen)
                step.total = (self.measure(batch),) if len(batch) else ()
            outcome = self.join(outcome, step)
        return outcome

    def join(self, a: Outcome[T], b: Outcome[T]) -> Outcome[T]:
        facts = a.facts + b.facts if a.facts and b.facts else a.facts or b.facts
        if facts and self.parts.label:
            check_classes(len(facts.labels), self.parts.label)
        total = (self.merge(a.total[0], b.total[0]),) if a.total and b.total else a.total + b.total
        return Outcome(a.rows + b.rows, facts, a.losses + b.losses, total)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Fetch the next item on a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
