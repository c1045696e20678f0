"""A table's reference rows as a source to fit, read here or on a cluster."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add
from typing import Any

from covaria.core.arrays.chunked import check_cluster
from covaria.core.arrays.rows import Rows, sample_keys
from covaria.core.errors import CellError, InputError, import_extra, listing
from covaria.core.types import Integers
from covaria.core.wording import Option, in_words
from covaria.fitting.sources import Source, Total
from covaria.models.pipeline import Fitted
from covaria.report.summaries.remarks import Doubts
from covaria.tables.dataset import Batch, Dataset, Mapper
from covaria.workflows.groupings import keys_of, run_names
from covaria.workflows.watcher import Watcher

MOST_DECIMAL_CLASSES = 200


def _check_label(classes: Sequence[str], row_count: int, least: int) -> None:
    """Refuse a label that is an identifier or a measurement."""
    is_identifier = len(classes) >= max(least, 0.9 * row_count)
    some = classes[:: len(classes) // 50] if len(classes) > MOST_DECIMAL_CLASSES else []
    decimals = sum(bool(re.fullmatch(r"-?\d*[.,]\d+(e-?\d+)?", label)) for label in some)
    if is_identifier or 2 * decimals > len(some):
        raise InputError(
            f"The label has {len(classes):,} different values in {row_count:,} rows "
            f"({listing(classes, 3)}), so it looks like an identifier or a measurement. "
            f"Give {Option('label')} the column that names the classes."
        )


def rows_of(batch: Batch) -> Rows:
    rows = replace(Rows.of(batch.values, batch.labels), features=batch.features, ids=batch.ids)
    if rows.classes is not None:
        # One batch of a table with thousands of true classes may repeat none of them.
        _check_label(rows.classes.tolist(), len(rows), least=20_000)
    samples = None if batch.replicates is None else sample_keys(batch.replicates)
    return replace(rows, replicates=samples)


@contextmanager
def citing(batch: Batch) -> Iterator[None]:
    """Report a cell that a step refuses by its place in the file."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{batch.cite(error.row, error.column)} {error.fault}") from None


def transformed(fitted: Fitted[Any], batch: Batch) -> Batch:
    with citing(batch):
        return replace(batch, values=fitted.transformed(batch.values))


def _measure_batch(measure: Callable[[Rows], Total], run_column: str | None, batch: Batch) -> Total:
    rows = rows_of(batch)
    if run_column is not None:
        rows = replace(rows, replicates=keys_of(run_names(run_column, batch)))
    with citing(batch):
        return measure(rows)


@dataclass(frozen=True)
class TableRows(Source):
    dataset: Dataset
    mapper: Mapper | None
    has_classes: bool  # false if the labels only colour the plots
    # For a table in memory: the rows that are held out together, and those that are averaged.
    units: Integers | None = None
    samples: Integers | None = None
    run_column: str | None = None  # for a streamed table

    @cached_property
    def first_batch(self) -> Batch:
        return self.dataset.first_references()

    @cached_property
    def _whole(self) -> tuple[Batch, Rows]:
        self._check_classes()
        rows = rows_of(self.first_batch)
        if self.units is not None and len(self.units) != len(rows):
            raise InputError("With these columns, other rows have a measurement.")
        return self.first_batch, replace(rows, replicates=self.units, samples=self.samples)

    def designed(self, units: Integers | None, samples: Integers | None) -> "TableRows":
        """A copy with these hold-out groups and samples, which shares the rows already read."""
        other, (batch, rows) = replace(self, units=units, samples=samples), self._whole
        vars(other).update(
            first_batch=batch, _whole=(batch, replace(rows, replicates=units, samples=samples))
        )
        return other

    @property
    def held(self) -> Rows | None:
        return self._whole[1] if self.dataset.in_memory else None

    def total(self, measure: Callable[[Rows], Total]) -> Total:
        if self.dataset.in_memory:
            with citing(self._whole[0]):
                return measure(self._whole[1])
        total: Total = self.dataset.summarise(
            partial(_measure_batch, measure, self.run_column), add, self.mapper
        )
        self._check_classes()
        return total

    def _check_classes(self) -> None:
        if self.has_classes:
            _check_label(self.dataset.classes, self.dataset.notes.reference_rows, least=20)


def doubtful_columns(
    source: TableRows, figure: str | Callable[[], str], refit: Callable[[TableRows], str]
) -> Doubts:
    """Notices about the doubtful columns, with the result both with and without them.

    `figure` is the present result as text. `refit` repeats the job on other columns, and gives the
    same figure.
    """
    dataset, notes = source.dataset, source.dataset.notes

    def both(columns: Sequence[str], now: str, then: str) -> str:
        """A table that is too large to hold is not read again."""
        with suppress(InputError):
            if dataset.in_memory:
                other = refit(replace(source, dataset=dataset.using(columns)))
                return f": {figure() if callable(figure) else figure} {now}, and {other} {then}"
        return ""

    sentences = []
    if doubts := notes.doubts:
        named = in_words((f"{name} ({notes.reasons[name]})" for name in doubts), 4)
        sentences.append(
            f"Left out {named}{both([*notes.features, *doubts], 'without', 'with')}. If one is "
            f"measured on the sample itself, name it in {Option('columns')}."
        )
    # With classes, such a column matters only if the accuracy depends on it, which is checked
    # apart.
    if not source.has_classes and (unlike := dataset.unlike_measurements()):
        others = [name for name in notes.features if name not in unlike]
        figures = both(others, "with", "without")
        sentences.append(
            f"Used {in_words(unlike, 8)}, which may measure nothing{figures}. If so, add "
            f"{Option('ignore', ','.join(unlike))}."
        )
    return Doubts(sentences)


@contextmanager
def cluster(address: str | None, watcher: Watcher) -> Iterator[Mapper | None]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from error

    def mapper(function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
        futures = client.map(function, list(pieces), pure=False, key="covaria-piece")[::-1]
        while futures:
            yield futures.pop().result()

    with client:
        if not client.nthreads():
            watcher.waits(f"Waiting for a worker. Start one with `dask worker {address}`.")
            client.wait_for_workers(1)
        check_cluster(client)
        yield mapper
