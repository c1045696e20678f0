"""What a table's other columns say of its rows: their samples, runs and parents."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows, sample_keys
from covaria.core.errors import InputError, listing
from covaria.core.moments.folds import assign_folds
from covaria.core.types import Integers
from covaria.core.wording import Option
from covaria.fitting.evaluation import Validation
from covaria.fitting.parents import Parents
from covaria.fitting.replicates import Nearness, near_twins, nearness
from covaria.fitting.validation import cross_validate
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Pipeline
from covaria.report.summaries.samples import Lower
from covaria.store.saved import Naming
from covaria.tables.batches import Batch
from covaria.tables.cells import is_dates
from covaria.tables.columns.labels import NO_LABEL, merge_spellings
from covaria.tables.columns.roles import DATE, IDENTIFIER
from covaria.tables.dataset import Dataset
from covaria.tables.hints import hint
from covaria.tables.selection import NO_REPLICATES
from covaria.workflows.job import Guess, Job
from covaria.workflows.source import TableRows, rows_of

# Patterns that take a sample's name from a reading's id. The first that joins some ids is used.
_LAST_PART, _EXTENSION = r"[\W_]+[^\W_]+\)?", r"(?:\.[a-zA-Z]\w{1,3})?$"
STEMS = {
    "suffix": rf"^(?:(.*\d)\p{{L}}+\d*|(.*\d.*?){_LAST_PART}){_EXTENSION}",  # S01a, S01 (2).txt
    "last-part": rf"^(.+?){_LAST_PART}{_EXTENSION}",  # oak-b. It also joins U-1 and U-2.
    "first-number": r"^(\D*\d+)[\W_].*",  # S01_2_raw
}
TIME_OF_DAY = r"[ T]\d\d?:\d\d.*|^(\d{5})[.,]\d+$"  # A spreadsheet stores it as the decimals.
RUN_NAME = re.compile(r"(?i)(?<![a-z])(?:run|batch|date|day|session|plate|tray|operator)(?![a-z])")
# A group's rows are nearer beyond chance from this score, and clearly so from this share.
LEAST_SCORE, CLEAR_SHARE = 3, 0.6
# Nothing but the values says that other numbers name groups, so they must reach this share.
BEYOND_DOUBT = 0.8
MOST_COLUMNS, GROUP_FOLDS = 30, 5
# An accuracy is clearly lower if it is below the other's interval, and by this much.
CLEAR_DROP = 0.05
# Up to this share of the names may be blank, or recur in another class, through slips.
FEW = 0.1


def sample_names(naming: Naming, batch: Batch) -> pl.Series:
    """The name of each row's sample, or null where its cells are empty or say "unknown"."""
    cells = pl.select(pl.concat_str(map(batch.text, naming.columns), separator=" / ")).to_series()
    cells = _known(cells)
    return cells if naming.pattern is None else cells.str.replace(naming.pattern, "$1$2")


def _known(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.contains(f"^(?:{NO_LABEL})$").fill_null(False), None)


def keys_of(names: pl.Series) -> Integers:
    """A key that equal names share. A row without a name gets one of its own."""
    return np.where(names.is_null(), np.arange(len(names), dtype=np.uint64), sample_keys(names))


class Grouping(NamedTuple):
    """The references, grouped by a column."""

    naming: Naming
    keys: Integers  # equal for equal names
    within: Integers  # equal for equal names of one class
    strata: Integers  # the rows that each group is compared with
    size: int  # of `within`
    is_filled: bool  # whether nearly every row has a name
    is_run: bool  # Runs are dates, or are called so, or are fewer than the rows of each.
    asked: Naming | None = None  # The columns that the user named, which the unknowns go by.

    @classmethod
    def of(cls, naming: Naming, names: pl.Series, codes: Integers) -> Self:
        keys, column = keys_of(names), naming.columns[0]
        within = keys * np.uint64(int(codes.max()) * 2 + 1) + codes.astype(np.uint64)
        size = pl.Series(within).n_unique()
        naming = replace(naming, restarts=pl.Series(keys).n_unique() < (1 - FEW) * size)
        is_run = bool(RUN_NAME.search(column) or size**2 < len(names)) and hint(column) != "sample"
        is_filled = names.null_count() < FEW * len(names)
        return cls(naming, keys, within, codes, size, is_filled, is_run)

    def nearness(self, rows: Rows, among: Integers | None = None) -> Nearness:
        return nearness(replace(rows, codes=self.strata), self.within, among)

    def is_borne_out(self, rows: Rows) -> bool:
        share, score = self.nearness(rows)
        return share >= CLEAR_SHARE and score >= LEAST_SCORE


def _candidates(dataset: Dataset, batch: Batch, rows: Rows) -> Iterator[Grouping]:
    """The columns that are not features, ids without their last part, and a `Day`."""
    notes = dataset.notes
    columns = sorted(notes.columns_left_out, key=lambda n: (hint(n) != "sample", n[:1].isdigit()))
    for column in [*columns[:MOST_COLUMNS], *filter(RUN_NAME.fullmatch, notes.features)]:
        naming = Naming((column,), is_guessed=True)
        names, is_id = sample_names(naming, batch), hint(column) == "sample"
        whole = Grouping.of(naming, names, rows.codes)
        numbers = names.str.replace(",", ".").cast(pl.Float64, strict=False)
        role = notes.reasons.get(column)
        if (role == DATE or is_dates(names)) and not is_id:
            days = names.str.replace(TIME_OF_DAY, "$1")
            yield Grouping.of(naming, days, rows.codes)._replace(is_run=True)
        elif 2 * numbers.n_unique() > names.n_unique() + 1 and not is_id:
            whole = whole._replace(strata=_adjacent(numbers, rows.codes))
            is_tag = role == IDENTIFIER or whole.is_run
            has_repeats = 2 * whole.size <= len(rows)
            if is_tag or (has_repeats and whole.nearness(rows).share >= BEYOND_DOUBT):
                yield whole
        else:
            yield whole
            for stem in STEMS.values() if whole.is_filled and not whole.is_run else ():
                if (stems := names.str.replace(stem, "$1$2")).n_unique() < names.n_unique():
                    yield Grouping.of(replace(naming, pattern=stem), stems, rows.codes)
                    break


def _adjacent(numbers: pl.Series, codes: Integers) -> Integers:
    """Strata that pair each number of a class with the next. Text, such as "<LOD", comes first.

    A column of numbers may be a measurement that was left out. Rows with equal values of that are
    alike too, but no more than rows with the next value.
    """
    table = pl.DataFrame({"number": numbers.fill_null(-np.inf), "code": codes})
    ranks = table.select(pl.col("number").rank("dense").over("code")).to_series().to_numpy()
    return np.asarray(codes.astype(np.int64) * len(codes) + (ranks - 1) // 2)


class Groupings(NamedTuple):
    """The references' samples, if they have repeat readings, and all other ways to group them."""

    found: Grouping | None = None
    others: Sequence[Grouping] = ()

    @property
    def guesses(self) -> dict[str, Guess | None]:
        if self.found is None:
            return {"replicates": Guess(NO_REPLICATES, "no column marks rows that are alike")}
        naming, stems = self.found.naming, {pattern: name for name, pattern in STEMS.items()}
        why = "rows that share it are more alike than others of their class"
        stem = naming.pattern and Guess(stems[naming.pattern], "the whole names differ")
        return {
            "replicates": Guess(naming.columns, why),
            "stem": None if self.found.asked else stem or None,
        }


def find_samples(source: TableRows, job: Job) -> Groupings:
    """The samples that the study names, or else the finest that the values bear out."""
    dataset, rows, settings = source.dataset, source.held, job.study.settings
    columns, is_guess = settings.get("replicates", ()), "replicates" in job.study.guesses
    if (columns == (NO_REPLICATES,) and not is_guess) or (
        rows is None and (is_guess or not columns)
    ):
        return Groupings()
    batch, given = dataset.first_references(), None
    if columns not in ((), (NO_REPLICATES,)):
        # Only the unknowns may have the columns that were named.
        naming = Naming(
            dataset.replicates or columns, STEMS.get(settings.get("stem", "")), is_guessed=is_guess
        )
        given = Grouping.of(naming, sample_names(naming, batch), (rows or rows_of(batch)).codes)
    if rows is None:
        return Groupings(given)
    others = [each for each in _candidates(dataset, batch, rows) if each.size < len(rows)]
    if is_guess or (given is not None and given.size < len(rows)):
        return Groupings(given, others)
    borne_out = [each for each in others if not each.is_run and each.is_borne_out(rows)]
    if not borne_out:
        return Groupings(given, others)
    # A column that is mostly blank leaves its rows single, and so would seem finer.
    finest = max(borne_out, key=lambda each: (each.is_filled, each.size))
    return Groupings(finest._replace(asked=given.naming if given else None), others)


def with_samples(source: TableRows, samples: Grouping | None) -> TableRows:
    """The source with the samples that were found. The reader marks any that the user named."""
    if samples is None or not (samples.naming.is_guessed or samples.naming.pattern):
        return source
    if source.dataset.notes.reference_rows != len(samples.within):
        raise InputError("With these columns, other rows have a measurement.")
    return replace(source, samples=samples.within)


def lower_accuracies(
    others: Sequence[Grouping],
    pipeline: Pipeline[Classifier],
    rows: Rows | None,
    validation: Validation | None,
    seed: int,
) -> list[Lower]:
    """Validate again by the columns whose samples are most alike, or else by near twins."""
    if rows is None or validation is None or validation.verdicts is None:
        return []
    usual = validation.readings or validation.tally
    was_right = validation.verdicts.nearest == rows.codes
    if not usual.interval[0] > usual.chance:
        return []
    margin = max(CLEAR_DROP, usual.accuracy - usual.interval[0])

    def tried(naming: Naming | None, groups: Integers) -> list[Lower]:
        with suppress(InputError):  # Too few rows may be left to fit.
            folds = assign_folds(replace(rows, replicates=groups), GROUP_FOLDS, seed)
            held = cross_validate(pipeline, rows, folds, alpha=0)
            tested = held.verdicts.is_tested
            if tested.any() and held.accuracy < was_right[tested].mean() - margin:
                return [Lower(naming, replace(held.tally, samples=len(np.unique(groups))))]
        return []

    # One reading stands for each sample, or the samples themselves would be the evidence.
    firsts = np.arange(len(rows))
    if rows.replicates is not None:
        firsts = np.unique(rows.replicates, return_index=True)[1]
    # Columns that group the rows alike score alike, and the first stands for them.
    scored = {each.nearness(rows, firsts).score: each for each in reversed(others)}
    best = [scored[score] for score in sorted(scored, reverse=True) if score >= LEAST_SCORE]
    runs = [each for each in best[1:] if RUN_NAME.search(each.naming.columns[0])]
    found = [lower for each in best[:1] + runs[:1] for lower in tried(each.naming, each.keys)]
    if found or validation.readings or (twins := near_twins(rows)) is None:
        return found
    return tried(None, twins)


def find_parents(dataset: Dataset, column: str) -> Parents:
    """Each class's broader group. It is enough that one of its rows names it."""
    frames = (
        pl.DataFrame({"class": batch.labels, "parent": _known(batch.text(column))})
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
