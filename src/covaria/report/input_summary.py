"""The part of every summary that says what was read, and what was left out and why."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from covaria.core.wording import count_of, in_words
from covaria.models.pipeline import Fitted
from covaria.report.document import Section
from covaria.steps.log import Log
from covaria.tables.dataset import Dataset


def input_section(dataset: Dataset, steps: Sequence[str] = ()) -> Section:
    notes, preparation = dataset.notes, dataset.preparation
    features = preparation.features
    parts = [
        f"Used {count_of(notes.reference_rows, 'row')} and {count_of(len(features), 'column')}"
        f": {in_words(features, 40)}.",
        *steps,
    ]
    by_reason: dict[str, list[str]] = {}
    for column, reason in notes.columns_left_out.items():
        by_reason.setdefault(
            "an identifier" if column in (notes.id, notes.replicates) else reason, []
        ).append(column)
    parts += [f"Left out ({reason}): {in_words(names, 40)}." for reason, names in by_reason.items()]
    if notes.rows_left_out:
        more = " and others" if notes.rows_left_out > len(notes.ids_left_out) else ""
        parts.append(
            f"Left out {count_of(notes.rows_left_out, 'row')} with no measurement "
            f"({', '.join(notes.ids_left_out)}{more})."
        )
    if notes.below_detection:
        parts.append(
            f"Took {count_of(sum(notes.below_detection.values()), 'value')} below detection as "
            "half of the limit, or of the column's smallest value: "
            f"{_counted(notes.below_detection)}."
        )
    if notes.missing_codes:
        parts.append(f"Took codes as not measured: {_counted(notes.missing_codes)}.")
    if notes.merged_labels:
        merged = (f"{spelling!r} as {label!r}" for spelling, label in notes.merged_labels.items())
        parts.append(f"Read the labels {in_words(merged)}.")
    if notes.replicates:
        parts.append(
            f"Rows that share a value of {notes.replicates} are taken as repeat readings of one "
            "sample, and are kept together in cross-validation."
        )
    if notes.skipped:
        parts.append(f"Not read as data: {in_words(notes.skipped)}.")
    return Section("Input", parts)


def _counted(counts: dict[str, int]) -> str:
    return in_words(f"{name} ({count:,})" for name, count in counts.items())


def input_json(dataset: Dataset, fitted: Fitted[Any]) -> dict[str, Any]:
    return {
        "rows": dataset.notes.reference_rows,
        "features": dataset.preparation.features,
        "log": Log() in fitted.pipeline.steps,
        "input": asdict(dataset.notes),
    }
