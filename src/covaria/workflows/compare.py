"""How strongly the measurements say that two items share a source."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from covaria.core.arrays.threads import spans
from covaria.core.errors import InputError, listing
from covaria.core.types import Floats, Integers
from covaria.core.wording import Option
from covaria.fitting.fit import fit
from covaria.fitting.sources import HeldRows, Source
from covaria.models.pipeline import Fitted, Pipeline
from covaria.models.two_level import CompareMethod, Comparer
from covaria.report.document import Figures
from covaria.report.summaries.compare_summary import Comparison
from covaria.report.summaries.input_summary import Reading
from covaria.report.summaries.remarks import StepsTaken
from covaria.steps.registry import steps_of
from covaria.tables.dataset import Batch, Dataset
from covaria.workflows.cleaning import with_cleaning
from covaria.workflows.job import Names, design
from covaria.workflows.result import Result
from covaria.workflows.setting import CLASSES, COLUMN
from covaria.workflows.source import TableRows, transformed
from covaria.workflows.table_job import TableJob, WithTransform, WithUnknowns

MOST_ITEMS, BLOCK_ITEMS = 5000, 200


class Compare(WithTransform, WithUnknowns, TableJob):
    """Give the likelihood ratio that two items share a source, against a background table.

    The background has at least 10 items of different sources, each measured more than once. The
    unknowns are the items to compare, and a row without a label is an item of its own. `items`
    takes them from the table itself.

    Returns
    -------
    Result
        Its `rows` have `first`, `second`, `answer`, `log10_lr` and `log10_lr_uncalibrated`. Its
        `summary` has the `cllr` of held-out items, and both rates of misleading evidence.

    Examples
    --------
    >>> covaria.compare("windows.csv", label="item", unknown="case.csv")  # doctest: +SKIP
    """

    title, row_noun, needs = "Compare", "likelihood-ratios", ("table", "label")
    asks, heading = "Did two items come from one source?", "Same-source comparison of {judged}"

    label: str = design(
        COLUMN, "Items are in", "The column that names them, in both tables.", role="Item"
    )
    items: Names = design(
        CLASSES, "Items to compare", "They leave the background.", hint="none", default=()
    )
    fragments: str | None = design(
        COLUMN, "Fragments are in", "Each fragment of an item is then compared.", role="Fragment"
    )

    def run(self) -> Result:
        with self.read(aside=[self.fragments] if self.fragments and self.items else ()) as source:
            dataset = source.dataset
            if source.held is None:
                raise InputError(
                    "The background is too large to hold. A few thousand items are ample."
                )
            pipeline = Pipeline(CompareMethod(self.seed), steps_of(self.transform))
            background, picked = _without(source, self.items)
            fitted = fit(with_cleaning(pipeline, source, self.seed), background)
        model = fitted.model
        (names, items, values) = _read_items(dataset, fitted, picked, self.fragments)
        ratios = model.log10_ratios(values, items)
        readings = int(np.median(np.bincount(items))) if len(names) else model.most_readings
        readings = min(readings, model.most_readings)
        found = Comparison(model, readings, model.validation(readings), names.to_list(), ratios)
        frames = partial(_frames, found, values, items)
        reading = Reading(dataset.notes, dataset.unknown_notes, fitted, noun="row")
        records = [found, reading, StepsTaken(fitted)]
        figures = Figures("comparison", "compare_gallery", (found,))
        return self.result(self.resolved(dataset), records, frames, figures)


def _frames(found: Comparison, values: Floats, items: Integers) -> Iterator[pl.DataFrame]:
    plain, names = found.model.uncalibrated(values, items), pl.Series(found.names, dtype=pl.String)
    for part in spans(len(names) or 1, BLOCK_ITEMS):
        first, second = np.triu_indices(len(names[part]), part.start + 1, len(names))
        pairs = first + part.start, second
        columns: dict[str, Any] = {"first": names[pairs[0]], "second": names[second]}
        columns["answer"] = found.answers(found.ratios[pairs])
        columns |= {"log10_lr": found.ratios[pairs], "log10_lr_uncalibrated": plain[pairs]}
        yield pl.DataFrame(columns, schema_overrides={"log10_lr": pl.Float64})


def _without(source: TableRows, items: Names) -> tuple[Source, list[Batch]]:
    """The background without these items, and their readings."""
    if not items:
        return source, []
    if lacking := sorted({*items} - {*source.dataset.classes}):
        raise InputError(f"{Option('items')} names {listing(lacking)}, which the table lacks.")
    batch, rows = next(source.dataset.reference()), source.held
    assert rows is not None
    assert batch.labels is not None
    is_picked = batch.labels.is_in(items).to_numpy()
    if is_picked.all():
        raise InputError(f"{Option('items')} leaves no item for the background.")
    return HeldRows(rows.take(np.flatnonzero(~is_picked)).present()), [batch.filter(is_picked)]


def _item_names(batch: Batch, label: str | None, fragments: str | None) -> pl.Series:
    """Each reading's item, or its fragment as "s1 / f2". Null where it has no label."""
    items = batch.own_labels(label, []) if batch.labels is None else batch.labels
    return (items + (" / " + batch.text(fragments or "")).fill_null("")).alias("item")


def _read_items(
    dataset: Dataset, fitted: Fitted[Comparer], picked: list[Batch], fragments: str | None
) -> tuple[pl.Series, Integers, Floats]:
    """The unknown items' names in their order, each reading's item, and the readings."""
    if not (parts := [transformed(fitted, batch) for batch in (*picked, *dataset.unknowns())]):
        return pl.Series([], dtype=pl.String), np.empty(0, np.intp), fitted.model.rows.values[:0]
    labels = pl.concat(_item_names(part, dataset.preparation.label, fragments) for part in parts)
    [batch] = Batch.joined(replace(part, labels=None, replicates=None) for part in parts)
    # A row without a label is an item of its own, even if its id is another item's name.
    numbers: dict[str | int, int] = {}
    keys = (row if label is None else label for row, label in enumerate(labels))
    items = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    names = pl.Series([batch.ids[key] if isinstance(key, int) else key for key in numbers])
    if not (1 if picked else 2) <= len(names) <= MOST_ITEMS:
        raise InputError(
            f"It takes 2 to {MOST_ITEMS:,} unknown items, and there are {len(names):,}. Rows "
            f"that share a value of {dataset.preparation.label!r} are readings of one item."
        )
    is_measured = np.zeros((len(names), batch.values.shape[1]), bool)
    np.logical_or.at(is_measured, items, ~np.isnan(batch.values))
    for item, column in np.argwhere(~is_measured)[:1].tolist():
        lacking = (fitted.model.rows.features or batch.features)[column]
        raise InputError(
            f"Item {names[item]!r} has no reading of {lacking!r}. Remove the item, or leave the "
            f"column out with {Option('ignore', lacking)}."
        )
    return names, items, batch.values
