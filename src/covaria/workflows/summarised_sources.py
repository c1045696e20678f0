"""Sources and offsets that are given as means and standard deviations, as papers print them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.types import Floats, Integers
from covaria.core.wording import Option
from covaria.tables import names
from covaria.tables.batches import Batch
from covaria.tables.columns.labels import as_class
from covaria.tables.layout.parts import OpenTable
from covaria.tables.options import ReadOptions
from covaria.tables.table import read_whole

MOST_ROWS = 500  # of a source; more would change nothing
# Published means and deviations hide the correlations between tracers. To allow for them, this
# share of the simulated variance lies along the differences between the sources.
HIDDEN_CORRELATION = 0.3
COUNT = r"n|count|n[\W_]?(?:samples|obs)|samples?[\W_]?(?:size|count)"
MEAN, DEVIATION = "mean|average|avg", r"s\.?d\.?|st[\W_]?dev|std(?:[\W_]?dev)?"


def stem_of(name: str, mark: str) -> str | None:
    """Sr, if the name is a `mark` and Sr: mean_Sr, MeanSr or Sr (mean)."""
    found = re.fullmatch(rf"(?:{mark})[ _.-]*(.+)|(.+?)[ _.(-]*(?:{mark})\)?", name, re.I)
    return found[1] or found[2] if found else None


class Statistics(NamedTuple):
    """The columns of a table of means, each under the name of its tracer."""

    means: dict[str, str]
    deviations: dict[str, str]
    counts: str | None

    @classmethod
    def of(cls, columns: Sequence[str]) -> Self:
        stems = {stem_of(name, MEAN) or name: name for name in columns}
        marked = {stem: name for name in columns if (stem := stem_of(name, DEVIATION))}
        deviations = {stem: marked[own] for stem, own in names.match(stems, [*marked]).items()}
        # Where N has a deviation, it is nitrogen.
        counts = (n for n in stems if re.fullmatch(COUNT, n, re.I) and n not in deviations)
        return cls({stem: stems[stem] for stem in deviations}, deviations, next(counts, None))


def keys_of_rows(
    table: OpenTable, label: str, count: str | None, shared: Sequence[str]
) -> list[str]:
    """The columns that identify a row in a table of means: the label, and perhaps a place.

    The place is one of the columns `shared` with the mixtures. A table of samples gives [].
    """
    chunk = next(table.chunks(table.names))
    cells = pl.DataFrame([chunk.text(name) for name in dict.fromkeys([label, *shared])])
    is_summary = True if count is None else chunk.numbers([count]).values[:, 0] != 1
    cells = cells.filter(cells[label].is_not_null().to_numpy() & is_summary & chunk.is_kept)
    places = (name for name in shared if cells[name].drop_nulls().is_duplicated().any())
    keys = [[label], *([label, name] for name in places)]
    return next((each for each in keys if len(cells) and cells[each].is_unique().all()), [])


def simulated(batch: Batch, tracers: Sequence[str], seed: int) -> tuple[Rows, Integers]:
    """Gaussian rows with exactly a table's statistics, and the row of the table behind each.

    The batch's columns are the tracers' means, their deviations and the count.
    """
    width, random = len(tracers), np.random.default_rng(seed)
    for row, column in np.argwhere(
        ~(batch.values >= np.repeat([-np.inf, 0, 2], [width, width, 1]))
    ):
        raise InputError(
            f"{batch.cite(row, column)} cannot be used. Each source needs every mean, deviations "
            "of 0 or more, and a count of 2 or more."
        )
    means, deviations = batch.values[:, :width], batch.values[:, width:-1]
    if not deviations.any():
        raise InputError("Every deviation is 0, so the table does not show how the sources vary.")
    origin = np.repeat(np.arange(len(batch)), batch.values[:, -1].clip(max=MOST_ROWS).astype(int))
    loadings = means - means.mean(axis=0)
    loadings /= np.linalg.norm(loadings, axis=0).clip(1e-150)
    noise = np.sqrt(HIDDEN_CORRELATION) * random.normal(size=(len(origin), len(means))) @ loadings
    noise += np.sqrt(1 - HIDDEN_CORRELATION) * random.normal(size=noise.shape)
    rows = Rows.of(
        _spread(means[origin], deviations[origin], origin, noise),
        np.asarray(batch.labels, str)[origin],
    )
    # The rows of a source with no spread are equal, yet each is a sample.
    return replace(rows, features=(*tracers,), replicates=np.arange(len(rows))), origin


def _spread(values: Floats, deviations: Floats, groups: Integers, noise: Floats) -> Floats:
    """Add noise that keeps each group's mean, and adds exactly `deviations` in quadrature."""
    spread = values.copy()
    for own in (groups == group for group in np.flatnonzero(np.bincount(groups) > 1)):
        added, mean = deviations[own][0], values[own].mean(axis=0)
        noisy = values[own] - mean + added * noise[own]
        noisy -= noisy.mean(axis=0)
        wanted = np.hypot(values[own].std(axis=0, ddof=1), added)
        spread[own] = mean + wanted * noisy / noisy.std(axis=0, ddof=1).clip(1e-150)
    return spread


class Offsets(NamedTuple):
    """What is added to each source's tracers before they mix, such as trophic discrimination."""

    keys: pl.DataFrame  # each row's source, and perhaps its place
    means: Floats  # rows by tracers
    deviations: Floats
    used: list[str]  # the tracers that have offsets
    unused: list[str]  # the table's other columns

    @classmethod
    def read(
        cls, table: OpenTable, options: ReadOptions, tracers: Sequence[str], keys: Sequence[str]
    ) -> Self:
        """`keys` are the references' label and any column of places. A deviation may be lacking."""
        stems = {stem_of(name, MEAN) or name: name for name in table.names}
        used, found = names.match(tracers, [*stems]), names.match(keys, table.names)
        if not used:
            raise InputError(f"{table.where} has offsets for none of {listing(tracers)}.")
        marked = Statistics.of(table.names).deviations
        pairs = [(stems.get(used.get(t, "")), marked.get(used.get(t, ""))) for t in tracers]
        columns = [name for pair in pairs for name in pair if name]
        frame = read_whole(table, options, only=columns).frame
        for name in filter(lambda name: frame[name].has_nulls(), columns):
            raise InputError(f"{table.where} has a gap in {name!r}. Write 0 for no offset.")
        values = [[frame[n] if n else np.zeros(len(frame)) for n in pair] for pair in pairs]
        own = [found.get(keys[0], table.names[0]), *(found[k] for k in keys[1:] if k in found)]
        unused = [name for name in table.names if name not in (*own, *columns)]
        means, deviations = np.transpose(values, (1, 2, 0))
        return cls(frame[own], means, deviations, [*used], unused)

    def added_to(self, rows: Rows, place: str | None, seed: int) -> Rows:
        """For the references of one place."""
        assert rows.classes is not None
        classes = rows.classes.tolist()
        here = [
            as_class(source or "", classes) if places in ([], [None], [place]) else None
            for source, *places in self.keys.rows()
        ]
        if lacking := [name for name in classes if here.count(name) != 1]:
            raise InputError(f"{Option('offsets')} needs exactly one row for {listing(lacking)}.")
        origin = np.array([*map(here.index, classes)])[rows.codes]
        noise = np.random.default_rng([seed, 2]).normal(size=rows.values.shape)
        values = _spread(rows.values + self.means[origin], self.deviations[origin], origin, noise)
        return replace(rows, values=values)
