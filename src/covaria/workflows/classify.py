"""Which class each unknown belongs to, how sure that is, and which fit none."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.types import Integers
from covaria.core.wording import Option
from covaria.fitting.evaluation import Validation
from covaria.fitting.importance import give_away
from covaria.fitting.parents import Parents
from covaria.fitting.samples import Averaging
from covaria.fitting.validation import Judged, Validated, fit_and_validate
from covaria.models.classifier import Classifier
from covaria.report.document import Figures, Reportable
from covaria.report.rows import assignment_frame, empty_assignment_frame
from covaria.report.summaries.classify_summary import Classification
from covaria.report.summaries.deciding import RestsOnColumns
from covaria.report.summaries.faults import Faults
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.remarks import Circular
from covaria.report.summaries.samples import RepeatReadings
from covaria.report.summaries.standards_summary import Standards
from covaria.store.saved import Design, Saved
from covaria.tables.dataset import Dataset
from covaria.tables.output import write_results
from covaria.workflows.cleaning import faults_of, with_cleaning
from covaria.workflows.design import (
    Groupings,
    find_parents,
    find_samples,
    lower_accuracies,
    with_samples,
)
from covaria.workflows.job import design, method, output
from covaria.workflows.permutation import permutation_test
from covaria.workflows.pipeline import ClassifierJob
from covaria.workflows.result import Result
from covaria.workflows.setting import COLUMN, count, path
from covaria.workflows.source import TableRows, both_ways, rows_of
from covaria.workflows.standards import corrected, read_standards
from covaria.workflows.table_job import (
    WithAlpha,
    WithCircular,
    WithSamples,
    WithStandards,
    WithUnknowns,
)
from covaria.workflows.unknowns import Batches, WithSampleRows, classify_unknowns
from covaria.workflows.unmix import mixture_hint


class References(NamedTuple):
    """The table as it was read, and what its other columns say of the rows."""

    table: TableRows
    groupings: Groupings
    parents: Parents | None
    standards: Standards | None

    @property
    def source(self) -> TableRows:
        return with_samples(self.table, self.groupings.found)


class Classify(
    WithSampleRows, WithStandards, WithUnknowns, WithSamples, WithCircular, WithAlpha, ClassifierJob
):
    """Learn the classes from the labelled rows, and say which one each unknown belongs to.

    Returns
    -------
    Result
        `rows` has the verdict on each unknown row, and `samples` that on each unknown sample where
        rows are repeat readings. `summary` has the held-out accuracy and, under "test", the score
        of any labels that the unknowns came with.

    Examples
    --------
    >>> import polars as pl
    >>> from sklearn.datasets import load_iris
    >>> import covaria
    >>> X, y = load_iris(return_X_y=True)
    >>> table = pl.DataFrame(X, ["a", "b", "c", "d"]).with_columns(species=y)
    >>> result = covaria.classify(table[::2], label="species", unknown=table[1::2], method="lda")
    >>> result.rows["verdict"][0], round(result.summary["test"]["accuracy"], 2)
    ('one', 0.96)
    """

    title, row_noun, needs = "Classify", "verdicts", ("table", "label")
    asks = "Which source did each unknown come from?"
    heading = "Classification of {judged} by {label}{against}"

    parent: str | None = design(
        COLUMN, "Broader groups are in", "Such as each class's region.", role="Broader group"
    )
    cv: str | int = method(
        count(2, "auto", "loo", "none", what="auto, loo, none, or a number of folds from 2 up"),
        "Validation",
        "The accuracy is measured on so many folds, by leaving one out, or not at all.",
        default="auto",
        if_none="none",
        choices={"loo": "Leave one out", "5": "5 folds", "10": "10 folds", "none": "None"},
    )
    permutations: int | None = method(
        count(1),
        "Test the accuracy on shuffled labels",
        "So many times.",
        hint="no",
        examples=["99"],
    )
    out_references: str | None = output(
        path("FILE"), "Write the held-out verdict on each reference"
    )

    def run(self) -> Result:
        if self.cv == "none" and self.out_references is not None:
            raise InputError(
                f"{Option('out_references')} needs held-out rows, so not {Option('cv', 'none')}."
            )
        with self.read(aside=[self.parent] if self.parent else []) as table:
            dataset = table.dataset
            standards = read_standards(self, dataset.preparation, dataset)
            parents = find_parents(dataset, self.parent) if self.parent else None
            references = References(table, find_samples(table, self), parents, standards)
            validated, notices = self.fit(references)
            saved = self.saved(references, validated)
            checks = [*self.check(references, validated, saved.design)]
            faults = faults_of(validated.fitted, table)
        if validated.judge and self.out_references is not None:
            frames = _reference_frames(dataset, saved.model, validated.judge, parents)
            write_results(frames, self.out_references, self.paths)
        return self.judge(references, saved, validated.validation, faults, checks, notices)

    def fit(self, references: References) -> tuple[Validated, list[str]]:
        """Also gives the notices on the method."""
        source, dataset = references.source, references.table.dataset
        pipeline, notices = self.pipeline(lambda: dataset.classes)
        if self.method == "auto" and source.held is not None:
            _check_references(source.held, pipeline.method.needs_rivals, self.cv != "none")
        pipeline = with_cleaning(pipeline, references.table, self.seed)
        self.watcher.begins("Fitting, and testing on held-out samples")
        how = self.out_references is not None, self.watcher.advance, references.parents
        validated = fit_and_validate(pipeline, source, self.cv, self.alpha, self.seed, *how)
        size = pipeline.method.sample_size(validated.fitted.width)
        if pipeline.method.tunes and dataset.notes.reference_rows > size:
            notices.append(f"Where the method reads rows, it reads a sample of about {size:,}.")
        return validated, notices

    def saved(self, references: References, validated: Validated) -> Saved:
        samples, validation = references.groupings.found, validated.validation
        averaging = validation.averaging if validation else Averaging()
        design = Design(
            (samples.asked or samples.naming) if samples else None, averaging, references.parents
        )
        saved = Saved.of(validated.fitted, references.table.dataset.preparation)
        return replace(saved, alpha=self.alpha, design=design)

    def check(
        self, references: References, validated: Validated, design: Design
    ) -> Iterator[Reportable]:
        """Whether the accuracy can be believed."""
        (fitted, validation, _), source, seed = validated, references.source, self.seed
        pipeline, dataset = fitted.pipeline, source.dataset
        if found := give_away(fitted, validation, source, self.cv, self.alpha, seed):
            yield RestsOnColumns(found)

        def accuracy_on(other: TableRows) -> str:
            if validation is None or len(fitted.model.classes) < 2:
                raise InputError("There is no accuracy to compare.")
            rows = with_samples(other, references.groupings.found)
            return _right(
                fit_and_validate(with_cleaning(pipeline, other, seed), rows, self.cv, 0, seed)[1]
            )

        yield both_ways(references.table, partial(_right, validation), accuracy_on)
        searches = self.named("replicates") != ("none",)
        searched = source.held if searches else None
        lower = lower_accuracies(references.groupings.others, pipeline, searched, validation, seed)
        is_unsearched = searches and not dataset.in_memory and bool(dataset.notes.columns_left_out)
        yield RepeatReadings(design, validation, lower, is_unsearched)
        if self.permutations is not None:
            yield permutation_test(
                pipeline, source.held, validation, self.permutations, seed, self.watcher
            )
        if self.circular:
            yield Circular()

    def judge(
        self,
        references: References,
        saved: Saved,
        validation: Validation | None,
        faults: Faults,
        checks: list[Reportable],
        notices: list[str],
    ) -> Result:
        self.watcher.begins("Judging the unknowns")
        dataset, standards, naming = (
            references.table.dataset,
            references.standards,
            saved.design.naming,
        )
        batches, parents = (
            Batches(corrected(dataset.unknowns, standards)),
            validation and validation.parents,
        )
        answers = classify_unknowns(self, saved, batches, self.alpha, standards, parents or None)
        samples = answers.counted_samples
        found = Classification(saved.fitted, validation, answers.rows, self.alpha, samples, faults)
        mixed = mixture_hint(references.table, samples or answers.rows, self.seed)
        guessed = naming.columns[0] if naming and naming.is_guessed else None
        reading = Reading(
            dataset.notes, dataset.unknown_notes, saved.fitted, guessed_samples=guessed
        )
        return self.result(
            self.resolved(dataset, standards, **references.groupings.guesses),
            [found, answers, mixed, *checks, reading, standards],
            answers.frames,
            Figures("classification", "classification_gallery", (found, dataset, self.seed)),
            saved=saved,
            notices=notices,
            samples=answers.samples.frame if answers.samples else None,
        )


def _reference_frames(
    dataset: Dataset, model: Classifier, judge: Callable[[Rows], Judged], parents: Parents | None
) -> Iterator[pl.DataFrame]:
    """The columns of the unknowns' rows, and `label`. A class that a fold lacks has empty cells."""
    empty = empty_assignment_frame(model, parents)
    for batch in dataset.reference():
        index: list[Integers] = [np.empty(0, np.intp)]
        frames = [empty]
        for some, verdicts in judge(rows_of(batch)):
            index.append(some)
            frames.append(assignment_frame(verdicts, batch.ids.gather(some), parents))
        # A row that no model could judge stays, with empty cells.
        places = pl.Series([None] * len(batch), dtype=pl.Int64)
        places.scatter(np.concatenate(index), np.arange(sum(map(len, index))))
        judged = pl.concat(frames, how="diagonal").select(pl.exclude("id").gather(places))
        yield pl.DataFrame({"id": batch.ids, "label": batch.labels}).hstack(judged)


def _right(validation: Validation | None) -> str:
    assert validation is not None
    return f"{validation.tally.accuracy:.1%} right"


def _check_references(rows: Rows, needs_rivals: bool, holds_out: bool) -> None:
    """The default's own refusals would speak of a fold, or of a method that nobody named."""
    assert rows.classes is not None
    if rows.sample_count == rows.class_count:
        remedy = f"name another {Option('label')}"
        if rows.sample_count < len(rows):
            remedy = f"check that {Option('replicates')} names samples and not classes"
        raise InputError(
            "Each class is one sample, so nothing shows how much a class varies. Give several "
            f"samples of each, or {remedy}."
        )
    if len(rows) == 3 and holds_out:
        raise InputError(
            "Of 3 reference rows, none can be spared for a test. Give more, or "
            f"{Option('cv', 'none')}."
        )
    if rows.class_count == 1 and needs_rivals:
        raise InputError(
            f"There is only one class, {listing(rows.classes)}. That needs no rivals, but then the "
            "model chooses its own settings: leave out those that fix or reduce it, such as "
            f"{Option('pca')} and {Option('shrinkage')}."
        )
