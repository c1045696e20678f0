"""What to measure next: more references, of which classes, and which measurements."""

from functools import partial

import polars as pl

from covaria.core.errors import InputError
from covaria.core.moments.folds import assign_folds
from covaria.fitting.planning import FOLDS, Curve, FewestColumns, Pilot
from covaria.fitting.validation import fit_and_validate
from covaria.report.document import Figures
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.plan_summary import Advice
from covaria.report.summaries.remarks import StepsTaken
from covaria.workflows.cleaning import with_cleaning
from covaria.workflows.confounding import in_order
from covaria.workflows.pipeline import ClassifierJob
from covaria.workflows.result import Frames, Result

MOST_CLASSES = 1000


class Plan(ClassifierJob):
    """Say what more references would gain, of which classes, and which measurements can go.

    Returns
    -------
    Result
        Its `summary` has `accuracy`, `accuracy_if_doubled`, `sample_next` and `fewest_columns`.
        Its `rows` have the samples to add to each class, and the reason.

    Examples
    --------
    >>> covaria.plan("pilot.csv", label="source").summary["sample_next"]  # doctest: +SKIP
    """

    title, row_noun, needs = "Plan", "classes", ("table", "label")
    asks, heading = "What should be measured next?", "What to measure next, from {table}"
    save = scheduler = None  # It keeps no model, and holds its table in memory.

    def run(self) -> Result:
        with self.read() as source:
            dataset = source.dataset
            if (rows := source.held) is None or not 2 <= rows.class_count <= MOST_CLASSES:
                raise InputError(f"A plan needs 2 to {MOST_CLASSES:,} classes that fit in memory.")
            pipeline, notices = self.pipeline(lambda: dataset.classes)
            pipeline, advance = with_cleaning(pipeline, source, self.seed), self.watcher.advance
            fitted, validation, _ = fit_and_validate(pipeline, source, "auto", 0, self.seed)
        assert validation is not None
        # As in `classify`, the accuracy is of single readings unless the user named the samples.
        validation = validation if self.named("replicates") else validation.singly()
        design, folds = self.samples_and_runs, assign_folds(rows, FOLDS, self.seed)
        pilot = Pilot(pipeline.for_accuracy(), rows, validation, folds, design.holds_runs)
        self.watcher.begins("Fitting fewer references")
        curve = Curve.of(pilot, advance)
        self.watcher.begins("Fitting fewer measurements")
        advice = Advice(
            curve, FewestColumns.of(pilot, curve, advance), fitted.pipeline.method.title
        )
        frames: Frames = partial(list, [pl.DataFrame(advice.by_class()).fill_nan(None)])
        blocks = None if self.named("replicates") else in_order(pipeline, rows, validation)
        reading = Reading(dataset.notes, None, fitted, guessed_samples=design.guessed_column)
        records = [advice, blocks, reading, StepsTaken(fitted)]
        figures = Figures("planning", "plan_gallery", (advice,))
        return self.result(self.resolved(dataset), records, frames, figures, notices=notices)
