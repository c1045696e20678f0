"""Which class each unknown belongs to, how sure that is, and which fit none."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.types import Integers
from covaria.core.wording import Option
from covaria.fitting.cross_validation import HeldOutAnswers
from covaria.fitting.evaluation import Validation
from covaria.fitting.importance import find_leakage
from covaria.fitting.parents import Parents
from covaria.fitting.samples import Averaging
from covaria.fitting.validation import Validated, fit_and_validate
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Fitted
from covaria.report.document import Figures, Reportable
from covaria.report.rows import assignment_frame, empty_assignment_frame
from covaria.report.summaries.classify_summary import Classification
from covaria.report.summaries.deciding import RestsOnColumns
from covaria.report.summaries.faults import Faults
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.samples import RepeatReadings
from covaria.report.summaries.standards_summary import Standards
from covaria.store.saved import Saved
from covaria.tables.columns.roles import may_be_no_measurement
from covaria.tables.dataset import Dataset
from covaria.tables.output import write_results
from covaria.workflows.cleaning import faults_of, with_cleaning
from covaria.workflows.confounding import in_order
from covaria.workflows.design import NONE
from covaria.workflows.groupings import find_parents
from covaria.workflows.job import design, method, output
from covaria.workflows.permutation import permutation_test
from covaria.workflows.pipeline import ClassifierJob
from covaria.workflows.result import Result
from covaria.workflows.setting import COLUMN, count, path
from covaria.workflows.source import TableRows, doubtful_columns, rows_of
from covaria.workflows.standards import corrected, read_standards
from covaria.workflows.table_job import (
    WithAlpha,
    WithCircular,
    WithStandards,
    WithUnknowns,
)
from covaria.workflows.unknowns import Batches, WithSampleRows, classify_unknowns


class Classify(WithSampleRows, WithStandards, WithUnknowns, WithCircular, WithAlpha, ClassifierJob):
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
    streams_rows = True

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
        with self.read(aside=[self.parent] if self.parent else []) as source:
            dataset = source.dataset
            self.samples_and_runs = replace(self.samples_and_runs, judges_unknowns=True)
            standards = read_standards(self, dataset.preparation, dataset)
            parents = find_parents(dataset, self.parent) if self.parent else None
            (fitted, validation, judge), notices = self.fit(source, parents)
            checks = [*self.check(source, fitted, validation)]
            faults = faults_of(fitted, source)
        if judge and self.out_references is not None:
            frames = _reference_frames(dataset, fitted.model, judge, parents)
            write_results(frames, self.out_references, self.paths)
        averaging = validation.averaging if validation else Averaging()
        saved = self.saved(
            fitted,
            dataset,
            naming=self.samples_and_runs.averaged,
            averaging=averaging,
            parents=parents,
        )
        return self.judge(
            source, replace(saved, alpha=self.alpha), standards, validation, faults, checks, notices
        )

    def fit(self, source: TableRows, parents: Parents | None) -> tuple[Validated, list[str]]:
        """Fit and validate. Also returns the notices about the method."""
        pipeline, notices = self.pipeline(lambda: source.dataset.classes)
        if self.method == "auto" and source.held is not None:
            _check_references(source.held, pipeline.method.needs_rivals, self.cv != "none")
        pipeline = with_cleaning(pipeline, source, self.seed)
        self.watcher.begins("Fitting, and testing on held-out samples")
        how = self.out_references is not None, self.watcher.advance, parents
        validated = fit_and_validate(pipeline, source, self.cv, self.alpha, self.seed, *how)
        size = pipeline.method.sample_size(validated.fitted.width)
        if pipeline.method.tunes and source.dataset.notes.reference_rows > size:
            notices.append(f"Tuning and calibration used a sample of about {size:,} rows.")
        return validated, notices

    def check(
        self, source: TableRows, fitted: Fitted[Classifier], validation: Validation | None
    ) -> Iterator[Reportable | None]:
        """Run the checks on whether the accuracy can be trusted."""
        pipeline, seed = fitted.pipeline, self.seed

        def is_doubtful(name: str) -> bool:
            batch = source.first_batch
            cells = batch.values[:, batch.features.index(name)]
            return may_be_no_measurement(name, cells, len(fitted.model.classes))

        if found := find_leakage(
            fitted, validation, source, self.cv, self.alpha, seed, is_doubtful
        ):
            yield RestsOnColumns(found)

        def accuracy_on(other: TableRows) -> str:
            if validation is None or len(fitted.model.classes) < 2:
                raise InputError("There is no accuracy to compare.")
            mended = with_cleaning(pipeline.for_accuracy(), other, seed)
            return _right(fit_and_validate(mended, other, self.cv, 0, seed).validation)

        yield doubtful_columns(source, partial(_right, validation), accuracy_on)
        yield RepeatReadings(self.samples_and_runs, validation)
        if self.named("replicates") != (NONE,):
            yield in_order(pipeline, source.held, validation)
        if self.permutations is not None:
            yield permutation_test(
                pipeline, source.held, validation, self.permutations, seed, self.watcher
            )
        yield self.circularity(source.dataset)

    def judge(
        self,
        source: TableRows,
        saved: Saved,
        standards: Standards | None,
        validation: Validation | None,
        faults: Faults,
        checks: list[Reportable | None],
        notices: list[str],
    ) -> Result:
        self.watcher.begins("Judging the unknowns")
        dataset, guessed = source.dataset, self.samples_and_runs.guessed_column
        batches = Batches(corrected(dataset.unknowns, standards))
        answers = classify_unknowns(self, saved, batches, self.alpha, standards)
        samples = answers.counted_samples
        # State the accuracy for single readings if that is what the unknowns are.
        if validation and not samples and (answers.rows.count or not self.named("replicates")):
            validation = validation.singly()
        answers = replace(answers, held_out_parents=validation.parents if validation else None)
        found = Classification(
            saved.fitted, validation, answers.rows, self.alpha, samples, faults, source.held
        )
        mixed = None
        if answers.rows.count:
            from covaria.workflows.unmix import mixture_hint

            mixed = mixture_hint(source, samples or answers.rows, self.seed)
        reading = Reading(
            dataset.notes, dataset.unknown_notes, saved.fitted, guessed_samples=guessed
        )
        return self.result(
            self.resolved(dataset, standards),
            [found, answers, mixed, *checks, reading, standards],
            answers.frames,
            Figures("classification", "classification_gallery", (found, dataset, self.seed)),
            saved=saved,
            notices=notices,
            samples=answers.samples.frame if answers.samples else None,
        )


def _reference_frames(
    dataset: Dataset,
    model: Classifier,
    judge: Callable[[Rows], HeldOutAnswers],
    parents: Parents | None,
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
    return f"{validation.singly().tally.accuracy:.1%} right"


def _check_references(rows: Rows, needs_rivals: bool, holds_out: bool) -> None:
    """Refuse early, since the default method's own errors would name a fold or an inner method."""
    assert rows.classes is not None
    if rows.cell_count == rows.class_count:
        remedy = f"name another {Option('label')}"
        if rows.cell_count < len(rows):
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
