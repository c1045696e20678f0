"""Group a table's rows into samples, runs or parents, by its other columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows, crossed, sample_keys
from covaria.core.errors import InputError, listing
from covaria.core.types import Integers
from covaria.core.wording import Option
from covaria.fitting.parents import Parents
from covaria.fitting.replicates import Nearness, nearness
from covaria.store.saved import Naming
from covaria.tables.batches import Batch
from covaria.tables.cells import is_dates
from covaria.tables.columns.labels import NO_LABEL, merge_spellings
from covaria.tables.columns.roles import DATE, IDENTIFIER
from covaria.tables.dataset import Dataset
from covaria.tables.hints import hint
from covaria.tables.notes import Notes

# Patterns that take a sample's name from a reading's id. The first that joins some ids is used.
_LAST_PART, _EXTENSION = r"[\W_]+[^\W_]+\)?", r"(?:\.[a-zA-Z]\w{1,3})?$"
STEMS = {
    "suffix": rf"^(?:(.*\d)\p{{L}}+\d*|(.*\d.*?){_LAST_PART}){_EXTENSION}",  # S01a, S01 (2).txt
    "last-part": rf"^(.+?){_LAST_PART}{_EXTENSION}",  # oak-b. It also joins U-1 and U-2.
    "first-number": r"^(\D*\d+)[\W_].*",  # S01_2_raw
}
# Endings that clearly mark a reading. A bare number could equally number the samples of a site.
_READING = rf"(?i)^[\W_]*(?:[a-z]|(?:r|rep|read(?:ing)?|scan|spot)[\W_]?\d+|dup|trip)?{_EXTENSION}"
_SPECIMEN = re.compile(
    r"(?i)(?:fragment|piece|item|stone|grain|crystal|tree|plant|fruit|animal|person|bottle)"
    r"(?:[ _]?(?:id|no\.?|number|name))?"
)
RUN_NAME = re.compile(
    r"(?i)(?<![a-z])(?:run|batch|date|day|session|plate|tray|operator|spectrum axis)(?![a-z])"
)
TIME_OF_DAY = r"[ T]\d\d?:\d\d.*|^(\d{5})[.,]\d+$"  # A spreadsheet stores it as the decimals.
# A group's rows are significantly alike from LEAST_SCORE standard errors, clearly alike from a
# nearness of CLEAR_SHARE, and as alike as repeat readings from TIGHT_SHARE.
LEAST_SCORE, CLEAR_SHARE, TIGHT_SHARE = 3, 0.6, 0.8
MOST_COLUMNS = 30
# This share of the names may be blank, or recur in another class, by mistake.
FEW = 0.1


def known(cells: pl.Series) -> pl.Series:
    """With null where a cell says "unknown"."""
    return cells.set(cells.str.contains(f"^(?:{NO_LABEL})$").fill_null(False), None)


def _cells(naming: Naming, batch: Batch) -> pl.Series:
    joined = pl.concat_str(map(batch.text, naming.columns), separator=" / ")
    return known(pl.select(joined).to_series())


def _endings(cells: pl.Series, stems: pl.Series) -> pl.Series:
    return cells.str.strip_prefix(stems)


def sample_names(naming: Naming, batch: Batch) -> pl.Series:
    """The name of each row's sample, or null where it has none.

    Ids are joined only if they all end as the references' readings did.
    """
    cells = _cells(naming, batch)
    if naming.pattern is None:
        return cells
    stems = cells.str.replace(naming.pattern, "$1$2").alias("stem")
    if not naming.endings:
        return stems
    table = stems.to_frame().with_columns(fits=_endings(cells, stems).is_in(naming.endings))
    return table.select(pl.when(pl.col("fits").all().over("stem")).then("stem")).to_series()


def is_time(column: str, cells: pl.Series, notes: Notes) -> bool:
    return hint(column) != "sample" and (notes.reasons.get(column) == DATE or is_dates(cells))


def run_names(column: str, batch: Batch) -> pl.Series:
    """The name of each row's run. A time stands for its day."""
    cells = known(batch.text(column))
    is_dated = is_dates(cells) or hint(column) == "date"
    return cells.str.replace(TIME_OF_DAY, "$1") if is_dated else cells


def keys_of(names: pl.Series) -> Integers:
    """A key that equal names share. A row without a name gets one of its own."""
    return np.where(names.is_null(), np.arange(len(names), dtype=np.uint64), sample_keys(names))


class RowGroups(NamedTuple):
    """The references, grouped by a column."""

    naming: Naming
    names: pl.Series
    within: Integers  # equal for equal names of one class
    strata: Integers  # the rows that each group is compared with
    size: int  # how many groups `within` has
    is_run: bool  # whether the column holds dates, or is called a run

    @classmethod
    def of(cls, naming: Naming, names: pl.Series, codes: Integers, is_run: bool = False) -> Self:
        keys = keys_of(names)
        size = pl.Series(within := crossed(keys, codes)).n_unique()
        naming = replace(naming, restarts=pl.Series(keys).n_unique() < (1 - FEW) * size)
        return cls(naming, names, within, codes, size, is_run)

    @classmethod
    def of_samples(cls, naming: Naming, batch: Batch, codes: Integers) -> Self:
        names = sample_names(naming, batch)
        if naming.pattern is not None:
            endings = _endings(_cells(naming, batch), names).filter(names.is_duplicated())
            naming = replace(naming, endings=(*endings.drop_nulls().unique().sort(),))
        return cls.of(naming, names, codes)

    @property
    def column(self) -> str:
        return self.naming.columns[0]

    @property
    def is_filled(self) -> bool:
        return self.names.null_count() < FEW * len(self.names)

    def nearness(self, rows: Rows, among: Integers | None = None) -> Nearness:
        return nearness(replace(rows, codes=self.strata), self.within, among)

    def is_supported(self, rows: Rows, among: Integers | None = None) -> bool:
        share, score = self.nearness(rows, among)
        return share >= CLEAR_SHARE and score >= LEAST_SCORE

    def is_id_scheme(self, id: str | None) -> bool:
        """Whether the groups are the stems of ids, whose few endings recur from stem to stem."""
        is_id = self.naming.pattern and (hint(self.column) == "sample" or self.column == id)
        largest = np.unique_counts(self.within).counts.max()
        return bool(is_id and len(self.naming.endings) <= 2 * largest)

    @property
    def are_small(self) -> bool:
        """Whether the groups outnumber the rows of each."""
        return self.size**2 >= len(self.names)

    def names_specimens(self, rows: Rows, id: str | None) -> bool:
        """Whether the column's name, or the form of the ids, says that the groups are specimens."""
        if self.naming.pattern is None:
            is_named = hint(self.column) == "sample" or bool(_SPECIMEN.fullmatch(self.column))
            return is_named and (self.are_small or self.column.lower() not in ("name", "id"))
        if not self.is_id_scheme(id):
            return False
        are_marked = pl.Series(self.naming.endings, dtype=pl.String).str.contains(_READING).all()
        return are_marked or (self.are_small and self.nearness(rows).share >= TIGHT_SHARE)


def searched_columns(notes: Notes) -> list[str]:
    """The columns that are not measurements, and any measurement named like a run (`Day`)."""
    columns = sorted(notes.columns_left_out, key=lambda n: (hint(n) != "sample", n[:1].isdigit()))
    return [*columns[:MOST_COLUMNS], *filter(RUN_NAME.fullmatch, notes.features)]


def candidates(notes: Notes, batch: Batch, rows: Rows) -> Iterator[RowGroups]:
    """Each searched column, and after it any ids in it without their last part."""
    for column in searched_columns(notes):
        naming = Naming((column,), is_guessed=True)
        names, is_id = sample_names(naming, batch), hint(column) == "sample"
        if is_time(column, names, notes) or (RUN_NAME.search(column) and not is_id):
            yield RowGroups.of(naming, run_names(column, batch), rows.codes, is_run=True)
            continue
        if names.drop_nulls().n_unique() < 2:  # One word on some of the rows is a remark.
            continue
        whole = RowGroups.of(naming, names, rows.codes)
        numbers = names.str.replace(",", ".").cast(pl.Float64, strict=False)
        if 2 * numbers.n_unique() > names.n_unique() + 1 and not is_id:
            whole = whole._replace(strata=_adjacent(numbers, rows.codes))
            # Other numeric columns count only if the data strongly support the grouping.
            if notes.reasons.get(column) == IDENTIFIER or (
                2 * whole.size <= len(rows) and whole.nearness(rows).share >= TIGHT_SHARE
            ):
                yield whole
            continue
        yield whole
        for stem in STEMS.values() if whole.is_filled else ():
            if names.str.replace(stem, "$1$2").n_unique() < names.n_unique():
                yield RowGroups.of_samples(replace(naming, pattern=stem), batch, rows.codes)
                break


def _adjacent(numbers: pl.Series, codes: Integers) -> Integers:
    """Strata that pair each number of a class with the next. Text, such as "<LOD", comes first.

    A column of numbers may be a measurement that was left out. Rows with equal values of that are
    alike too, but no more than rows with the next value.
    """
    table = pl.DataFrame({"number": numbers.fill_null(-np.inf), "code": codes})
    ranks = table.select(pl.col("number").rank("dense").over("code")).to_series().to_numpy()
    return np.asarray(codes.astype(np.int64) * len(codes) + (ranks - 1) // 2)


def find_parents(dataset: Dataset, column: str) -> Parents:
    """Each class's broader group. It is enough that one of its rows names it."""
    frames = (
        pl.DataFrame({"class": batch.labels, "parent": known(batch.text(column))})
        for batch in dataset.reference()
    )
    pairs = pl.concat(frames).drop_nulls()
    respell = merge_spellings(Counter(pairs["parent"]))
    pairs = pairs.with_columns(pl.col("parent").replace(respell)).unique().sort("class", "parent")
    asked = f"{Option('parent', column)} must give each class one broader group, but"
    if len(twice := pairs.filter(pl.col("class").is_duplicated())):
        first = twice["class"][0]
        parents = twice.filter(pl.col("class") == first)["parent"]
        raise InputError(f"{asked} {first!r} has {listing(parents)}.")
    if lacking := sorted({*dataset.classes} - {*pairs["class"]}):
        raise InputError(f"{asked} there is none for {listing(lacking)}.")
    names, codes = np.unique(pairs["parent"].to_list(), return_inverse=True)
    return Parents(column, names, np.array(pairs["class"].to_list()), codes)
