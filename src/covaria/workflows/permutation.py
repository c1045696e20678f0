"""The permutation test of a cross-validated accuracy (Ojala and Garriga 2010).

The labels are shuffled among the samples, and the whole fit and validation are repeated. Of B such
accuracies, b reach the true one, and p = (b + 1) / (B + 1).
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.core.arrays.rows import Rows
from covaria.core.errors import InputError
from covaria.core.moments.folds import members_of
from covaria.core.wording import Option, count_of
from covaria.fitting.evaluation import Validation
from covaria.fitting.sources import HeldRows
from covaria.fitting.validation import fit_and_validate
from covaria.models.classifier import Classifier
from covaria.models.pipeline import Pipeline
from covaria.report.document import Finding, Level, Reportable, Section, Table, Trust, percent
from covaria.workflows.watcher import Watcher

LEVEL = 0.05


@dataclass(frozen=True)
class PermutationTest(Reportable):
    accuracy: float
    shuffled: list[float]  # the accuracy under each shuffle

    @property
    def p_value(self) -> float:
        return (1 + sum(each >= self.accuracy for each in self.shuffled)) / (len(self.shuffled) + 1)

    def sections(self) -> list[Section]:
        shuffled = self.shuffled
        trust = Trust(
            f"With the labels shuffled {count_of(len(shuffled), 'time')}, {np.mean(shuffled):.1%} "
            f"were right on average (permutation test, p = {self.p_value:.2g})."
        )
        doubts = [Finding("Shuffled labels do about as well as the true ones.", Level.SERIOUS)]
        values, times = np.unique(shuffled, return_counts=True)
        rows = [*zip(map(percent, values), times.tolist(), strict=True)]
        table = Table(["accuracy", "shuffles"], rows, name="permutations")
        text = (
            f"The accuracies with shuffled labels. With the true labels it is {self.accuracy:.1%}."
        )
        return [Section("Permutation test", [trust, text, table, *doubts[: self.p_value > LEVEL]])]

    def summary(self) -> dict[str, Any]:
        return {"permutation_test": {"p_value": self.p_value, "accuracies": self.shuffled}}

    def methods(self) -> str:
        return (
            f"The accuracy was tested against {len(self.shuffled):,} permutations of the samples' "
            "labels, each with its own fit and validation (Ojala and Garriga 2010)."
        )


def permutation_test(
    pipeline: Pipeline[Classifier],
    rows: Rows | None,
    validation: Validation | None,
    count: int,
    seed: int,
    watcher: Watcher,
) -> PermutationTest:
    """`rows` are None for a table that is streamed."""
    watcher.begins("Shuffling the labels")
    if rows is None or validation is None or rows.class_count < 2:
        raise InputError(
            f"{Option('permutations')} needs several classes, cross-validation, and a table that "
            "fits in memory."
        )
    # Shuffle whole samples, so that the readings of one keep the same label. If runs hold several
    # classes, shuffle within each run.
    units, runs = rows.replicates, np.zeros(len(rows), np.intp)
    if units is not None and rows.cell_count > rows.sample_count:
        runs, units = np.asarray(units), rows.samples
    samples = np.arange(len(rows)) if units is None else units
    _, first, sample_of = np.unique(samples, return_index=True, return_inverse=True)
    by_run = members_of(runs[first])
    cv = "auto" if validation.is_sample else validation.folds or "loo"
    pipeline = pipeline.for_accuracy()
    random, accuracies = np.random.default_rng(seed), []
    for done in range(1, count + 1):
        codes = rows.codes[first]
        for members in by_run:
            codes[members] = random.permutation(codes[members])
        shuffled = replace(rows, codes=codes[sample_of])
        found = fit_and_validate(pipeline, HeldRows(shuffled.present()), cv, 0, seed).validation
        assert found is not None
        accuracies.append(found.tally.accuracy)
        watcher.advance(done, count)
    return PermutationTest(validation.tally.accuracy, accuracies)
