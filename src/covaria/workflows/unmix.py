"""In what shares each unknown is mixed from the classes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.fitting.fit import fit
from covaria.fitting.unknowns import Unknowns
from covaria.models.pipeline import Pipeline
from covaria.models.unmixing.model import MOST_SOURCES, MixingModel, UnmixMethod
from covaria.report.document import Figures
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.remarks import StepsTaken
from covaria.report.summaries.unmix_summary import (
    Assumptions,
    LooksMixed,
    SelfTests,
    Unmixing,
    rows_of_shares,
)
from covaria.steps.clean import Cleaning
from covaria.tables.dataset import Batch, Dataset
from covaria.tables.table import open_table
from covaria.workflows.cleaning import faults_of, with_cleaning
from covaria.workflows.groupings import find_parents
from covaria.workflows.isotopes import element_in
from covaria.workflows.job import Guess, Inputs, Names, columns_, design, file
from covaria.workflows.mixing_tables import Models, read_means, read_samples
from covaria.workflows.result import Result
from covaria.workflows.setting import COLUMN, PAIRS, TABLE
from covaria.workflows.source import TableRows, transformed
from covaria.workflows.standards import corrected, read_standards
from covaria.workflows.summarised_sources import Offsets
from covaria.workflows.table_job import (
    TableJob,
    WithAlpha,
    WithCleaning,
    WithStandards,
    WithUnknowns,
)

MOST_EXAMINED = 500
MOST_CODES = 12  # A column with at most this many distinct integers may be a code.


class Unmix(WithStandards, WithUnknowns, WithAlpha, WithCleaning, TableJob):
    """Give the shares in which each unknown is mixed from the classes, with 90% intervals.

    The table has samples of the sources, or a row for each with its means, deviations and count.

    Returns
    -------
    Result
        Its `rows` have `id`, `answer`, `typicality`, and `share_A`, `low_A` and `high_A` for each
        source A. Its `summary` has the self-test's `mean_error` and `coverage`.

    Examples
    --------
    >>> covaria.unmix("soils.csv", label="source", unknown="sediments.csv")  # doctest: +SKIP
    """

    title, row_noun, needs = "Unmix", "shares", ("table", "label")
    asks = "In what shares is each unknown mixed from the sources?"
    heading = "Shares of {label} in {judged}"

    offsets: Inputs | None = file(
        TABLE, "Offsets of the sources", "Each source's shift in each tracer, and its deviation."
    )
    by: str | None = design(
        COLUMN,
        "One estimate for each",
        "Mixtures that share this column's value are averaged.",
        role="Mixture group",
    )
    parent: str | None = design(
        COLUMN, "Broader groups are in", "Each gets a joint share.", role="Broader group"
    )
    contents: Names = columns_(
        PAIRS._replace(metavar="RATIO:CONTENT,..."),
        "Contents of the isotope ratios",
        "The column of each ratio's element; or none, for equal contents.",
        default=(),
    )

    def run(self) -> Result:
        tables, offsets = read_means(self) or read_samples(self), None
        dataset, tracers, table = tables.dataset, tables.preparation.features, tables.table
        steps = () if table is None else (Cleaning(self.clean, True, self.seed),)
        fitted = fit(Pipeline(UnmixMethod(table is None, self.seed), steps), tables.samples)
        self._check_tracers(fitted.model)
        if given := self.study.used("offsets"):
            options = self.options.elsewhere()
            keys = dataset.notes.label or "", tables.place or ""
            offsets = Offsets.read(open_table(given, options), options, tracers, keys)
        standards = read_standards(self, tables.preparation, dataset if table else None)
        batches = [transformed(fitted, b) for b in corrected(tables.mixtures.copy, standards)()]
        models = tables.models(fitted, offsets, self.seed)
        if standards:
            errors = np.nan_to_num(standards.correction.errors)
            models = {place: model.widened(errors) for place, model in models.items()}
        tests = SelfTests.of([*models.values()])
        joint = _families(dataset, self.parent, tests) if self.parent else tests.joint
        place = None if None in models else tables.place
        rows = _shares(models, *_mixtures(batches, len(tracers), self.by, place), joint, self.alpha)
        lone = [label for each in batches if each.labels is not None for label in each.labels]
        found = Unmixing(rows, tests, joint, self.alpha, self.by, lone)
        ratios = [name for name in tracers if element_in(name) and name not in tables.contents]
        shifts = offsets and (offsets.used, offsets.unused)
        assumed = Assumptions(tracers, table is None, tables.contents, ratios, place, shifts)
        reading = Reading(tables.notes(self.parent), tables.unknown_notes, fitted)
        pairs = [*map(":".join, tables.contents.items())]
        guesses = {"contents": Guess(pairs, "their names say so")}
        study, faults = self.study.resolved((), **guesses), None
        if table is not None:
            study, faults = self.resolved(dataset, standards, **guesses), faults_of(fitted, table)
        records = found, assumed, faults, reading, standards, StepsTaken(fitted)
        figures = Figures("unmixing", "unmix_gallery", (found,))
        return self.result(study, records, [rows].copy, figures)

    def _check_tracers(self, model: MixingModel) -> None:
        """Refuse if every tracer is uninformative, or looks like a code."""
        moments, values = model.moments, model.test.rows.values
        between = moments.counts @ (moments.means - moments.mean) ** 2 / (len(moments.means) - 1)
        is_idle = between <= moments.pooled_variances + 1e-20 * moments.magnitudes
        if not self.named("columns"):
            levels = np.array([len(np.unique(column)) for column in values.T])
            is_idle |= (values % 1 == 0).all(axis=0) & (levels <= min(MOST_CODES, len(values) / 4))
        if is_idle.all():
            raise InputError(
                f"No real tracer is left: each of {listing(moments.names)} is a code, or does not "
                "differ between the sources. Give the tracers the same names among the mixtures, "
                f"or name them in {Option('columns')}."
            )


def _families(dataset: Dataset, column: str, tests: SelfTests) -> dict[str, list[str]]:
    """The sources of each parent."""
    parents, families = find_parents(dataset, column), dict[str, list[str]]()
    for source, code in zip(parents.classes.tolist(), parents.codes, strict=True):
        if source in tests.errors:
            families.setdefault(str(parents.names[code]), []).append(source)
    return families


def _mixtures(
    batches: Sequence[Batch], width: int, by: str | None, place: str | None
) -> tuple[pl.DataFrame, Floats]:
    """Each mixture's or group's `id`, `place` and number of `mixtures`; and its tracers."""
    parts = [pl.DataFrame(schema={"id": pl.String, "place": pl.String})]
    for batch in batches:
        for column in filter(None, (by, place)):
            for row in batch.text(column).is_null().arg_true():
                raise InputError(f"{batch.place(row)} has no {column!r}, which each mixture needs.")
        ids = batch.text(by) if by else batch.ids.cast(pl.String)
        parts.append(pl.DataFrame({"id": ids, "place": batch.text(place or "")}))
    keys, values = pl.concat(parts), np.vstack([np.empty((0, width)), *(b.values for b in batches)])
    if by is None:
        return keys.with_columns(mixtures=1), values
    cells = pl.DataFrame(values, orient="row").fill_nan(None)
    groups = keys.hstack(cells).group_by("id", "place", maintain_order=True)
    # With gaps, a group counts as many mixtures as its least measured tracer has.
    counts = groups.agg(pl.all().count()).select(cells.columns).to_numpy()
    means = groups.mean()
    if (is_split := means["id"].is_duplicated()).any():
        raise InputError(f"The {by} {means['id'].filter(is_split)[0]!r} has more than one {place}.")
    least = np.where(counts, counts, counts.max(initial=1)).min(axis=1).astype(int)
    return means["id", "place"].with_columns(mixtures=least), means[cells.columns].to_numpy()


def _shares(
    models: Models,
    keys: pl.DataFrame,
    values: Floats,
    joint: Mapping[str, Sequence[str]],
    alpha: float,
) -> pl.DataFrame:
    """A source that a place lacks has no share there."""
    sources = sorted({str(name) for model in models.values() for name in model.classes})
    found = np.zeros((3, len(keys), len(sources) + len(joint)))
    typicality, sides = np.zeros(len(keys)), np.zeros(values.shape, int)
    for (place, count), own in keys.with_row_index().group_by("place", "mixtures"):
        if place not in models:
            raise InputError(f"There are no sources for {place!r}, only for {listing(models)}.")
        model, rows = models[place], own["index"].to_numpy()
        sets = [np.flatnonzero(np.isin(model.classes, each)).tolist() for each in joint.values()]
        columns = [*np.searchsorted(sources, model.classes), *range(len(sources), found.shape[2])]
        *ends, typicality[rows] = model.of_means(count).unmix(values[rows], sets)
        found[:, rows[:, None], columns], sides[rows] = ends, model.sides(values[rows])
    tracers = next(iter(models.values())).moments.names
    return rows_of_shares(keys["id"], sources, [*joint], found, typicality, tracers, sides, alpha)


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
