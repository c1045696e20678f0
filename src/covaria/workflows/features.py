"""The jobs that give each row new features: principal components and discriminant axes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.moments.selection import select_forward
from covaria.core.types import Integers
from covaria.fitting.fit import fit
from covaria.fitting.validation import fit_and_validate
from covaria.models.lda import LDAMethod
from covaria.models.method import TUNING_ROWS, Method, Model, sample_rows
from covaria.models.pca.components import PCAMethod, PrincipalComponents
from covaria.models.pca.limits import worth_keeping
from covaria.models.pipeline import Fitted, Pipeline
from covaria.models.statistics import discriminant_statistics
from covaria.report.document import Figures
from covaria.report.rows import score_frame
from covaria.report.summaries.discriminant_summary import Discriminant
from covaria.report.summaries.faults import Faults
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.outliers import Outliers, find_outliers
from covaria.report.summaries.pca_summary import PCASummary
from covaria.report.summaries.remarks import Doubts, StepsTaken
from covaria.tables.dataset import Dataset
from covaria.workflows.cleaning import faults_of, with_cleaning
from covaria.workflows.job import method
from covaria.workflows.result import Check, Deferred, Draw, Result
from covaria.workflows.setting import COUNT_OR_SHARE, TICK, setting
from covaria.workflows.source import TableRows, doubtful_columns, transformed
from covaria.workflows.table_job import FitJob, WithCircular
from covaria.workflows.unknowns import Batches

if TYPE_CHECKING:
    from covaria.report.pictures.scene import Gallery

SELECTION_STEPS = 20


class FeatureJob(FitJob):
    row_noun = "scores"

    def fit(
        self,
        method: Method[Model],
        source: TableRows,
        figure: Callable[[Fitted[Any], TableRows], str],
    ) -> tuple[Fitted[Model], Deferred[Faults], Deferred[Doubts]]:
        """`figure` words the answer that is given with and without the columns in doubt."""
        fit_to = partial(_fitted, Pipeline(method, self.steps), self.seed)
        fitted = fit_to(source)
        faults = Deferred(faults_of, fitted, source)
        doubts = Deferred(_doubts, fitted, source, fit_to, figure)
        if not source.dataset.in_memory:  # Its files, and any cluster, may be gone later.
            faults, doubts = Deferred(copy, faults.value), Deferred(copy, doubts.value)
        return fitted, faults, doubts

    def scored(
        self,
        fitted: Fitted[Any],
        dataset: Dataset,
        records: Sequence[Check | None],
        figures: Draw,
    ) -> Result:
        frames, saved = partial(_frames, fitted, dataset), self.saved(fitted, dataset)
        records = [
            *records,
            Reading(dataset.notes, None, fitted, lists_steps=True),
            StepsTaken(fitted),
        ]
        return self.result(self.resolved(dataset), records, frames, figures, saved=saved)


class FindComponents(FeatureJob):
    """Find the principal components: the directions along which the rows vary most.

    With a `label`, only the labelled rows are fitted.

    Returns
    -------
    Result
        Its `rows` are the scores.

    Examples
    --------
    >>> pca("sherds.csv", scale=True, components=2).rows  # doctest: +SKIP
    """

    title, heading = "Components", "Principal components of {table}"
    asks = "Along which principal components do the rows vary?"

    components: float | None = method(
        COUNT_OR_SHARE,
        "Components to keep",
        "By default, 95% of the variance.",
        hint="a count, or a share",
    )
    scale: bool = setting(TICK, "Give every column the same weight", default=False)

    def run(self) -> Result:
        with self.read(has_classes=False) as source:
            fitted, faults, doubts = self.fit(
                PCAMethod(self.components, self.scale), source, _first_share
            )
        if self.components is None:
            kept = worth_keeping(fitted.model)
            fitted = replace(
                fitted, pipeline=replace(fitted.pipeline, method=kept.method), model=kept
            )
        dataset, outliers = source.dataset, None
        figures: Draw = Figures(
            "features", "streamed_gallery", (fitted, Batches(dataset.every_row), self.seed)
        )
        if dataset.in_memory:
            outliers = Deferred(
                find_outliers, fitted, Batches(dataset.every_row), self.seed, 0.01, True
            )
            figures = partial(_pca_gallery, outliers)
        return self.scored(
            fitted, dataset, [PCASummary(fitted.model), outliers, doubts, faults], figures
        )


class FindDiscriminants(WithCircular, FeatureJob):
    """Find the features that separate the classes, with their tests and coefficients.

    Returns
    -------
    Result
        Its `rows` are the scores on Fisher's discriminant axes.

    Examples
    --------
    >>> discriminant("sherds.csv", label="Site", report="axes.html")  # doctest: +SKIP
    """

    title, heading, needs = "Discriminants", "What separates {label} in {table}", ("table", "label")
    asks = "Which few features tell the classes apart?"

    components: float | None = method(
        COUNT_OR_SHARE,
        "Features to keep",
        "A share is of the separation.",
        hint="a count, or a share",
    )

    def run(self) -> Result:
        # The tests and the eigenvalues of W^-1 B are defined with the class shares as weights.
        with self.read() as source:
            fitted, faults, doubts = self.fit(
                LDAMethod(n_components=self.components), source, _accuracy
            )
        independent = source.held.cell_count / len(source.held) if source.held else 1
        found = Deferred(_tested, fitted.model, faults, independent)
        rows = Batches(source.dataset.every_row)
        records: list[Check | None] = [found, doubts, faults, self.circularity(source.dataset)]
        figures = Figures("features", "discriminant_gallery", (fitted, rows, self.seed))
        return self.scored(fitted, source.dataset, records, figures)


def _fitted(pipeline: Pipeline[Model], seed: int, rows: TableRows) -> Fitted[Model]:
    return fit(with_cleaning(pipeline, rows, seed), rows)


def _doubts(
    fitted: Fitted[Any],
    source: TableRows,
    fit_to: Callable[[TableRows], Fitted[Any]],
    figure: Callable[[Fitted[Any], TableRows], str],
) -> Doubts:
    return doubtful_columns(
        source, lambda: figure(fitted, source), lambda rows: figure(fit_to(rows), rows)
    )


def _pca_gallery(outliers: Deferred[Outliers | None]) -> "Gallery":
    return Figures("features", "pca_gallery", (outliers.value,))()


def _tested(model: Any, faults: Deferred[Faults], independent: float) -> Discriminant:
    """The axes with their tests. `independent` is the samples' share of the rows."""
    statistics, chosen, tested = None, None, model.moments
    # A wide table has no tests but those of single columns, and its scatter would be large.
    if tested.width < tested.row_count:
        tested = _discounted(tested, faults.value.gaps, independent)
    with suppress(InputError):
        statistics = discriminant_statistics(tested)
    with suppress(InputError):
        chosen = select_forward(tested, SELECTION_STEPS, p_to_enter=0.05)
    return Discriminant(model, statistics, chosen)


def _first_share(fitted: Fitted[PrincipalComponents], source: TableRows) -> str:
    return f"{fitted.model.shares[0]:.0%} of the variance on PC1"


def _accuracy(fitted: Fitted[Any], source: TableRows) -> str:
    validation = fit_and_validate(fitted.pipeline, source, "auto", 0.01, 0)[1]
    assert validation is not None
    return f"{validation.singly().tally.accuracy:.1%} right"


def _discounted(moments: Moments, gaps: Integers, independent: float) -> Moments:
    """The moments at their effective sample size, for significance tests.

    Imputed cells and repeat readings add no evidence. `independent` is samples over rows.

    If a share q is measured, a class mean has 1 / q times the variance of a complete one, or 1 / q
    + 1 - q times in a table too large for its draws to be balanced. Only the pooled scatter is
    kept, since imputed values would bias a test of equal covariances.
    """
    if not gaps.any() and independent == 1:
        return moments
    measured = (1 - gaps / moments.row_count).clip(1 / moments.row_count)
    is_large = moments.row_count > sample_rows(TUNING_ROWS, 2**24, moments.width)
    worth = independent / float(np.mean(1 / measured + is_large * (1 - measured)))
    counts = moments.counts * worth
    scatter = moments.covariance("pooled") * max(counts.sum() - len(counts), 1)
    return Moments.from_statistics(
        counts, moments.means, scatter, moments.classes, moments.features
    )


def _frames(fitted: Fitted[Any], dataset: Dataset) -> Iterator[pl.DataFrame]:
    for batch in dataset.every_row():
        is_fitted = True if batch.labels is None else batch.labels.is_not_null().to_numpy()
        yield score_frame(fitted.model, transformed(fitted, batch), is_fitted)
