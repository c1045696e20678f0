"""In what shares each unknown is mixed from the classes."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.wording import in_words, natural_order
from covaria.fitting.fit import fit
from covaria.fitting.sources import HeldRows, Source
from covaria.fitting.unknowns import Unknowns
from covaria.models.pipeline import Pipeline
from covaria.models.unmixing import MOST_SOURCES, MixingModel, UnmixMethod
from covaria.report.document import Figures
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.remarks import Steps
from covaria.report.summaries.unmix_summary import LooksMixed, Unmixing
from covaria.steps.clean import Cleaning
from covaria.tables.dataset import Batch
from covaria.tables.options import Input
from covaria.tables.output import write_results
from covaria.workflows.cleaning import faults_of, with_cleaning
from covaria.workflows.design import Groupings, find_samples, with_samples
from covaria.workflows.result import Result
from covaria.workflows.source import TableRows, transformed
from covaria.workflows.standards import corrected, read_standards
from covaria.workflows.summarised_sources import simulated_sources
from covaria.workflows.table_job import (
    TableJob,
    WithAlpha,
    WithCleaning,
    WithSamples,
    WithStandards,
    WithUnknowns,
)

MOST_EXAMINED = 500


class Unmix(WithStandards, WithUnknowns, WithSamples, WithAlpha, WithCleaning, TableJob):
    """Give the shares in which each unknown is mixed from the classes, with 90% intervals.

    The table has samples of the sources, or a row for each with its means, deviations and count.

    Returns
    -------
    Result
        Its `rows` have `id`, `typicality`, `outside`, and `share_A`, `low_A` and `high_A` for each
        source A. Its `summary` has the self-test's `mean_error` and `coverage`.

    Examples
    --------
    >>> covaria.unmix("soils.csv", label="source", unknown="sediments.csv")  # doctest: +SKIP
    """

    title, row_noun, needs = "Unmix", "shares", ("table", "label")
    asks = "In what shares is each unknown mixed from the sources?"
    heading = "Shares of {label} in {judged}"

    def run(self) -> Result:
        assert self.label is not None
        simulated = simulated_sources(self.table, self.label, self.options, self.unknown, self.seed)
        if simulated is not None:
            self.table, self.replicates = (Input(simulated, ""),), None
            self.options = replace(self.options.elsewhere(), transpose=False)
        method = UnmixMethod(simulated is not None, self.seed)
        with self.read() as source:
            dataset = source.dataset
            groupings = find_samples(source, self) if simulated is None else Groupings()
            samples, lone = _without_lone_rows(with_samples(source, groupings.found))
            fitted = fit(Pipeline(method, (Cleaning(self.clean, True, self.seed),)), samples)
            faults, model = faults_of(fitted, source), fitted.model
        if standards := read_standards(self, dataset.preparation, dataset):
            model = model.widened(np.nan_to_num(standards.correction.errors))
        blank = _frame(model, model.moments.means[:1], pl.Series([""])).clear()
        unknowns = corrected(dataset.unknowns if lone is None else lambda: [lone], standards)
        batches = (transformed(fitted, batch) for batch in unknowns())
        rows = pl.concat([blank, *(_frame(model, batch.values, batch.ids) for batch in batches)])
        if self.out is not None:
            write_results([rows], self.out, self.paths)
        names = [] if lone is None or lone.labels is None else lone.labels.to_list()
        found, study = Unmixing(model, rows, self.alpha, names), self.study
        if simulated is None:
            study = self.resolved(dataset, standards, **groupings.guesses)
        reading = Reading(dataset.notes, dataset.unknown_notes, fitted)
        figures = Figures("unmixing", "unmix_gallery", (found,))
        return self.result(
            study, [found, faults, reading, standards, Steps(fitted)], [rows].copy, figures
        )


def _without_lone_rows(source: TableRows) -> tuple[Source, Batch | None]:
    """Where there is no other unknown, a class of one row is the mixture: it can be no source."""
    if (held := source.held) is not None and not any(map(len, source.dataset.unknowns())):
        is_lone = np.bincount(held.codes)[held.codes] == 1
        if is_lone.any() and not is_lone.all():
            lone = next(source.dataset.reference()).filter(is_lone)
            return HeldRows(held.take(np.flatnonzero(~is_lone)).present()), lone
    return source, None


def _frame(model: MixingModel, values: Any, ids: pl.Series) -> pl.DataFrame:
    found, sides, names = model.unmix(values), model.sides(values), model.moments.names
    columns: dict[str, Any] = {"id": ids.cast(pl.String), "typicality": found.typicality}
    for code in natural_order(model.classes):
        for kind, each in (("share", found.shares), ("low", found.low), ("high", found.high)):
            columns[f"{kind}_{model.classes[code]}"] = each[:, code]
    words = np.array([[f"{name} low", "", f"{name} high"] for name in names], object)
    texts = [in_words(words[row != 0, row[row != 0] + 1]) if row.any() else None for row in sides]
    return pl.DataFrame(columns | {"outside": pl.Series(texts, dtype=pl.String)}, nan_to_null=True)


def mixture_hint(source: TableRows, unknowns: Unknowns, seed: int) -> LooksMixed | None:
    """For `classify`: which of its least typical unknowns a mixture explains far better."""
    if unknowns.listed is None or unknowns.measured is None:
        return None
    if source.held is None or source.held.class_count > MOST_SOURCES:
        return None
    examined = np.sort(np.argsort(unknowns.listed.typicality)[:MOST_EXAMINED])
    with suppress(InputError):  # Some tables can be classified but not unmixed.
        model = fit(with_cleaning(Pipeline(UnmixMethod(seed=seed)), source, seed), source).model
        mixed = examined[model.are_mixed(unknowns.measured[examined], unknowns.alpha)]
        return LooksMixed([unknowns.ids[row] for row in mixed])
    return None
