"""Apply a saved model to a raw table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.wording import Option
from covaria.models.pca.components import PrincipalComponents
from covaria.report.document import Figures, Reportable
from covaria.report.rows import score_frame
from covaria.report.summaries.classify_summary import Classification
from covaria.report.summaries.design_summary import SamplesAndRuns
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.pca_summary import Scored
from covaria.report.summaries.remarks import StepsTaken
from covaria.report.summaries.standards_summary import Alignment
from covaria.store.model_file import read_model
from covaria.store.saved import Naming, Saved
from covaria.tables.dataset import Batch, Preparation, Selection, open_dataset, read_unknowns
from covaria.tables.formats.files import is_path
from covaria.workflows.controls import aligned, corrections
from covaria.workflows.job import Inputs, Job, file, method
from covaria.workflows.result import Result
from covaria.workflows.setting import PROBABILITY, TABLE
from covaria.workflows.source import transformed
from covaria.workflows.standards import corrected, read_standards
from covaria.workflows.table_job import WithDesign, WithStandards, guessed_id
from covaria.workflows.unknowns import Batches, WithSampleRows, classify_unknowns, write_or_count


@dataclass(frozen=True)
class RowsJudged(Reportable):
    """How many rows were judged, and on which of the model's columns."""

    rows: int
    features: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {"rows": self.rows, "features": self.features}


class Predict(WithSampleRows, WithStandards, WithDesign, Job):
    """Classify the rows of a table with a saved model, or give their scores on its components.

    Returns
    -------
    Result
        As that of `classify`, without the validation; or the rows' scores and tests.

    Examples
    --------
    >>> import polars as pl
    >>> import covaria
    >>> table = pl.DataFrame({"size": [1.0, 1.2, 0.9, 5.1, 4.8, 5.2], "kind": [*"aaabbb"]})
    >>> model = covaria.classify(table, label="kind", method="lda", cv="none")
    >>> covaria.predict(model, pl.DataFrame({"size": [5.0]})).rows["assigned"].to_list()
    ['b']
    """

    title = "Judge a batch"
    row_noun = "predictions"
    heading = "Predictions for {table} from {model}"
    arguments = needs = ("model", "table")
    streams_rows = True

    model: Inputs = file(TABLE, "Model", "A saved model or, in Python, a result or an estimator.")
    table: Inputs = file(TABLE, "Batch", "The unknowns. Columns are matched by name.")
    alpha: float | None = method(
        PROBABILITY, "Fits none below a typicality of", hint="the model's own"
    )

    def run(self) -> Result:
        saved = _saved(self.model[0].source)
        alpha = saved.default_alpha if self.alpha is None else self.alpha
        preparation = saved.preparation or self._plain_preparation(saved)
        rows = read_unknowns(self.table, preparation, self.options, self.id)
        standards = read_standards(self, preparation)
        read, alignment = self._aligned(saved, partial(rows.reporting, self.watcher.advance))
        batches = Batches(corrected(read, standards))
        self.watcher.opened(batches.__iter__, batches.__iter__)
        self.watcher.begins("Judging the unknowns")
        records: list[Reportable | None]
        if isinstance(saved.model, PrincipalComponents):
            records, samples = [self._scored(saved, batches, alpha), StepsTaken(saved.fitted)], None
            frames: Any = partial(_score_frames, saved, batches)
            figures = Figures("features", "new_rows_gallery", (saved.fitted, batches, alpha))
        else:
            saved = self._with_replicates(saved, batches)
            answers = classify_unknowns(self, saved, batches, alpha, standards)
            found = Classification(saved.fitted, None, answers.rows, alpha, answers.counted_samples)
            records = [found, answers]
            samples = answers.samples and answers.samples.frame
            frames = answers.frames
            figures = Figures("classification", "classification_gallery", (found,))
        assert rows.notes is not None
        records += [
            standards,
            RowsJudged(rows.notes.rows, preparation.features),
            Reading(rows.notes),
        ]
        run_column = alignment.controls.column if alignment else None
        records += [alignment, SamplesAndRuns(saved.design.naming, saved.design.naming, run_column)]
        inputs = [*rows.inputs, *(standards.inputs if standards else ())]
        study = self.study.resolved(inputs, id=guessed_id(rows.notes.id))
        return self.result(study, records, frames, figures, saved=saved, samples=samples)

    def _aligned(
        self, saved: Saved, read: Callable[[], Iterable[Batch]]
    ) -> tuple[Callable[[], Iterable[Batch]], Alignment | None]:
        """A model whose references were aligned aligns each new run by its controls."""
        controls, columns = saved.design.controls, saved.preparation
        if controls is None or columns is None:
            if self.controls is not None or self.batch not in (None, "none"):
                raise InputError(
                    f"Only a model that was saved with {Option('controls')} aligns runs."
                )
            return read, None
        controls = replace(
            controls, column=self.batch or controls.column, name=self.controls or controls.name
        )
        batches = Batches(read)
        by_run = corrections(controls, columns.label, batches)
        change = partial(aligned, controls, columns.label, by_run)
        return partial(_changed, change, batches), Alignment(
            controls, columns.features, [*by_run.items()]
        )

    def _with_replicates(self, saved: Saved, batches: Batches) -> Saved:
        if self.replicates is None:
            return saved
        naming = None if self.replicates == ("none",) else Naming(self.replicates)
        first = next(iter(batches))
        if naming and (lacking := [n for n in naming.columns if not first.text(n).count()]):
            raise InputError(
                f"{Option('replicates')} names {listing(lacking)}, which the table lacks."
            )
        return replace(saved, design=replace(saved.design, naming=naming))

    def _scored(self, saved: Saved, batches: Batches, alpha: float) -> Scored:
        """Write the rows' scores, and count those that the two tests flag."""
        if self.replicates or self.out_samples:
            raise InputError("A model of components gives no verdicts, and so none on samples.")
        counts = Counter[str]()

        def counted(frame: pl.DataFrame) -> pl.DataFrame:
            far, off = pl.col("t_squared_p") < alpha, pl.col("q_p") < alpha
            flags = {"outside_t_squared": far, "outside_q": off, "flagged": far | off}
            sums = frame.select(**flags, incomplete=pl.col("t_squared").is_null()).sum()
            counts.update(sums.row(0, named=True), rows=len(frame))
            return frame

        write_or_count(map(counted, _score_frames(saved, batches)), self)
        return Scored(saved.model, alpha, counts)

    def _plain_preparation(self, saved: Saved) -> Preparation:
        """For a model saved from Python. Without names, it takes the measurements in order."""
        features, first = saved.features, self.table[0]
        if features is None:
            if is_path(first.source) and not first.is_file:
                raise InputError("This model has no column names, so give the table as a file.")
            features = open_dataset(self.table, Selection(), self.options).preparation.features
            if len(features) != saved.width:
                raise InputError(
                    f"The model has {saved.width} unnamed columns, but the table has "
                    f"{len(features)} ({listing(features)}). Fit the model on a frame, so that "
                    "names can be matched."
                )
        return Preparation(features, np.full(len(features), np.nan))


def _changed(change: Callable[[Batch], Batch], batches: Batches) -> Iterator[Batch]:
    return filter(len, map(change, batches))


def _score_frames(saved: Saved, batches: Batches) -> Iterator[pl.DataFrame]:
    return (score_frame(saved.model, transformed(saved.fitted, batch)) for batch in batches)


def _saved(model: Any) -> Saved:
    if is_path(model):
        saved: Saved | None = read_model(model)
    elif isinstance(model, Result):
        saved = model.saved
    else:
        from covaria.estimators.persistence import saved_of

        saved = saved_of(model)
    if saved is None or saved.model is None or saved.pipeline is None:
        which = model if is_path(model) else "That"
        raise InputError(f"{which} holds no fitted model of classes or of principal components.")
    return saved
