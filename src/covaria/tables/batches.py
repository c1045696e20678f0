"""Batches of prepared rows, and passes over a table that collect statistics from them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.types import Floats
from covaria.tables import names
from covaria.tables.cells import Numbers
from covaria.tables.chunk import Chunk, TablePart, account, no_rows
from covaria.tables.columns import labels as labelling
from covaria.tables.columns.facts import Facts, survey
from covaria.tables.columns.features import Features
from covaria.tables.columns.labels import OMITTED, OTHER_CLASS, UNLABELLED, LabelCodes
from covaria.tables.columns.roles import Reason, give_aways, roles_of
from covaria.tables.layout.parts import FILE, FOLDER, SHEET
from covaria.tables.ledger import BY_HAND, NO_MEASUREMENT, REFERENCE, UNKNOWN, Ledger, Place

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of prepared values. NaN means not measured."""

    values: Floats
    labels: pl.Series | None
    ids: pl.Series
    replicates: pl.Series | None
    position: NDArray[np.int64]
    features: tuple[str, ...]
    chunks: tuple[tuple[int, Chunk], ...]  # the source chunks, with their first positions

    def __len__(self) -> int:
        return len(self.values)

    def filter(self, rows: NDArray[np.bool_]) -> "Batch":
        if rows.all():
            return self
        kept: dict[str, Any] = {
            name: cells[rows] if isinstance(cells, np.ndarray) else cells.filter(rows)
            for name, cells in self._by_row.items()
        }
        return replace(self, **kept)

    @property
    def _by_row(self) -> dict[str, Any]:
        return {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray | pl.Series)}

    def ends(self, rows: NDArray[np.bool_]) -> tuple[str, ...]:
        """The ids of the first and the last of these rows, if there are any."""
        places = np.flatnonzero(rows)
        return (*(str(self.ids[int(places[end])]) for end in (0, -1) if len(places)),)

    def place(self, row: int) -> Place:
        chunk, index = self._origin(row)
        return chunk.place(index)

    @property
    def lines(self) -> NDArray[np.int64]:
        """Each row's line in its own file or sheet."""
        return self._of_rows(lambda chunk: pl.Series(chunk.lines)).to_numpy()

    @property
    def wheres(self) -> pl.Series:
        """Each row's file or sheet."""
        return self._of_rows(lambda chunk: chunk.constant(chunk.where))

    def text(self, column: str) -> pl.Series:
        """Any column as text, with null for an empty cell or a missing column."""

        def read(chunk: Chunk) -> pl.Series:
            found = names.match([column], chunk.frame.columns)
            return chunk.text(found[column]) if found else chunk.constant(None)

        return self._of_rows(read).alias(column)

    def own_labels(self, label: str | None, classes: Collection[str]) -> pl.Series:
        """The unknowns' own labels in the spelling of `classes`, or null where there is none."""
        cells = self.text(label or "")
        spelled = {cell: labelling.as_class(cell, classes) for cell in cells.drop_nulls().unique()}
        # Every file has a name and a folder, which need not be meant as labels.
        if label in (SHEET, FILE, FOLDER) and set(classes).isdisjoint(spelled.values()):
            spelled = dict.fromkeys(spelled)
        return cells.replace(spelled)

    @property
    def index(self) -> NDArray[np.int64]:
        """Each row's index among all rows of the chunks."""
        firsts, chunks = zip(*self.chunks, strict=True)
        starts = np.cumsum([0, *(len(chunk.lines) for chunk in chunks)])
        which = np.searchsorted(firsts, self.position, side="right") - 1
        return np.asarray(self.position - np.array(firsts)[which] + starts[which])

    def _of_rows(self, read: Callable[[Chunk], pl.Series]) -> pl.Series:
        return pl.concat(read(chunk) for _, chunk in self.chunks).gather(self.index)

    def _origin(self, row: int) -> tuple[Chunk, int]:
        position = int(self.position[row])
        first, chunk = next(pair for pair in reversed(self.chunks) if pair[0] <= position)
        return chunk, position - first

    def cite(self, row: int, column: int) -> str:
        """A cell's location and text, for the start of an error message."""
        (chunk, index), name = self._origin(row), self.features[column]
        return chunk.cite(index, names.match([name], chunk.frame.columns).get(name, name))

    @staticmethod
    def joined(batches: Iterable["Batch"]) -> Iterator["Batch"]:
        """The batches as one, if there are any."""
        parts = list(batches)
        if len(parts) <= 1:
            return iter(parts)
        whole: dict[str, Any] = {"chunks": tuple(pair for part in parts for pair in part.chunks)}
        for name, cells in parts[0]._by_row.items():
            join: Any = np.concatenate if isinstance(cells, np.ndarray) else pl.concat
            whole[name] = join([getattr(part, name) for part in parts])
        return iter([replace(parts[0], **whole)])


@dataclass(frozen=True, eq=False)
class Parsed:
    chunk: Chunk
    numbers: Numbers
    labels: LabelCodes | None

    @property
    def codes(self) -> NDArray[np.intp]:
        """Each row's class index, which is negative if the row is not a reference."""
        if self.labels is not None:
            return self.labels.codes
        return np.where(self.chunk.omitted, OMITTED, np.zeros(self.chunk.frame.height, np.intp))


@dataclass(frozen=True)
class ColumnPlan:
    """Which columns a pass parses as numbers, and the roles of the others."""

    columns: Sequence[str]
    text: frozenset[str]
    label: str | None = None
    na_label: str | None = None
    id: str | None = None
    replicates: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    set_aside: Mapping[str, str] = field(default_factory=dict)  # The other columns, with reasons.
    undetected: tuple[str, ...] = ()  # Named `columns` that are detected in few references.

    def parse(self, chunk: Chunk) -> Parsed:
        labels = None
        if self.label is not None:
            labels = labelling.read_labels(chunk, self.label, self.na_label, self.classes)
        return Parsed(chunk, chunk.numbers(self.columns, self.codes), labels)

    def batch(self, parsed: Parsed, features: Features, offset: int, text: bool = True) -> Batch:
        """A chunk as a batch. With `text` False, row-number ids stay integers, which is faster."""
        chunk, columns = parsed.chunk, features.preparation.features
        values = features.preparation.apply(cells := parsed.numbers.take(features.indices))
        chunk = chunk.noting(features.preparation.remarks(cells, values))
        position = np.arange(offset, offset + len(values))
        labels = None if parsed.labels is None else parsed.labels.series(features.respell)
        numbers = pl.Series("id", position + 1)
        ids = numbers if self.id is None else chunk.text(self.id).alias("id")
        ids = ids.fill_null(numbers.cast(pl.String)) if ids.has_nulls() else ids
        samples = None
        if self.replicates:  # A sample's key includes its class. A row without one is alone.
            parts = [*([] if labels is None else [labels]), *map(chunk.text, self.replicates)]
            samples = reduce(lambda one, other: one + "\t" + other, parts)
            samples = samples.fill_null("row " + numbers.cast(pl.String))
        ids = ids.cast(pl.String) if text else ids
        return Batch(values, labels, ids, samples, position, columns, ((offset, chunk),))


@dataclass
class Outcome(Generic[T]):
    """The running results of a pass. `total` is empty until a reference row is seen."""

    rows: int = 0
    facts: Facts | None = None
    ledger: Ledger = field(default_factory=Ledger)
    classes: Counter[str] = field(default_factory=Counter)  # Reference rows per label.
    total: tuple[T, ...] = ()
    ends: tuple[str, ...] = ()  # The ids of the first row and of the last.


def reference_rows(batch: Batch, parsed: Parsed) -> NDArray[np.bool_]:
    """Which rows have a label and a measurement."""
    has_gaps = parsed.numbers.kinds.any()
    return (parsed.codes >= 0) & ~(np.isnan(batch.values).all(axis=1) if has_gaps else np.False_)


def _fates(batch: Batch, codes: NDArray[np.intp], used: NDArray[np.bool_]) -> Ledger:
    """The ledger of a chunk, with what became of each of its rows."""
    [(_, chunk)], lost = batch.chunks, np.flatnonzero((codes >= 0) & ~used)
    fates = {REFERENCE: used, UNKNOWN: codes == UNLABELLED, BY_HAND: codes == OMITTED}
    ledger = account([chunk], fates | {"another class": codes == OTHER_CLASS})
    lines, ids = chunk.lines[lost].tolist(), map(batch.ids.item, lost.tolist())
    return ledger + Ledger.listing(chunk.where, chunk.noun, NO_MEASUREMENT, lines, ids)


@dataclass(frozen=True)
class Pass(Generic[T]):
    """One pass over a table. It collects column `Facts`, applies `measure` to batches, or both."""

    plan: ColumnPlan
    features: Features | None
    surveys: bool
    measure: Callable[[Batch], T]
    merge: Callable[[T, T], T]

    def __call__(self, piece: tuple[TablePart, int]) -> Outcome[T]:
        part, offset = piece
        return self.over(map(self.plan.parse, part.chunks(self.plan.text)), offset)

    def over(self, chunks: Iterable[Parsed], offset: int = 0) -> Outcome[T]:
        outcome: Outcome[T] = Outcome()
        for parsed in chunks:
            step: Outcome[T] = Outcome(parsed.chunk.frame.height)
            if self.surveys:
                step.facts = survey(parsed.chunk, self.plan.columns, parsed.numbers, parsed.labels)
            if self.features is not None:
                batch = self.plan.batch(parsed, self.features, offset + outcome.rows, text=False)
                step.ledger = _fates(batch, parsed.codes, used := reference_rows(batch, parsed))
                step.ends = batch.ends(parsed.codes >= UNLABELLED)
                step.classes = parsed.labels.counts(used) if parsed.labels else Counter()
                step.total = (self.measure(batch.filter(used)),) if used.any() else ()
            outcome = self.join(outcome, step)
        return outcome

    def join(self, a: Outcome[T], b: Outcome[T]) -> Outcome[T]:
        facts = a.facts + b.facts if a.facts and b.facts else a.facts or b.facts
        if facts and self.plan.label:
            labelling.check_classes(len(facts.labels), self.plan.label)
        total = (self.merge(a.total[0], b.total[0]),) if a.total and b.total else a.total + b.total
        ends = (a.ends or b.ends)[:1] + (b.ends or a.ends)[1:]
        ledger, classes = a.ledger + b.ledger, a.classes + b.classes
        return Outcome(a.rows + b.rows, facts, ledger, classes, total, ends)


def start_of(
    plan: ColumnPlan, chunks: Sequence[Parsed], where: str
) -> tuple[Facts, dict[str, Reason]]:
    """The column statistics of a table's first chunks, and the roles that they suggest."""
    facts = Pass(plan, None, True, len, max).over(chunks).facts
    if facts is None or not facts.rows:
        raise no_rows(where)
    parts = [parsed.numbers.values for parsed in chunks]
    values = np.concatenate(parts) if parts[1:] else parts[0]
    labels = [parsed.labels for parsed in chunks if parsed.labels]
    given_away = give_aways(plan.columns, values, labels) if labels else {}
    return facts, given_away | roles_of(plan.columns, values, facts)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Prefetch the next item on a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
