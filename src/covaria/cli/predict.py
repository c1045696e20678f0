"""`covaria predict`: apply a saved model to a raw table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from covaria.cli.finish import show_summary, write_report
from covaria.cli.options import (
    Alpha,
    Id,
    Output,
    Reading,
    Table,
    Typed,
)
from covaria.cli.results import classify_unknowns, deliver, score_frame
from covaria.cli.source import DRAWN_ROWS, id_texts
from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError, listing
from covaria.core.moments.moments import Moments
from covaria.fitting.assignment import check_alpha
from covaria.fitting.findings import Sample
from covaria.models.classifier import Recipe
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import diagnose
from covaria.report import classify_summary, pca_summary
from covaria.report.document import Section, count_of
from covaria.store.model_file import read_model
from covaria.tables.dataset import Batch, Preparation, Selection, open_dataset, read_unknowns
from covaria.tables.formats.files import find_files
from covaria.tables.options import ReadOptions


def predict(
    model_path: Annotated[Path, Parameter(name="MODEL", help="A file from --save.")],
    table: Table,
    /,
    *,
    alpha: Alpha = 0.01,
    id: Id = None,
    output: Output = Output(),
    reading: Reading = Reading(),
    typed: Typed,
) -> None:
    """Classify the rows of a table with a saved model, or give their scores on its components."""
    check_alpha(alpha)
    saved, options = read_model(model_path), reading.options()
    model, recipe = saved.model, saved.recipe
    if model is None:
        raise InputError(f"{model_path} holds moments, but no fitted model to predict with.")
    inputs = [model_path, *([] if table == "-" else find_files(Path(table)))]
    output.check(inputs)
    preparation = saved.preparation or _plain_preparation(saved.moments, table, options)
    batches = read_unknowns(table, preparation, options, id)
    if isinstance(model, PrincipalComponents):
        scored = _Scored(model, alpha)
        deliver((score_frame(model, batch) for batch in scored.watch(batches)), output.out, inputs)
        sections, summary = scored.sections(), scored.summary()
        if output.report is not None:
            from covaria.report.pictures import pca_pictures

            pictures = pca_pictures(model, scored.sample)
            write_report(
                output.report, typed, inputs, sections, pictures, pca_summary.describe(model)
            )
    else:
        assert isinstance(recipe, Recipe)
        unknowns = classify_unknowns(model, batches, alpha, output.out, inputs)
        findings = (recipe, model, None, unknowns, alpha)
        sections = classify_summary.sections(*findings)
        summary = classify_summary.summary(*findings) | {"rows": unknowns.count}
        if output.report is not None:
            from covaria.report.pictures import classification_pictures

            pictures = classification_pictures(model, None, None, unknowns, alpha)
            methods = classify_summary.methods(recipe, model, None, alpha)
            write_report(output.report, typed, inputs, sections, pictures, methods)
    show_summary(
        sections,
        summary | {"features": preparation.features} if output.json else None,
        output.out,
        output.report,
    )


def _plain_preparation(moments: Moments, table: str, options: ReadOptions) -> Preparation:
    """For a model saved from Python. Without names, it takes the table's measurements in order."""
    features = moments.features
    if features is None:
        if table == "-":
            raise InputError("This model has no column names, so give the table as a file.")
        features = open_dataset(table, Selection(), options).preparation.features
        if len(features) != moments.width:
            raise InputError(
                f"The model has {moments.width} unnamed columns, but {table} has {len(features)} "
                f"({listing(features)}). Fit the model on a frame, so that names can be matched."
            )
    return Preparation(features, np.full(len(features), np.nan))


class _Scored:
    """Counts the rows that pass through a PCA model, and keeps the first few to draw."""

    def __init__(self, model: PrincipalComponents, alpha: float) -> None:
        self.model, self.alpha = model, alpha
        self.rows = self.incomplete = self.far = self.off = 0
        self.sample: Sample | None = None

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            complete = batch.filter(batch.complete)
            found = diagnose(self.model, complete.values)
            self.rows += len(batch)
            self.incomplete += len(batch) - len(complete)
            self.far += int((found.t_squared_p < self.alpha).sum())
            self.off += int((found.q_p < self.alpha).sum())
            if self.sample is None and len(complete):
                rows = Rows.of(complete.values[:DRAWN_ROWS].copy())
                self.sample = Sample(rows, id_texts(complete.ids[:DRAWN_ROWS]))
            yield batch

    def sections(self) -> list[Section]:
        parts = [
            f"Scored {count_of(self.rows - self.incomplete, 'row')} on "
            f"{count_of(len(self.model.variances), 'component')}. With p below {self.alpha:g}, "
            f"{self.far:,} lie far out along them (T-squared), and {self.off:,} off them (Q)."
        ]
        if self.incomplete:
            parts.append(f"No scores for {count_of(self.incomplete, 'row')} with an empty cell.")
        return [Section("Answer", parts, leads=True)]

    def summary(self) -> dict[str, Any]:
        outside = {"outside_t_squared": self.far, "outside_q": self.off}
        return {"method": "pca", "rows": self.rows, "incomplete": self.incomplete, **outside}
