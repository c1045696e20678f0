"""A command's input: its rows, where they are scanned, and the account of what was left out."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import Any, TypeVar

import numpy as np
import polars as pl

from covaria.cli import terminal
from covaria.cli.options import Fitting, Reading, names_in
from covaria.core.arrays.rows import Rows, joined
from covaria.core.errors import InputError, import_extra, listing
from covaria.core.moments.moments import Moments
from covaria.core.types import Labels
from covaria.fitting.findings import Sample
from covaria.fitting.survey import Survey, Surveyor, lots
from covaria.tables.dataset import Batch, Dataset, Mapper, Selection, open_dataset

Summary = TypeVar("Summary")
DRAWN_ROWS = 3000
MOST_DECIMAL_CLASSES = 200


def _check_label(classes: Labels, row_count: int, least: int) -> None:
    """Refuse a label that is an identifier or a measurement."""
    is_identifier = len(classes) >= max(least, 0.9 * row_count)
    some = (
        classes[:: max(1, len(classes) // 50)]
        if len(classes) > MOST_DECIMAL_CLASSES
        else classes[:0]
    )
    decimals = sum(bool(re.fullmatch(r"-?\d*[.,]\d+(e-?\d+)?", label)) for label in some)
    if is_identifier or 2 * decimals > len(some):
        raise InputError(
            f"The label has {len(classes):,} different values in {row_count:,} rows "
            f"({listing(classes, 3)}), so it looks like an identifier or a measurement. "
            "Give --label the column that names the classes."
        )


def rows_of(batch: Batch) -> Rows:
    rows = Rows.of(batch.values, batch.labels)
    if rows.classes is not None:
        # One batch of a table with thousands of true classes may repeat none of them.
        _check_label(rows.classes, len(rows), least=20_000)
    if batch.replicates is None:
        return rows
    # A row that names no sample is a sample of its own.
    names = batch.replicates.cast(pl.String).fill_null("")
    hashes = (names.hash().to_numpy() >> np.uint64(1)).astype(np.int64)
    return replace(rows, replicates=np.where((names == "").to_numpy(), -1 - batch.position, hashes))


def _pooled(rows: Rows) -> Moments:
    return Moments.of_rows(rows, pooled=True)


def id_texts(ids: pl.Series) -> list[str]:
    return list(ids.cast(pl.String).fill_null(""))


@dataclass(frozen=True)
class Source:
    dataset: Dataset
    mapper: Mapper | None

    def summarise(self, measure: Callable[[Batch], Summary]) -> Summary:
        """The sum of `measure` over the batches of reference rows."""
        total: Summary = self.dataset.summarise(measure, add, self.mapper)
        return total

    @cached_property
    def held(self) -> tuple[Rows, pl.Series]:
        """The reference rows of a table that is in memory, and their ids."""
        batch = next(self.dataset.reference())
        rows = replace(rows_of(batch), features=self.dataset.preparation.features)
        if rows.replicates is not None:
            # Numbered by first reading, so that folds do not depend on how text is hashed.
            _, first, codes = np.unique(rows.replicates, return_index=True, return_inverse=True)
            rows = replace(rows, replicates=first.argsort().argsort()[codes])
        return rows, batch.ids

    def moments(self, scan: Callable[[Rows], Moments] = _pooled) -> Moments:
        return self._named(self.summarise(lambda batch: scan(rows_of(batch))))

    def survey(self, surveyor: Surveyor) -> Survey:
        survey = self.summarise(lambda batch: surveyor.survey(rows_of(batch), batch.position))
        return replace(
            survey, folds={fold: self._named(each) for fold, each in survey.folds.items()}
        )

    def _named(self, moments: Moments) -> Moments:
        """A streamed table's columns are settled only once it has been read."""
        return replace(moments, features=self.dataset.preparation.features)

    def check_classes(self, classes: Labels | None, row_count: int) -> None:
        assert classes is not None
        if len(classes) == 1 and (merged := self.dataset.notes.merged_labels):
            raise InputError(
                f"There is only one class, {listing(classes)}: labels such as {listing(merged)} "
                "differ from it only in case, spaces or a closing stop. Rename those that are "
                "classes of their own."
            )
        _check_label(classes, row_count, least=20)

    def sample(self, seed: int) -> Sample:
        """Rows to draw. For a streamed table this takes a pass of its own."""
        if self.dataset.in_memory:
            rows, ids = self.held
            index = rows.sample_index(DRAWN_ROWS, seed)
            return Sample(rows.take(index), id_texts(ids.gather(index)))
        share = DRAWN_ROWS / self.dataset.notes.reference_rows
        drawn = (
            batch.filter(lots(batch.position, seed) < share) for batch in self.dataset.reference()
        )
        parts = [batch for batch in drawn if len(batch)]
        rows = joined([Rows.of(batch.values, batch.labels) for batch in parts])
        return Sample(rows, [text for batch in parts for text in id_texts(batch.ids)])


@contextmanager
def open_source(
    table: str,
    label: str | None,
    fitting: Fitting,
    reading: Reading,
    unknown: str | None = None,
    replicates: str | None = None,
) -> Iterator[Source]:
    columns = names_in(fitting.columns), names_in(fitting.ignore)
    selection = Selection(label, *columns, fitting.id, replicates, fitting.log)
    with terminal.progress() as advance, _cluster(fitting.scheduler) as mapper:
        yield Source(open_dataset(table, selection, reading.options(), unknown, advance), mapper)


@contextmanager
def _cluster(address: str | None) -> Iterator[Mapper | None]:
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
            terminal.notice(f"Waiting for a worker. Start one with `dask worker {address}`.")
        yield mapper
